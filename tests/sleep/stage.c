// SPDX-License-Identifier: MIT
#include "sleep/stage.h"

#include "fuzz/fuzz.h"
#include "stream/source.h"
#include "tracepoint/texts.h"

enum {
	SWITCHES,
	NOTES,
	SWITCH_SAMPLES,
	WAKINGS,
	STATS
};

#define PLACE_STRIDE 0x1000U
#define KERNEL_BASE UINT64_C(0xffffffff81000000)
#define IN_HARD_INTERRUPT 0x08

#define SWITCH_WITH_NEXT                                                                           \
	FORMAT("sched_switch",                                                                     \
	       FIELD("long prev_state", 8, 8, 1) FIELD("pid_t next_pid", 16, 4, 1),                \
	       "\"%s\", __print_flags(REC->prev_state, \"|\", { 0x01, \"S\" }, { 0x02, \"D\" })")

struct outcome outcome;

static struct perfring_stream *stream;
static enum cast cast;
static struct perfring_tracepoint *tracepoints[STATS + 1];
static struct perfring_system *system_;
static struct perfring_sleeps *sleeps;
static int32_t offset;
static bool accounts_close;
static uint64_t unexplained; /* off-CPU time in the totals, less that in the sleeps */

static int on_sleep(const struct perfring_sleep *sleep, void *unused)
{
	const struct perfring_window *window = perfring_sleeps_window(sleeps);
	const uint64_t place =
		sleep->stack && sleep->stack->depth
			? (perfring_system_offset(system_, sleep->stack->frames[0]) - KERNEL_BASE) /
				  PLACE_STRIDE
			: 0;

	(void)unused;
	FUZZ_ASSERT(sleep->count > 0 && sleep->longest <= sleep->duration &&
		    sleep->waker.cpu_wait <= sleep->duration);
	FUZZ_ASSERT(sleep->ending == PERFRING_ENDING_WOKEN ||
		    sleep->waker.kind == PERFRING_WAKER_UNOBSERVED);
	FUZZ_ASSERT(!sleep->start || ((sleep->start >= window->start || !accounts_close) &&
				      sleep->start + sleep->duration <= window->end));
	if (sleep->basis == PERFRING_BASIS_SKIPPED)
		return 0;
	if (sleep->state == PERFRING_STATE_RUNNABLE) {
		outcome.preempted += sleep->duration;
	} else {
		outcome.by_place[place % STAGE_PLACES] += sleep->duration;
		unexplained -= sleep->duration;
	}
	if (sleep->basis == PERFRING_BASIS_ESTIMATED)
		outcome.estimated += sleep->duration;
	if (outcome.threads[(uint32_t)sleep->tid % STAGE_THREADS].tid == sleep->tid)
		outcome.given_after_totals++;
	outcome.by_ending[sleep->ending] += sleep->duration;
	outcome.by_thread[(uint32_t)sleep->tid % STAGE_THREADS][place % STAGE_PLACES] +=
		sleep->duration;
	outcome.given++;
	if (sleep->start)
		outcome.last = *sleep;
	return 0;
}

static int on_thread(const struct perfring_thread *thread, void *unused)
{
	const struct perfring_window *window = perfring_sleeps_window(sleeps);
	struct perfring_thread *sum = &outcome.threads[(uint32_t)thread->tid % STAGE_THREADS];

	(void)unused;
	FUZZ_ASSERT(thread->tid > 0);
	FUZZ_ASSERT(thread->running + thread->asleep + thread->waiting + thread->unknown <=
		    window->end - window->start);
	sum->tid = thread->tid;
	sum->running += thread->running;
	sum->asleep += thread->asleep;
	sum->waiting += thread->waiting;
	sum->unknown += thread->unknown;
	sum->sleeps += thread->sleeps;
	unexplained += thread->asleep;
	outcome.rows++;
	return 0;
}

static int on_window(const struct perfring_window *window, void *unused)
{
	(void)unused;
	FUZZ_ASSERT(!accounts_close || unexplained == 0);
	outcome.window = *window;
	outcome.windows++;
	return 0;
}

