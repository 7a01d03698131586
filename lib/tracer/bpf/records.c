// SPDX-License-Identifier: MIT
#include "tracer/bpf/records.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/vector.h"
#include "record/layout.h"
#include "tracer/trace.h"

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

#define PATTERNS 512U
#define NO_STACK 1U

struct event {
	size_t index;
	const struct perfring_attr *attr;
	uint64_t id;
	struct perfring_layout *layout;
};

/* A record that was encoded once, and of which only the ids, the time and the payload change. */
struct pattern {
	uint32_t serial; /* of its stack, or NO_STACK; 0 until it is made */
	PFR_VECTOR(uint64_t) words;
	struct perfring_record view;
	unsigned char *ids, *time, *cpu;
	struct pfr_payload *payload; /* NULL in a SWITCH */
};

/* Raw data is padded to the end of a word, less its size. So the payload ends its record. */
_Static_assert(sizeof(struct pfr_payload) % 8 == 4, "the payload needs no padding");

struct pfr_bpf_records {
	const struct perfring_stream *stream;
	struct event switches, wake_ups;
	struct pattern switch_in, bare_switch, bare_wake_up;
	struct pattern with_stack[PATTERNS]; /* by serial */
};

void pfr_bpf_records_attr(struct perfring_attr *attr, enum pfr_payload_event kind)
{
	pfr_attr_init_dummy(attr, kind == PFR_PAYLOAD_SWITCHES ? "switches" : "wake-ups");
	/* perf shows no stack for a dummy event. */
	attr->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attr->config1 = PFR_PAYLOAD_MAGIC;
	attr->config2 = kind;
	attr->sample_type |=
		PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
	attr->exclude_kernel = 0;
	attr->context_switch = kind == PFR_PAYLOAD_SWITCHES;
}

int pfr_bpf_records_new(struct pfr_bpf_records **records, const struct perfring_stream *stream,
			size_t switches, size_t wake_ups, struct perfring_error *error)
{
	struct pfr_bpf_records *made = calloc(1, sizeof(*made));

	*records = made;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->stream = stream;
	made->switches.index = switches;
	made->wake_ups.index = wake_ups;
	return 0;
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
	for (size_t i = 0; i < PATTERNS; i++)
		free(records->with_stack[i].words.items);
	free(records);
}

/* An event's attr is final only once the capture has a target, so this waits for its first use. */
static int learn_event(struct event *event, const struct perfring_stream *stream,
		       struct perfring_error *error)
{
	const struct perfring_stream_event *declared =
		perfring_stream_event_at(stream, event->index);

	if (event->layout)
		return 0;
	event->attr = declared->attr;
	event->id = declared->ids[0];
	return perfring_layout_new(&event->layout, event->attr, NULL, error);
}

static int encode(struct pattern *pattern, const struct event *event, uint32_t type,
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
	if (!PFR_VECTOR_RESERVE(&pattern->words, (size_t)size / sizeof(uint64_t)))
		return PFR_NO_MEMORY(error);
	return perfring_record_encode(&record, &detail, pattern->words.items, (size_t)size, error);
}

static PFR_NOINLINE int make_pattern(const struct pfr_bpf_records *records, struct pattern *pattern,
				     struct event *event, uint32_t type,
				     const struct pfr_bpf_stack *stack,
				     struct perfring_error *error)
{
	int ret = learn_event(event, records->stream, error);

	if (ret < 0)
		return ret;
	pattern->serial = 0;

	const int size = encode(pattern, event, type,
				stack ? stack->callchain : (struct perfring_callchain){ 0 }, error);

	if (size < 0)
		return size;

	unsigned char *bytes = (unsigned char *)pattern->words.items;

	ret = perfring_record_decode(&pattern->view, event->layout, (void *)bytes, error);
	if (ret < 0)
		return ret;

	/* Any other record has these fields in its trailer, and a SWITCH is nothing but that. */
	const bool is_sample = type == PERF_RECORD_SAMPLE;
	const struct pfr_offsets *offsets =
		is_sample ? &event->layout->sample : &event->layout->trailer;

	pattern->view.event = (uint32_t)event->index;
	pattern->ids = bytes + offsets->tid;
	pattern->time = bytes + offsets->time;
	pattern->cpu = bytes + offsets->cpu;
	pattern->payload = is_sample ? (void *)(bytes + size - sizeof(struct pfr_payload)) : NULL;
	pattern->serial = stack ? stack->serial : NO_STACK;
	return 0;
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

/* Replaces `record` by the pattern, with the record's time and CPU. */
static void stamp(struct pattern *pattern, struct perfring_record *record, pid_t pid, pid_t tid)
{
	const uint64_t time = record->time;
	const uint32_t flags = record->flags;
	const int32_t cpu = record->cpu;

	memcpy(pattern->ids, &pid, sizeof(pid));
	memcpy(pattern->ids + sizeof(pid), &tid, sizeof(tid));
	memcpy(pattern->time, &time, sizeof(time));
	memcpy(pattern->cpu, &cpu, sizeof(cpu));
	*record = pattern->view;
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
	struct pattern *pattern = is_switch ? &records->bare_switch : &records->bare_wake_up;

	if (is_switch && !(message->flags & PFR_BPF_FROM_TARGET)) {
		pattern = &records->switch_in;
		if (PFR_UNLIKELY(pattern->serial != NO_STACK)) {
			const int ret = make_pattern(records, pattern, &records->switches,
						     PERF_RECORD_SWITCH, NULL, error);

			if (ret < 0)
				return ret;
		}
		stamp(pattern, record, message->other_pid, message->other_tid);
		return 0;
	}
	if (stack)
		pattern = &records->with_stack[stack->serial % PATTERNS];
	if (pattern->serial != (stack ? stack->serial : NO_STACK)) {
		const int ret = make_pattern(records, pattern,
					     is_switch ? &records->switches : &records->wake_ups,
					     PERF_RECORD_SAMPLE, stack, error);

		if (ret < 0)
			return ret;
	}
	write_payload(pattern->payload, message, stack);
	stamp(pattern, record, record->pid, record->tid);
	return 0;
}
