// SPDX-License-Identifier: MIT
#include "tracer/bpf/records.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/vector.h"
#include "record/layout.h"
#include "sleep/payload.h"

/* The bits of the kernel's own task states, which are older than the oldest kernel that we load on.
 */
enum task_state {
	TASK_INTERRUPTIBLE = 0x1,
	TASK_STOPPED = 0x4,
	TASK_TRACED = 0x8,
	TASK_PARKED = 0x40,
	TASK_DEAD = 0x80,
	TASK_NOLOAD = 0x400,
};

#define TEMPLATES 512U

struct event {
	size_t index;
	const struct perfring_attr *attr;
	uint64_t id;
	struct perfring_layout *layout;
};

/* A record that was encoded once, and of which only the ids, the time and the payload change. */
struct template
{
	uint32_t serial; /* of its stack */
	PFR_VECTOR(uint64_t) words;
	struct perfring_record view;
	unsigned char *ids, *time, *cpu;
	struct pfr_payload *payload; /* NULL in a SWITCH */
};

/* Raw data is padded to the end of a word, less its size. So the payload ends its record. */
_Static_assert(sizeof(struct pfr_payload) % 8 == 4, "the payload needs no padding");

struct pfr_bpf_records {
	const struct perfring_stream *stream;
	bool has_wake_ups;
	struct event switches, wake_ups;
	struct template switch_in, bare_switch, bare_wake_up;
	struct template with_stack[TEMPLATES]; /* by serial */
};

static int add_event(struct event *event, struct pfr_trace *trace, enum pfr_payload_event kind,
		     struct perfring_error *error)
{
	const struct perfring_capture_event_options placement = { .emitted = true };
	struct perfring_attr attr;

	pfr_attr_init_dummy(&attr, kind == PFR_PAYLOAD_SWITCHES ? "switches" : "wake-ups");
	/* perf shows no stack for a dummy event. */
	attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attr.config1 = PFR_PAYLOAD_MAGIC;
	attr.config2 = kind;
	attr.sample_type |=
		PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
	attr.exclude_kernel = 0;
	attr.context_switch = kind == PFR_PAYLOAD_SWITCHES;

	const int index = pfr_trace_add_event(trace, &attr, placement, error);

	if (index < 0)
		return index;
	event->index = (size_t)index;
	return 0;
}

int pfr_bpf_records_new(struct pfr_bpf_records **records, struct pfr_trace *trace,
			struct perfring_error *error)
{
	struct pfr_bpf_records *made = calloc(1, sizeof(*made));

	*records = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->stream = perfring_capture_stream(trace->capture);
	made->has_wake_ups = trace->options.wakers != PERFRING_WAKERS_NONE;

	int ret = add_event(&made->switches, trace, PFR_PAYLOAD_SWITCHES, error);

	if (ret < 0)
		goto fail;
	if (made->has_wake_ups) {
		ret = add_event(&made->wake_ups, trace, PFR_PAYLOAD_WAKE_UPS, error);
		if (ret < 0)
			goto fail;
	}
	*records = made;
	return 0;

fail:
	free(made);
	return ret;
}

void pfr_bpf_records_free(struct pfr_bpf_records *records)
{
	if (!records)
		return;
	perfring_layout_free(records->switches.layout);
	perfring_layout_free(records->wake_ups.layout);
	free(records->switch_in.words.items);
	free(records->bare_switch.words.items);
	free(records->bare_wake_up.words.items);
	for (size_t i = 0; i < TEMPLATES; i++)
		free(records->with_stack[i].words.items);
	free(records);
}

static int encode(struct template *template, const struct event *event, uint32_t type,
		  struct perfring_callchain callchain, struct perfring_error *error)
{
	static const struct pfr_payload blank;
	const struct perfring_detail detail = { .raw = { &blank, sizeof(blank) } };
	struct perfring_record record = { .type = type, .attr = event->attr, .id = event->id };

	if (type == PERF_RECORD_SAMPLE) {
		record.misc = PERF_RECORD_MISC_KERNEL;
		record.sample.period = 1;
		record.sample.callchain = callchain;
		if (callchain.count > 1 && callchain.entries[0] == PERF_CONTEXT_KERNEL)
			record.sample.ip = callchain.entries[1];
	}

	const int size = perfring_record_encode(&record, &detail, NULL, 0, error);

	if (size < 0)
		return size;
	if (!PFR_VECTOR_RESERVE(&template->words, (size_t)size / sizeof(uint64_t)))
		return PFR_NO_MEMORY(error);
	return perfring_record_encode(&record, &detail, template->words.items, (size_t)size, error);
}

static PFR_NOINLINE int make_template(struct template *template, const struct event *event,
				      uint32_t type, const struct pfr_bpf_stack *stack,
				      struct perfring_error *error)
{
	template->serial = 0;

	const int size = encode(template, event, type,
				stack ? stack->callchain : (struct perfring_callchain){ 0 }, error);

	if (size < 0)
		return size;

	unsigned char *bytes = (unsigned char *)template->words.items;
	const int ret =
		perfring_record_decode(&template->view, event->layout, (void *)bytes, error);

	if (ret < 0)
		return ret;

	/* Any other record has these fields in its trailer, and a SWITCH is nothing but that. */
	const bool is_sample = type == PERF_RECORD_SAMPLE;
	const struct pfr_offsets *offsets =
		is_sample ? &event->layout->sample : &event->layout->trailer;