static void add_event(uint32_t type, const char *format)
{
	const bool is_notes = perfring_stream_event_count(stream) == NOTES;
	const bool by_tracer = cast != CAST_PERF_TRACEPOINTS && cast != CAST_PERF_SCHEDSTAT;
	struct perfring_attr attr = {
		.type = type,
		.config = PERF_COUNT_SW_DUMMY,
		.config1 = is_notes && by_tracer ? PFR_NOTE_MAGIC : 0,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
			       PERF_SAMPLE_WEIGHT,
		.sample_id_all = 1,
		.context_switch = by_tracer,
	};

	if (cast == CAST_PAYLOADS && format) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config1 = PFR_PAYLOAD_MAGIC;
		attr.config2 = perfring_stream_event_count(stream) == WAKINGS
				       ? PFR_PAYLOAD_WAKE_UPS
				       : PFR_PAYLOAD_SWITCHES;
	}

	const struct perfring_tracepoint_source source = { "sched", format,
							   format ? strlen(format) : 0, 8 };
	const int index = pfr_events_add(pfr_stream_events(stream), &attr, NULL, NULL);

	FUZZ_ASSERT(index >= 0);
	if (format && !tracepoints[index])
		FUZZ_ASSERT(perfring_tracepoint_new_from_source(&tracepoints[index], &source,
								NULL) == 0);
	pfr_events_at(pfr_stream_events(stream), (size_t)index)->view.tracepoint =
		tracepoints[index];
}

/* On this machine, naming a frame would read all the kernel's symbols for each play. */
static void move_to_another_machine(void)
{
	static const struct perfring_origin origin = { "x86_64", "", "", "" };
	const struct perfring_record record = { PERF_RECORD_KSYMBOL, .origin = &origin,
						.ksymbol = { KERNEL_BASE, 1, .name = "start" } };

	FUZZ_ASSERT(perfring_system_update(system_, &record, NULL) == 0);
}

void stage_open(struct perfring_sleeps_options options, enum cast events, int32_t root_offset)
{
	const bool by_schedstat = events == CAST_SCHEDSTAT || events == CAST_PERF_SCHEDSTAT;

	options.size = sizeof(options);
	options.on_sleep = on_sleep;
	options.on_thread = on_thread;
	options.on_window = on_window;
	outcome = (struct outcome){ 0 };
	cast = events;
	offset = root_offset;
	unexplained = 0;
	accounts_close = !by_schedstat && !options.shortest_ns && !options.longest_ns;
	FUZZ_ASSERT(pfr_stream_new(&stream, &(struct pfr_stream_setup){ 0 }, NULL) == 0);
	add_event(PERF_TYPE_SOFTWARE, NULL);
	add_event(PERF_TYPE_SOFTWARE, NULL);
	add_event(PERF_TYPE_TRACEPOINT, SWITCH_WITH_NEXT);
	add_event(PERF_TYPE_TRACEPOINT, FORMAT("sched_waking", FIELD("pid_t pid", 8, 4, 1), ""));
	if (by_schedstat)
		add_event(PERF_TYPE_TRACEPOINT,
			  FORMAT("sched_stat_sleep",
				 FIELD("pid_t pid", 8, 4, 1) FIELD("u64 delay", 16, 8, 0), ""));
	FUZZ_ASSERT(perfring_system_new(&system_, NULL, NULL) == 0);
	move_to_another_machine();
	FUZZ_ASSERT(perfring_sleeps_new(&sleeps, system_, &options, NULL) == 0);
}

static void set_field(unsigned char *raw, size_t event, const char *name, uint64_t value)
{
	const struct perfring_field *field;

	FUZZ_ASSERT(perfring_tracepoint_field(tracepoints[event], name, &field, NULL) == 0);
	memcpy(raw + field->offset, &value, field->size);
}

static void write_payload(const struct step *step, unsigned char *raw)
{
	const bool is_switch = step->act == ACT_SAMPLE;
	const struct pfr_payload payload = {
		.version = PFR_PAYLOAD_VERSION,
		.flags = step->flags | (step->act == ACT_INTERRUPT ? PFR_PAYLOAD_ON_IRQ_STACK : 0),
		.state = is_switch ? (uint8_t)step->value : 0,
		.other_pid = 1,
		.other_tid = is_switch ? step->next : (int32_t)step->value,
		.serial = step->serial,
	};

	memcpy(raw, &payload, sizeof(payload));
}

