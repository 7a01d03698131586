/* SPDX-License-Identifier: MIT */
/*
 * The writer's half of the perf ring protocol, on a CPU's own memory. A record is a few stores, so
 * nothing is batched, and no quiet CPU holds records back.
 */
#ifndef PFR_TRACER_BPF_KERNEL_RING_H
#define PFR_TRACER_BPF_KERNEL_RING_H

#include "tracer/bpf/kernel/memory.h"

#define RAW_OFFSET offsetof(struct pfr_bpf_record, message)

static __always_inline void ring_doorbell(void)
{
	uint8_t nothing = 0;

	bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), 0);
}

static __always_inline uint64_t ring_used(const struct cpu *cpu)
{
	return cpu->control->head - *(const volatile uint64_t *)&cpu->control->tail;
}

static __always_inline uint64_t head_offset(const struct cpu *cpu)
{
	return cpu->control->head & (settings.ring_size - PFR_BPF_LINE);
}

/* Fills in all that makes the next bytes of the ring a perf sample, but for its size. */
static __always_inline struct pfr_bpf_record *begin_record(const struct cpu *cpu, uint64_t now)
{
	struct pfr_bpf_record *record = (struct pfr_bpf_record *)(cpu->ring + head_offset(cpu));

	record->type = PERF_RECORD_SAMPLE;
	record->misc = 0;
	record->id = shared.event_id;
	record->time = now;
	record->cpu = cpu->number;
	return record;
}

static __always_inline void advance_head(const struct cpu *cpu, uint32_t size)
{
	const uint64_t head = cpu->control->head;

	/* The reader must see the record before the head. x86 never reorders two stores. */
#ifdef __TARGET_ARCH_x86
	barrier();
	*(volatile uint64_t *)&cpu->control->head = head + size;
#else
	__sync_lock_test_and_set(&cpu->control->head, head + size);
#endif
	if ((head ^ (head + size)) >= settings.ring_size / 4)
		ring_doorbell();
}

static __always_inline void commit_record(const struct cpu *cpu, struct pfr_bpf_record *record,
					  uint32_t size)
{
	record->size = (uint16_t)size;
	record->raw_size = size - (uint32_t)RAW_OFFSET;
	advance_head(cpu, size);
}

static __always_inline void send_filler(const struct cpu *cpu, uint64_t now, uint32_t size)
{
	struct pfr_bpf_record *record = begin_record(cpu, now);

	record->pid = record->tid = 0;
	record->message = (struct pfr_bpf_message){ .kind = PFR_BPF_FILLER };
	commit_record(cpu, record, size);
}

/* Makes `size` bytes in one piece ready at the head, if the ring is then at most `limit` full. */
static __always_inline bool make_room(const struct cpu *cpu, uint64_t now, uint32_t size,
				      uint32_t limit)
{
	const uint32_t to_end = settings.ring_size - (uint32_t)head_offset(cpu);
	const uint32_t filler = to_end < size ? to_end : 0;

	if (ring_used(cpu) + filler + size > limit)
		return false;
	if (filler)
		send_filler(cpu, now, filler);
	return true;
}

/* A reader finds the trailer from the end, so the record can be padded to a line. */
struct lost_record {
	uint32_t type;
	uint16_t misc, size;
	uint64_t id, lost;
	uint64_t padding;
	int32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t identifier;
};

static __always_inline void send_lost(const struct cpu *cpu, uint64_t now, uint64_t count)
{
	*(struct lost_record *)(cpu->ring + head_offset(cpu)) = (struct lost_record){
		.type = PERF_RECORD_LOST,
		.size = sizeof(struct lost_record),
		.id = shared.event_id,
		.lost = count,
		.pid = -1,
		.tid = -1,
		.time = now,
		.cpu = cpu->number,
		.identifier = shared.event_id,
	};
	advance_head(cpu, sizeof(struct lost_record));
}

/*
 * Returns whether there is room for a message, and counts it as lost otherwise. A LOST record marks
 * each end of a stretch of losses, so that the join knows which time it cannot account for.
 */
static __always_inline bool admit_message(const struct cpu *cpu, uint64_t now)
{
	struct pfr_bpf_control *control = cpu->control;
	const uint64_t used = ring_used(cpu);

	if (!control->is_losing) {
		if (used + 2 * PFR_BPF_LINE <= settings.ring_size)
			return true;
		send_lost(cpu, now, 1);
		control->is_losing = true;
		return false;
	}
	if (used > settings.ring_size / 4 * 3) {
		control->untold_losses++;
		return false;
	}
	send_lost(cpu, now, control->untold_losses);
	control->untold_losses = 0;
	control->is_losing = false;
	return true;
}

#endif
