/* SPDX-License-Identifier: MIT */
/* Sends a message with its stack: in full when that is new to this CPU, and by its slot after. */
#ifndef PFR_TRACER_BPF_KERNEL_SEND_H
#define PFR_TRACER_BPF_KERNEL_SEND_H

#include "tracer/bpf/kernel/ring.h"
#include "tracer/bpf/kernel/targets.h"
#include "tracer/bpf/kernel/walk.h"

/* A stack that is this rare has kernel frames of its own, however busy the CPU is. */
#define RARE_STACK_NS 10000000ULL
/* After a quiet time, a CPU may take this many kernel stacks in a row. */
#define KERNEL_STACK_RESERVE 500ULL

struct event {
	uint64_t now;
	struct ids ids;
	struct pfr_bpf_message message;
	uint64_t likeness; /* besides the user stack: what two events share to share a slot */
};

static __always_inline void send_bare(const struct cpu *cpu, const struct event *event)
{
	struct pfr_bpf_record *record = begin_record(cpu, event->now);

	record->pid = event->ids.pid;
	record->tid = event->ids.tid;
	record->message = event->message;
	commit_record(cpu, record, sizeof(*record));
}

/* bpf_loop calls this for each page, until one is not in memory. */
static long pass_page(uint32_t index, uint64_t **end)
{
	uint8_t byte;

	(void)index;
	if (bpf_probe_read_user(&byte, sizeof(byte), (const void *)**end) < 0)
		return 1;
	**end = (**end | (SMALLEST_PAGE - 1)) + 1;
	return 0;
}

/* Copies the stack up to its top or to the first page that is missing, and returns the size. */
static __always_inline uint32_t dump_stack(struct cpu_state *state, uint8_t *dump,
					   const struct task_struct *task, uint64_t sp)
{
	const uint64_t first_thread_top = task->mm->start_stack;
	uint64_t *end = &state->scalar;

	*end = sp;
	bpf_loop(settings.dump_size / SMALLEST_PAGE + 2, pass_page, &end, 0);
	if (first_thread_top >= sp && first_thread_top < state->scalar)
		state->scalar = first_thread_top + sizeof(uint64_t);

	const uint32_t size = (uint32_t)at_most(state->scalar - sp, settings.dump_size);

	return bpf_probe_read_user(dump, size, (const void *)sp) < 0 ? 0 : size;
}

static __always_inline uint32_t room_for(const struct walk *walk, uint32_t flags)
{
	uint32_t size = sizeof(struct pfr_bpf_record) + sizeof(struct pfr_bpf_body) +
			PFR_BPF_KERNEL_DEPTH * sizeof(uint64_t);

	if (flags & (PFR_BPF_FILLS_SLOT | PFR_BPF_HAS_DUMP))
		size += walk->depth * sizeof(struct pfr_bpf_step);
	if (flags & PFR_BPF_HAS_DUMP)
		size += PFR_BPF_REGISTERS * sizeof(uint64_t) + settings.dump_size;
	return (size + PFR_BPF_LINE - 1) / PFR_BPF_LINE * PFR_BPF_LINE;
}

/* Large records leave part of the ring to the small ones, which carry the times. */
static __always_inline bool make_room_for(const struct cpu *cpu, uint64_t now, uint32_t flags)
{
	const uint32_t quarters = flags & PFR_BPF_HAS_DUMP ? 2 : 3;

	return make_room(cpu, now, room_for(&cpu->state->walk, flags),
			 settings.ring_size / 4 * quarters);
}

