// SPDX-License-Identifier: MIT
/*
 * The BPF source. Programs in the kernel write a message at each switch and wake-up of a target,
 * into rings that the capture merges with its side band. So when a message is delivered, the system
 * has the mappings of that moment, and the message can be checked and made into a whole record.
 */
#include "tracer/source.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include <perfring/event.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/host.h"
#include "base/memory.h"
#include "base/vector.h"
#include "capture/capture.h"
#include "ring/ring.h"
#include "sleep/live.h"
#include "tracer/bpf/marks.h"
#include "tracer/bpf/records.h"
#include "tracer/outside.h"

#define DUMP_SIZE 32768U
#define ALL_RINGS_SIZE ((size_t)16 << 20)
#define LARGEST_RING ((size_t)4 << 20)
#define SMALLEST_RING ((size_t)256 << 10)
/* A younger sleep will most likely be over before it has been read from outside. */
#define LEAST_AGE (200 * PFR_MICROSECOND)
/* A message is delivered a little after the doorbell that told of it. */
#define AFTER_DOORBELL (200 * PFR_MICROSECOND)

struct bpf_source {
	struct pfr_trace *trace;
	struct perfring_system *system;
	struct pfr_hooks *hooks;
	struct pfr_bpf_stacks *stacks;
	struct pfr_bpf_records *records;
	struct pfr_outside *outside;
	PFR_VECTOR(struct perfring_ring *) rings; /* by CPU */
	size_t messages;			  /* the event of those rings */

	pid_t unstarted_command; /* until its exec, it runs our code and not its own */
	uint64_t attached_at;
	pid_t followed[256]; /* by id: some threads that are known to be followed */
};

static const char *bpf_cannot_do(const struct perfring_tracer_options *options)
{
	return options->schedstat ? "use the schedstat method" : NULL;
}

/* Mappings and names come from CPU-wide events, since an event on a task slows its every switch. */
static int check_side_band(struct perfring_error *error)
{
	struct perfring_attr attr;

	pfr_attr_init_dummy(&attr, "side band");
	attr.disabled = 1;

	const int fd = perfring_event_open(&attr, -1, sched_getcpu(), -1, 0, error);

	pfr_close(fd);
	return PFR_MIN(fd, 0);
}

/* Rings are made for the CPUs that are offline too, so that one which comes online is covered. */
static int count_cpus(struct perfring_error *error)
{
	struct pfr_cpus possible;
	char text[256];
	int last = 0;

	if (pfr_read_text(text, sizeof(text), "%s/devices/system/cpu/possible", pfr_sysfs()) < 0)
		return PFR_FAIL(error, ENOENT, "cannot read which CPUs are possible in %s",
				pfr_sysfs());

	const int ret = pfr_cpus_parse(&possible, text, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH_CPU(cpu, &possible)
		last = cpu;
	return last + 1;
}

static uint32_t ring_size_for(uint32_t cpus)
{
	const uint64_t for_all = PFR_MIN(ALL_RINGS_SIZE, pfr_available_memory() / 16);
	size_t size = LARGEST_RING;

	while (size > SMALLEST_RING && (uint64_t)size * cpus > for_all)
		size /= 2;
	return (uint32_t)size;
}

/* A return address's signature fills the bits that no address uses, and our stack is at the top. */
static uint64_t code_mask(void)
{
#ifdef __aarch64__
	return UINT64_MAX >> __builtin_clzll((uintptr_t)__builtin_frame_address(0));
#else
	return UINT64_MAX;
#endif
}

static struct pfr_bpf_settings settings_for(const struct pfr_trace *trace, uint32_t cpus)
{
	const struct perfring_tracer_options *options = &trace->options;
	const uint32_t budget = options->budget ? options->budget : PERFRING_TRACER_BUDGET;
	const uint32_t dump_size = options->stack_size ? options->stack_size : DUMP_SIZE;

	return (struct pfr_bpf_settings){
		.code_mask = code_mask(),
		.kernel_stack_ns = budget == PERFRING_TRACER_EXACT ? 0 : PFR_SECOND / budget,
		.page_size = (uint32_t)getpagesize(),
		.ring_size = ring_size_for(cpus),
		.dump_size = PFR_MIN(dump_size, PFR_BPF_DUMP_LIMIT),
		.wakers = options->wakers != PERFRING_WAKERS_NONE,
		.preemptions = pfr_sleeps_gives_preemptions(trace->sleeps),
	};
}

static int adopt_rings(struct bpf_source *source, const struct pfr_bpf_settings *settings,
		       uint32_t cpus, struct perfring_error *error)
{
	if (!PFR_VECTOR_RESERVE(&source->rings, cpus))
		return PFR_NO_MEMORY(error);
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		void *control = pfr_hooks_control(source->hooks, cpu);
		const int ret = pfr_ring_adopt(&source->rings.items[cpu], control,
					       (char *)control + settings->page_size,
					       settings->ring_size, error);

		if (ret < 0)
			return ret;
		source->rings.count++;
	}
	return 0;
}

