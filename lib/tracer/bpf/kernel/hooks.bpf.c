// SPDX-License-Identifier: MIT
/* The kernel's half of the BPF source: what happens at a switch, a wake-up and a fork. */
#include "tracer/bpf/kernel/send.h"

/* Reading memory takes helpers that the kernel keeps for programs under a licence like its own. */
char licence[] SEC("license") = "Dual MIT/GPL";

static __always_inline uint64_t pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* The tracer runs this once, in its own thread, before the hooks are attached. */
SEC("raw_tp")
int find_namespace(void *context)
{
	const struct pid *pid =
		BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_pid);
	const uint32_t level = BPF_CORE_READ(pid, level);

	(void)context;
	shared.namespace_level = level;
	shared.namespace_address = upid_at(pid, level, bpf_core_field_offset(struct upid, ns));
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(uint64_t *context)
{
	inherit_target(ids_of((const struct task_struct *)context[0]),
		       ids_of((const struct task_struct *)context[1]));
	return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(uint64_t *context)
{
	struct task_struct *previous = (struct task_struct *)context[1];
	const struct task_struct *next = (const struct task_struct *)context[2];
	const struct ids leaving = ids_of(previous), entering = ids_of(next);
	const uint32_t state = (uint32_t)context[3];
	const bool target_leaves = is_target(previous, leaving);
	const bool target_enters = is_target(next, entering);
	struct cpu cpu;

	if (!(target_leaves || target_enters) || !shared.is_on || !find_cpu(&cpu))
		return 0;

	struct event event = { .now = bpf_ktime_get_ns(), .message.kind = PFR_BPF_SWITCH };

	if (!admit_message(&cpu, event.now))
		return 0;
	if (target_enters) {
		event.message.other_pid = entering.pid;
		event.message.other_tid = entering.tid;
	}
	if (!target_leaves) {
		send_bare(&cpu, &event);
		return 0;
	}

	/* A pending signal keeps a task runnable that meant to sleep, and only the task shows it.
	 */
	const bool is_preempted = (bool)context[0] || state == 0 || previous->__state == 0;

	event.ids = leaving;
	event.message.flags = PFR_BPF_FROM_TARGET | (is_preempted ? PFR_BPF_PREEMPTED : 0);
	event.message.state = is_preempted ? 0 : state;
	if (is_preempted ? !settings.preemptions : state == TASK_DEAD) {
		send_bare(&cpu, &event);
		return 0;
	}
	event.likeness = pair((uint32_t)leaving.pid, event.message.state);
	walk_user_stack(&cpu.state->walk, previous,
			(const struct pt_regs *)bpf_task_pt_regs(previous));
	send_with_stack(context, &cpu, &event);
	return 0;
}

/*
 * The preempt count would say whether this is an interrupt, but not every kernel lets a program
 * find it. The kernel's frames say so too, and more. So this only tells when they must be asked.
 */
static __always_inline uint32_t doubt_of(struct cpu_state *state, const void *context,
					 const struct task_struct *task,
					 const struct pt_regs *registers)
{
	/* The tracepoint's arguments are on the stack in use, and the registers top the task's. */
	const uint64_t bottom = address_of(state, task->stack);

	if (address_of(state, context) - bottom >= address_of(state, registers) - bottom)
		return PFR_BPF_ON_IRQ_STACK;
	/* The idle task wakes others only on behalf of an interrupt. */
	if (task->pid == 0)
		return PFR_BPF_ON_IRQ_STACK;
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER) || IS_IN_SYSCALL(registers))
		return 0;
	return PFR_BPF_OUTSIDE_SYSCALL;
}

SEC("tp_btf/sched_waking")
int on_waking(uint64_t *context)
{
	const struct task_struct *sleeper = (const struct task_struct *)context[0];
	const struct ids woken = ids_of(sleeper);
	struct cpu cpu;

	if (!is_target(sleeper, woken) || !shared.is_on)
		return 0;

	struct task_struct *waker = bpf_get_current_task_btf();

	/* A task that wakes itself has not left the CPU, and interrupts may be on. */
	if (waker->pid == sleeper->pid || !find_cpu(&cpu))
		return 0;

	struct cpu_state *state = cpu.state;
	const struct pt_regs *registers = (const struct pt_regs *)bpf_task_pt_regs(waker);
	const uint32_t doubt = doubt_of(state, context, waker, registers);
	struct event event = {
		.now = bpf_ktime_get_ns(),
		.ids = ids_of(waker),
		.message = { PFR_BPF_WAKE_UP, doubt, woken.pid, woken.tid },
	};

	if (!admit_message(&cpu, event.now))
		return 0;
	event.likeness = pair((uint32_t)woken.pid, (uint32_t)waker->tgid);
	/* Only system calls start at a random depth, so here the depth tells one path from another.
	 */
	if (doubt)
		event.likeness = pfr_bpf_mix(
			event.likeness, pair(doubt, address_of(state, context) % SMALLEST_PAGE));
	skip_user_stack(&state->walk);
	if (is_target(waker, event.ids)) {
		event.message.flags |= PFR_BPF_FROM_TARGET;
		/* An interrupt can land anywhere in user code, where most rules would be missing.
		 */
		if (IS_IN_SYSCALL(registers))
			walk_user_stack(&state->walk, waker, registers);
		else if (doubt == PFR_BPF_OUTSIDE_SYSCALL)
			state->walk.end = PFR_BPF_END_MEMORY;
	} else {
		/* No other record names this thread, so its name goes into the slot. */
		bpf_get_current_comm(state->name, sizeof(state->name));
		state->walk.hash = pfr_bpf_mix(pfr_bpf_mix(0, state->name[0]), state->name[1]);
	}
	event.likeness = ~event.likeness;
	send_with_stack(context, &cpu, &event);
	return 0;
}