	template->view.event = (uint32_t)event->index;
	template->ids = bytes + offsets->tid;
	template->time = bytes + offsets->time;
	template->cpu = bytes + offsets->cpu;
	template->payload = is_sample ? (void *)(bytes + size - sizeof(struct pfr_payload)) : NULL;
	template->serial = stack ? stack->serial : 0;
	return 0;
}

static int prepare_event(struct event *event, struct template *bare,
			 const struct perfring_stream *stream, struct perfring_error *error)
{
	const struct perfring_stream_event *declared =
		perfring_stream_event_at(stream, event->index);

	event->attr = declared->attr;
	event->id = declared->ids[0];

	const int ret = perfring_layout_new(&event->layout, event->attr, NULL, error);

	return ret < 0 ? ret : make_template(bare, event, PERF_RECORD_SAMPLE, NULL, error);
}

int pfr_bpf_records_prepare(struct pfr_bpf_records *records, struct perfring_error *error)
{
	int ret = prepare_event(&records->switches, &records->bare_switch, records->stream, error);

	if (ret < 0)
		return ret;
	ret = make_template(&records->switch_in, &records->switches, PERF_RECORD_SWITCH, NULL,
			    error);
	if (ret < 0 || !records->has_wake_ups)
		return ret;
	return prepare_event(&records->wake_ups, &records->bare_wake_up, records->stream, error);
}

static enum perfring_state state_of(const struct pfr_bpf_message *message)
{
	if (message->flags & PFR_BPF_PREEMPTED)
		return PERFRING_STATE_RUNNABLE;
	if (message->state & TASK_DEAD)
		return PERFRING_STATE_DEAD;
	if (message->state & TASK_INTERRUPTIBLE)
		return PERFRING_STATE_INTERRUPTIBLE;
	if (message->state & (TASK_STOPPED | TASK_TRACED))
		return PERFRING_STATE_STOPPED;
	if (message->state & (TASK_PARKED | TASK_NOLOAD))
		return PERFRING_STATE_IDLE;
	return PERFRING_STATE_UNINTERRUPTIBLE;
}

static void write_payload(struct pfr_payload *payload, const struct pfr_bpf_message *message,
			  const struct pfr_bpf_stack *stack)
{
	const bool is_target = message->flags & PFR_BPF_FROM_TARGET;
	uint8_t flags = is_target ? PFR_PAYLOAD_FROM_TARGET : 0;

	if (message->flags & PFR_BPF_ON_IRQ_STACK)
		flags |= PFR_PAYLOAD_ON_IRQ_STACK;
	if (message->flags & PFR_BPF_OUTSIDE_SYSCALL)
		flags |= PFR_PAYLOAD_OUTSIDE_SYSCALL;
	if (stack && !(message->flags & PFR_BPF_HAS_BODY))
		flags |= PFR_PAYLOAD_KERNEL_BORROWED;
	if (stack ? stack->gave_up : message->flags & PFR_BPF_NO_ROOM)
		flags |= PFR_PAYLOAD_SKIPPED;
	payload->version = PFR_PAYLOAD_VERSION;
	payload->flags = flags;
	payload->state = message->kind == PFR_BPF_SWITCH ? (uint8_t)state_of(message) : 0;
	payload->other_pid = message->other_pid;
	payload->other_tid = message->other_tid;
	payload->serial = stack && !stack->may_change ? stack->serial : 0;
	if (stack && !is_target)
		memcpy(payload->name, stack->name, sizeof(payload->name));
}

/* Replaces `record` by the template, with the record's time and CPU. */
static void stamp(struct template *template, struct perfring_record *record, pid_t pid, pid_t tid)
{
	const uint64_t time = record->time;
	const uint32_t flags = record->flags;
	const int32_t cpu = record->cpu;

	memcpy(template->ids, &pid, sizeof(pid));
	memcpy(template->ids + sizeof(pid), &tid, sizeof(tid));
	memcpy(template->time, &time, sizeof(time));
	memcpy(template->cpu, &cpu, sizeof(cpu));
	*record = template->view;
	record->flags = flags;
	record->pid = pid;
	record->tid = tid;
	record->time = time;
	record->cpu = cpu;
}

int pfr_bpf_records_make(struct pfr_bpf_records *records, struct perfring_record *record,
			 const struct pfr_bpf_message *message, const struct pfr_bpf_stack *stack,
			 struct perfring_error *error)
{
	const bool is_switch = message->kind == PFR_BPF_SWITCH;
	struct template *template = is_switch ? &records->bare_switch : &records->bare_wake_up;

	if (is_switch && !(message->flags & PFR_BPF_FROM_TARGET)) {
		stamp(&records->switch_in, record, message->other_pid, message->other_tid);
		return 0;
	}
	if (stack)
		template = &records->with_stack[stack->serial % TEMPLATES];
	if (stack && template->serial != stack->serial) {
		const int ret =
			make_template(template, is_switch ? &records->switches : &records->wake_ups,
				      PERF_RECORD_SAMPLE, stack, error);

		if (ret < 0)
			return ret;
	}
	write_payload(template->payload, message, stack);
	stamp(template, record, record->pid, record->tid);
	return 0;
}