/* Returns the sample's event. */
static size_t make_sample(const struct step *step, struct perfring_detail *detail,
			  unsigned char *raw)
{
	const size_t event = step->act == ACT_SAMPLE ? SWITCH_SAMPLES
			     : step->act == ACT_STAT ? STATS
						     : WAKINGS;
	const uint64_t root_tid = step->tid > 0 ? (uint64_t)step->tid + (uint64_t)offset : 0;

	if (step->act == ACT_READ || step->act == ACT_NOTE) {
		detail->addr = step->act == ACT_READ ? PFR_NOTE_INTERRUPTIBLE : step->value;
		detail->weight = step->act == ACT_READ ? step->value : 0;
		return NOTES;
	}
	if (event >= perfring_stream_event_count(stream))
		return SWITCHES;
	if (cast == CAST_PAYLOADS) {
		write_payload(step, raw);
		return event;
	}
	set_field(raw, event, "common_pid", root_tid);
	set_field(raw, event, "common_flags", step->act == ACT_INTERRUPT ? IN_HARD_INTERRUPT : 0);
	set_field(raw, event,
		  event == SWITCH_SAMPLES ? "prev_state"
		  : event == STATS	  ? "delay"
					  : "pid",
		  step->value);
	if (event == SWITCH_SAMPLES)
		set_field(raw, event, "next_pid", (uint64_t)step->next);
	if (event == STATS)
		set_field(raw, event, "pid", root_tid);
	return event;
}

void stage_play(struct step step)
{
	static const struct perf_event_header kinds[ACT_COUNT] = {
		[ACT_OUT] = { PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT },
		[ACT_PREEMPTED] = { PERF_RECORD_SWITCH,
				    PERF_RECORD_MISC_SWITCH_OUT |
					    PERF_RECORD_MISC_SWITCH_OUT_PREEMPT },
		[ACT_IN] = { PERF_RECORD_SWITCH },
		[ACT_FORK] = { PERF_RECORD_FORK },
		[ACT_DESCRIBE] = { PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC },
		[ACT_EXEC] = { PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC },
		[ACT_EXIT] = { PERF_RECORD_EXIT },
		[ACT_MAP] = { PERF_RECORD_MMAP, PERF_RECORD_MISC_USER },
		[ACT_LOST] = { PERF_RECORD_LOST },
	};
	const uint64_t chain[] = { PERF_CONTEXT_KERNEL, KERNEL_BASE + step.place * PLACE_STRIDE };
	struct perfring_record record = {
		kinds[step.act].type, kinds[step.act].misc, .pid = 1,
		.tid = step.tid,      .time = step.time,    .cpu = step.cpu
	};
	unsigned char raw[68] = { 0 };
	struct perfring_detail detail = { .raw = { raw, sizeof(raw) } };
	size_t event = SWITCHES;
	uint64_t bytes[32];

	if (step.act == ACT_EXEC)
		record.comm = (struct perfring_comm){ 1, step.tid, step.value ? "other" : "name" };
	else if (step.act == ACT_MAP)
		record.mmap = (struct perfring_mmap){ 1, step.tid, PLACE_STRIDE, PLACE_STRIDE,
						      .filename = "[map]" };
	else if (step.act == ACT_LOST)
		record.lost.lost = step.value;
	else if (record.type)
		record.task = (struct perfring_task){ 1, 1, step.tid, 1, step.time };
	if (!record.type) {
		record.type = PERF_RECORD_SAMPLE;
		record.sample.callchain = (struct perfring_callchain){ chain, step.place ? 2 : 0 };
		event = make_sample(&step, &detail, raw);
	}

	const struct perfring_layout *layout =
		&pfr_events_at(pfr_stream_events(stream), event)->layout;

	record.attr = &layout->attr;
	FUZZ_ASSERT(perfring_record_encode(&record, &detail, bytes, sizeof(bytes), NULL) > 0);
	FUZZ_ASSERT(perfring_record_decode(&record, layout, (const void *)bytes, NULL) == 0);
	FUZZ_ASSERT(perfring_sleeps_update(sleeps, stream, &record, NULL) == 0);
}

void stage_close(void)
{
	FUZZ_ASSERT(perfring_sleeps_finish(sleeps, NULL) == 0);
	perfring_sleeps_free(sleeps);
	perfring_system_free(system_);
	pfr_stream_free(stream);
}