static int load_hooks(struct bpf_source *source, bool *is_refused, struct perfring_error *error)
{
	int ret = check_side_band(error);

	*is_refused = pfr_is_refusal(ret);
	if (ret < 0)
		return ret;

	const int cpus = count_cpus(error);

	*is_refused = pfr_is_refusal(cpus);
	if (cpus < 0)
		return cpus;

	struct pfr_bpf_settings settings = settings_for(source->trace, (uint32_t)cpus);

	ret = pfr_marks_describe(&settings, &source->trace->options, error);
	if (ret < 0)
		return ret;
	ret = pfr_hooks_new(&source->hooks, &settings, (uint32_t)cpus, error);
	*is_refused = pfr_is_refusal(ret);
	if (ret < 0)
		return ret;
	return adopt_rings(source, &settings, (uint32_t)cpus, error);
}

/* Returns the event's index. */
static int add_payload_event(struct pfr_trace *trace, enum pfr_payload_event kind,
			     struct perfring_error *error)
{
	const struct perfring_capture_event_options placement = { .emitted = true };
	struct perfring_attr attr;

	pfr_bpf_records_attr(&attr, kind);
	return pfr_trace_add_event(trace, &attr, placement, error);
}

static int make_records(struct bpf_source *source, struct perfring_error *error)
{
	struct pfr_trace *trace = source->trace;
	const int switches = add_payload_event(trace, PFR_PAYLOAD_SWITCHES, error);
	int wake_ups = 0;

	if (switches < 0)
		return switches;
	if (trace->options.wakers != PERFRING_WAKERS_NONE)
		wake_ups = add_payload_event(trace, PFR_PAYLOAD_WAKE_UPS, error);
	if (wake_ups < 0)
		return wake_ups;
	return pfr_bpf_records_new(&source->records, perfring_capture_stream(trace->capture),
				   (size_t)switches, (size_t)wake_ups, error);
}

static int add_events(struct bpf_source *source, struct perfring_error *error)
{
	const struct perfring_capture_event_options placement = { .emitted = true };
	struct perfring_attr attr;
	const int ret = make_records(source, error);

	if (ret < 0)
		return ret;
	/* The capture adds the other fields of a `struct pfr_bpf_record`. */
	pfr_attr_init_dummy(&attr, "bpf-messages");
	attr.sample_type = 0;

	const int index = pfr_trace_add_event(source->trace, &attr, placement, error);

	if (index < 0)
		return index;
	source->messages = (size_t)index;
	return 0;
}

static int open_bpf(void **state, struct pfr_trace *trace, bool *is_refused,
		    struct perfring_error *error)
{
	const struct pfr_outside_options outside_options = { .least_age = LEAST_AGE };
	struct bpf_source *source = calloc(1, sizeof(*source));

	if (!source)
		return PFR_NO_MEMORY(error);
	*state = source;
	source->trace = trace;
	source->system = pfr_sleeps_system(trace->sleeps);

	int ret = load_hooks(source, is_refused, error);

	if (ret < 0)
		return ret;
	ret = pfr_bpf_stacks_new(&source->stacks, source->system, pfr_hooks_rules(source->hooks),
				 error);
	if (ret < 0)
		return ret;
	ret = add_events(source, error);
	if (ret < 0)
		return ret;
	/* After the programs are loaded, so that their own frames have names too. */
	ret = pfr_trace_load_kernel_symbols(trace, error);
	if (ret < 0)
		return ret;
	return pfr_outside_new(&source->outside, trace, &outside_options, error);
}

