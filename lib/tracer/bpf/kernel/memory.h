/* SPDX-License-Identifier: MIT */
/* The maps. Only hooks that run with interrupts off touch a CPU's memory, so it needs no lock. */
#ifndef PFR_TRACER_BPF_KERNEL_MEMORY_H
#define PFR_TRACER_BPF_KERNEL_MEMORY_H

#include "tracer/bpf/kernel/types.h"
#include "tracer/bpf/protocol.h"

#define WINDOW_SIZE 512U
#define NEAR_RULES 128U

/* A walk in progress. It is kept in a map, whose values the verifier does not follow. */
struct walk {
	uint64_t space, hash;
	uint64_t revision; /* of the rules */
	uint64_t pc, sp, fp, link;
	uint64_t window_address, window_size; /* of the part of the stack that has been copied */
	uint32_t depth;
	uint32_t end;
	bool is_sp_low; /* the true sp is at or above `sp` */
	uint64_t window[WINDOW_SIZE / 8];
	/* Copies of the rules used last. In the large table, each would cost a page's TLB miss. */
	struct pfr_bpf_rule_entry near_rules[NEAR_RULES];
	struct pfr_bpf_step steps[PFR_BPF_USER_DEPTH];
};

struct slot {
	uint64_t key;
	uint64_t kernel_stack_at;
};

struct cpu_state {
	uint64_t budget_spent_until;
	uint64_t scalar; /* a pointer that passes through here is a plain number to the verifier */
	uint64_t name[2];
	struct walk walk;
	struct slot slots[PFR_BPF_SLOTS];
};

_Static_assert(sizeof(struct cpu_state) <= PFR_BPF_STATE_SIZE, "the state must fit");
_Static_assert(PFR_BPF_LARGEST_RECORD <= UINT16_MAX, "a record's size must fit its header");

const volatile struct pfr_bpf_settings settings;

struct pfr_bpf_shared shared;

/* A control page, a ring and a `struct cpu_state` for each CPU. The loader sets the sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, 1);
	__uint(max_entries, 1);
} cpus SEC(".maps");

/* Holds no data: a write to it wakes the tracer. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} doorbell SEC(".maps");

struct cpu {
	struct pfr_bpf_control *control;
	uint8_t *ring;
	struct cpu_state *state;
	uint32_t number;
};

static __always_inline bool find_cpu(struct cpu *cpu)
{
	uint32_t number = bpf_get_smp_processor_id();
	uint8_t *memory = bpf_map_lookup_elem(&cpus, &number);

	if (!memory)
		return false;
	cpu->control = (struct pfr_bpf_control *)memory;
	cpu->ring = memory + settings.page_size;
	cpu->state = (struct cpu_state *)(cpu->ring + settings.ring_size);
	cpu->number = number;
	return true;
}

/* Keeps the compiler from dropping or moving a bound that the verifier needs to see. */
static __always_inline uint64_t at_most(uint64_t value, uint64_t limit)
{
	barrier_var(value);
	if (value > limit)
		value = limit;
	barrier_var(value);
	return value;
}

static __always_inline uint64_t address_of(struct cpu_state *state, const void *pointer)
{
	*(volatile uint64_t *)&state->scalar = (uint64_t)pointer;
	return *(volatile uint64_t *)&state->scalar;
}

#endif