static __always_inline void send_with_body(void *context, const struct cpu *cpu,
					   const struct event *event)
{
	const uint32_t flags = event->message.flags;
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = (const struct pt_regs *)bpf_task_pt_regs(task);
	const struct walk *walk = &cpu->state->walk;
	struct pfr_bpf_record *record = begin_record(cpu, event->now);
	struct pfr_bpf_body *body = (struct pfr_bpf_body *)(record + 1);
	uint8_t *const rest = (uint8_t *)(body + 1);
	const long kernel_size = bpf_get_stack(context, rest, PFR_BPF_KERNEL_DEPTH * 8, 0);
	uint64_t size =
		at_most(kernel_size < 0 ? 0 : (uint64_t)kernel_size, PFR_BPF_KERNEL_DEPTH * 8);

	record->pid = event->ids.pid;
	record->tid = event->ids.tid;
	record->message = event->message;
	*body = (struct pfr_bpf_body){ .space = walk->space,
				       .kernel_depth = (uint16_t)(size / 8),
				       .end = (uint16_t)walk->end };
	bpf_get_current_comm(body->name, sizeof(body->name));
	if (flags & (PFR_BPF_FILLS_SLOT | PFR_BPF_HAS_DUMP)) {
		const uint64_t depth = at_most(walk->depth, PFR_BPF_USER_DEPTH);

		bpf_probe_read_kernel(rest + size, (uint32_t)(depth * sizeof(*walk->steps)),
				      walk->steps);
		body->user_depth = (uint16_t)depth;
		size += depth * sizeof(*walk->steps);
	}
	if (flags & PFR_BPF_HAS_DUMP) {
		bpf_probe_read_kernel(rest + size, USER_REGISTERS * sizeof(uint64_t), registers);
		size += PFR_BPF_REGISTERS * sizeof(uint64_t);
		body->dump_size =
			(uint16_t)dump_stack(cpu->state, rest + size, task, registers->sp);
		size += body->dump_size;
	}
	size += sizeof(*record) + sizeof(*body) + PFR_BPF_LINE - 1;
	commit_record(cpu, record, (uint32_t)size / PFR_BPF_LINE * PFR_BPF_LINE);
}

/*
 * A kernel stack costs more than all the rest, so a CPU that is over its budget borrows them from
 * like events. Each event counts against the budget, so that lasts until the rate has fallen.
 */
static __always_inline bool takes_kernel_stack(struct cpu_state *state, const struct slot *slot,
					       uint64_t now)
{
	const uint64_t reserve = KERNEL_STACK_RESERVE * settings.kernel_stack_ns;
	uint64_t spent_until = state->budget_spent_until;

	if (spent_until + reserve < now)
		spent_until = now - reserve;
	if (spent_until < now + RARE_STACK_NS)
		state->budget_spent_until = spent_until + settings.kernel_stack_ns;
	return spent_until <= now || now - slot->kernel_stack_at > RARE_STACK_NS;
}

/* A key may be in either of two slots. A new one replaces the one that was sent longer ago. */
static __always_inline uint32_t choose_slot(const struct cpu_state *state, uint64_t key)
{
	const uint32_t first = (uint32_t)at_most(key % PFR_BPF_SLOTS & ~1U, PFR_BPF_SLOTS - 2);
	const struct slot *pair = &state->slots[first];

	if (pair[0].key == key)
		return first;
	return first + (pair[1].key == key || pair[1].kernel_stack_at < pair[0].kernel_stack_at);
}

/* Decides what must follow the message, and makes room for it. Returns the flags that say so. */
static __always_inline uint32_t plan_body(const struct cpu *cpu, struct event *event)
{
	struct cpu_state *state = cpu->state;

	if (needs_dump(&state->walk)) {
		ring_doorbell();
		if (make_room_for(cpu, event->now, PFR_BPF_HAS_DUMP))
			return PFR_BPF_HAS_STACK | PFR_BPF_HAS_BODY | PFR_BPF_HAS_DUMP;
	}

	const uint64_t key = pfr_bpf_mix(state->walk.hash + state->walk.end, event->likeness) | 1;
	const uint32_t index = choose_slot(state, key);
	struct slot *slot = &state->slots[at_most(index, PFR_BPF_SLOTS - 1)];
	const bool is_known = slot->key == key;
	const uint32_t flags = is_known ? 0 : PFR_BPF_FILLS_SLOT;

	event->message.slot = index;
	if (!takes_kernel_stack(state, slot, event->now) && is_known)
		return PFR_BPF_HAS_STACK;
	if (!make_room_for(cpu, event->now, flags))
		return is_known ? PFR_BPF_HAS_STACK : PFR_BPF_NO_ROOM;
	*slot = (struct slot){ key, event->now };
	return PFR_BPF_HAS_STACK | PFR_BPF_HAS_BODY | flags;
}

/* The user stack is the one that the CPU's walk holds. */
static __always_inline void send_with_stack(void *context, const struct cpu *cpu,
					    struct event *event)
{
	const uint32_t flags = plan_body(cpu, event);

	event->message.flags |= flags;
	if (flags & PFR_BPF_HAS_BODY)
		send_with_body(context, cpu, event);
	else
		send_bare(cpu, event);
}

#endif