static int merge_rings(struct bpf_source *source, struct perfring_error *error)
{
	PFR_FOR_EACH(ring, &source->rings) {
		const int ret = pfr_capture_add_ring(source->trace->capture, source->messages,
						     *ring, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static int bpf_fd(const void *state)
{
	const struct bpf_source *source = state;

	return pfr_hooks_doorbell(source->hooks);
}

/* The hooks are on before the capture attaches, so that they see every thread that it follows. */
static int start_bpf(void *state, struct perfring_error *error)
{
	struct bpf_source *source = state;
	struct pfr_trace *trace = source->trace;
	const struct perfring_stream *stream = perfring_capture_stream(trace->capture);
	int ret = merge_rings(source, error);

	if (ret < 0)
		return ret;
	ret = pfr_marks_set(source->hooks, &trace->options, error);
	if (ret < 0)
		return ret;
	if (trace->options.command)
		source->unstarted_command = perfring_command_pid(trace->options.command);
	pfr_hooks_turn_on(source->hooks,
			  perfring_stream_event_at(stream, source->messages)->ids[0]);
	ret = pfr_trace_attach(trace, error);
	if (ret < 0)
		return ret;
	source->attached_at = pfr_now();
	return 0;
}

/* The hooks start early, and so report some tasks before the capture knows them, or that it never
 * will. */
static bool is_followed(struct bpf_source *source, pid_t pid, pid_t tid, uint64_t time)
{
	pid_t *known = &source->followed[(uint32_t)tid % PFR_COUNT(source->followed)];

	if (*known == tid)
		return tid != 0;
	if (tid == 0 || pid == source->unstarted_command)
		return false;
	if (!perfring_system_thread_name(source->system, tid) &&
	    (time <= source->attached_at || !pfr_capture_follows(source->trace->capture, pid, tid)))
		return false;
	*known = tid;
	return true;
}

/* Takes the tasks that are not followed out of a message. Returns whether any is left. */
static bool keep_followed(struct bpf_source *source, const struct perfring_record *record,
			  struct pfr_bpf_message *message)
{
	if (!is_followed(source, message->other_pid, message->other_tid, record->time)) {
		message->other_pid = 0;
		message->other_tid = 0;
	}
	if (message->kind == PFR_BPF_WAKE_UP)
		return message->other_tid != 0;
	if (!is_followed(source, record->pid, record->tid, record->time))
		message->flags &= (uint16_t)~PFR_BPF_FROM_TARGET;
	return message->other_tid != 0 || message->flags & PFR_BPF_FROM_TARGET;
}

static int convert_message(struct bpf_source *source, struct perfring_record *record,
			   struct perfring_error *error)
{
	const struct pfr_bpf_stack *stack = NULL;
	struct pfr_bpf_view view;
	int ret = pfr_bpf_message_decode(&view, record->header, error);

	if (ret < 0 || view.message->kind == PFR_BPF_FILLER)
		return ret;
	/* Even a message that is dropped may fill a slot that later ones use. */
	if (view.message->flags & PFR_BPF_HAS_STACK) {
		ret = pfr_bpf_stacks_take(source->stacks, record, &view, &stack, error);
		if (ret < 0)
			return ret;
	}

	struct pfr_bpf_message message = *view.message;

	if (!keep_followed(source, record, &message))
		return 0;
	ret = pfr_bpf_records_make(source->records, record, &message, stack, error);
	return ret < 0 ? ret : 1;
}

static int convert(void *state, struct perfring_record *record, struct perfring_error *error)
{
	struct bpf_source *source = state;

	if (record->event == source->messages && record->type == PERF_RECORD_SAMPLE)
		return convert_message(source, record, error);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC &&
	    record->comm.pid == source->unstarted_command)
		source->unstarted_command = 0;
	return 1;
}

static int step_bpf(void *state, uint64_t now, uint64_t *due, struct perfring_error *error)
{
	struct bpf_source *source = state;
	const bool has_rung = pfr_hooks_clear_doorbell(source->hooks);
	const int ret = pfr_outside_sweep(source->outside, error);

	if (ret < 0)
		return ret;
	if (has_rung || pfr_sleeps_has_sleepers(source->trace->sleeps))
		*due = PFR_MIN(*due, now + AFTER_DOORBELL);
	return 1;
}

static int stop_bpf(void *state, struct perfring_error *error)
{
	struct bpf_source *source = state;

	return pfr_outside_sweep_all(source->outside, error);
}

/* A CPU whose ring was still full at the end has had no room to say how much it lost. */
static int end_bpf(void *state, uint64_t now, struct perfring_error *error)
{
	struct bpf_source *source = state;

	pfr_hooks_turn_off(source->hooks);
	for (uint32_t cpu = 0; cpu < source->rings.count; cpu++) {
		const struct perfring_record lost = {
			.type = PERF_RECORD_LOST,
			.pid = -1,
			.tid = -1,
			.time = now,
			.cpu = (int32_t)cpu,
			.lost.lost = pfr_hooks_control(source->hooks, cpu)->untold_losses,
		};

		if (lost.lost.lost == 0)
			continue;

		const int ret = perfring_capture_emit(source->trace->capture, source->messages,
						      &lost, NULL, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static void free_bpf(void *state)
{
	struct bpf_source *source = state;

	if (!source)
		return;
	pfr_outside_free(source->outside);
	pfr_bpf_records_free(source->records);
	pfr_bpf_stacks_free(source->stacks);
	PFR_FOR_EACH(ring, &source->rings)
		perfring_ring_free(*ring);
	free(source->rings.items);
	pfr_hooks_free(source->hooks);
	free(source);
}

const struct pfr_source pfr_bpf_source = {
	.id = PERFRING_SOURCE_BPF,
	.name = "bpf",
	.wants_cpu_wide = true,
	.cannot_do = bpf_cannot_do,
	.open = open_bpf,
	.start = start_bpf,
	.fd = bpf_fd,
	.convert = convert,
	.step = step_bpf,
	.stop = stop_bpf,
	.end = end_bpf,
	.free = free_bpf,
};
