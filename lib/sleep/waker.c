// SPDX-License-Identifier: MIT
#include "sleep/waker.h"

#include <string.h>

#include "base/error.h"

/* What a function in a waker's stack shows. A stack's causes are those of all its frames. */
enum cause {
	KILLS_THREADS = 1 << 0,	  /* a process exits, execs or dumps core */
	DELIVERS_PACKET = 1 << 1, /* one that this machine sent to itself */
	RUN_BY_TASK = 1 << 2,	  /* the task runs a softirq that it raised itself */
	RUN_BY_INTERRUPT = 1 << 3,
	FOR_TIMER = 1 << 4,
	FOR_DISK = 1 << 5,
	FOR_NETWORK = 1 << 6,
	HAS_KERNEL_NAMES = 1 << 7,
};

/* One softirq can run inside another's caller, so of these only the innermost counts. */
#define PURPOSES (FOR_TIMER | FOR_DISK | FOR_NETWORK)

/* Each is the start of a name, since compilers add suffixes such as ".part.0". */
static const struct {
	const char *function;
	unsigned int cause;
} kernel_functions[] = {
	{ "zap_other_threads", KILLS_THREADS },
	{ "zap_process", KILLS_THREADS },
	{ "zap_threads", KILLS_THREADS },
	{ "coredump_wait", KILLS_THREADS },
	{ "do_coredump", KILLS_THREADS },
	{ "vfs_coredump", KILLS_THREADS },
	{ "process_backlog", DELIVERS_PACKET | FOR_NETWORK },
	{ "__local_bh_enable_ip", RUN_BY_TASK },
	{ "netif_rx_ni", RUN_BY_TASK },
	{ "irq_exit", RUN_BY_INTERRUPT },
	{ "__irq_exit", RUN_BY_INTERRUPT },
	{ "asm_sysvec_", RUN_BY_INTERRUPT },
	{ "asm_common_interrupt", RUN_BY_INTERRUPT },
	{ "sysvec_", RUN_BY_INTERRUPT },
	{ "__sysvec_", RUN_BY_INTERRUPT },
	{ "common_interrupt", RUN_BY_INTERRUPT },
	{ "handle_irq_event", RUN_BY_INTERRUPT },
	{ "el0_interrupt", RUN_BY_INTERRUPT },
	{ "el1_interrupt", RUN_BY_INTERRUPT },
	{ "hrtimer_interrupt", RUN_BY_INTERRUPT | FOR_TIMER },
	{ "hrtimer_run_", FOR_TIMER },
	{ "hrtimer_wakeup", FOR_TIMER },
	{ "__hrtimer_run_queues", FOR_TIMER },
	{ "call_timer_fn", FOR_TIMER },
	{ "run_timer_softirq", FOR_TIMER },
	{ "blk_", FOR_DISK },
	{ "bio_endio", FOR_DISK },
	{ "nvme_", FOR_DISK },
	{ "scsi_", FOR_DISK },
	{ "virtblk_", FOR_DISK },
	{ "net_rx_action", FOR_NETWORK },
	{ "net_tx_action", FOR_NETWORK },
	{ "sock_def_", FOR_NETWORK },
};

static unsigned int causes_of_kernel_function(const char *name)
{
	for (size_t i = 0; i < PFR_COUNT(kernel_functions); i++) {
		const char *function = kernel_functions[i].function;

		if (strncmp(name, function, strlen(function)) == 0)
			return kernel_functions[i].cause;
	}
	return 0;
}

/* Returns the causes, or a negative errno. */
static int read_causes(struct perfring_system *system, const struct perfring_stack *stack,
		       struct perfring_error *error)
{
	const struct perfring_symbol *symbol;
	unsigned int causes = 0;
	uint32_t at = 0;
	int ret;

	for (; at < stack->depth; at++) {
		if (perfring_frame_mode(stack->frames[at]) != PERFRING_MODE_KERNEL)
			break;
		ret = perfring_system_symbol(system, stack->frames[at], &symbol, error);
		if (ret < 0)
			return ret;
		if (!symbol->mangled)
			continue;

		const unsigned int found = causes_of_kernel_function(symbol->mangled);

		causes |= HAS_KERNEL_NAMES |
			  (causes & PURPOSES ? found & ~(unsigned int)PURPOSES : found);
	}
	if (causes & HAS_KERNEL_NAMES || at == stack->depth)
		return (int)causes;

	/* For a user who may not see the kernel's names, libc's still show an exit. */
	ret = perfring_system_symbol(system, stack->frames[at], &symbol, error);
	if (ret < 0)
		return ret;
	if (strcmp(symbol->name, "_exit") == 0 || strcmp(symbol->name, "_Exit") == 0)
		return KILLS_THREADS;
	return 0;
}

static int causes_of(struct pfr_wakers *wakers, const struct perfring_stack *stack,
		     struct perfring_error *error)
{
	const uint64_t key = (uint64_t)stack->id + 1;
	int *known = pfr_table_find(&wakers->causes, key);

	if (known)
		return *known;

	const int causes = read_causes(wakers->system, stack, error);

	if (causes < 0)
		return causes;
	known = pfr_table_insert(&wakers->causes, key, sizeof(*known));
	if (!known)
		return PFR_NO_MEMORY(error);
	*known = causes;
	return causes;
}

static int kernel_stack(struct perfring_system *system, const struct perfring_record *sample,
			const struct perfring_stack **stack, struct perfring_error *error)
{
	static const struct perfring_attr only_callchain = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	const struct perfring_callchain *chain = &sample->sample.callchain;
	struct perfring_record trimmed = *sample;
	size_t count = 0;

	while (count < chain->count && (chain->entries[count] < PERF_CONTEXT_MAX ||
					chain->entries[count] == PERF_CONTEXT_KERNEL))
		count++;
	trimmed.sample.callchain.count = count;
	trimmed.attr = &only_callchain;
	return perfring_system_stack(system, &trimmed, stack, error);
}

/*
 * A packet over loopback or a veth is delivered by a softirq, which the sender runs before its
 * system call returns.
 */
static bool is_sending(int causes)
{
	const int wanted = DELIVERS_PACKET | RUN_BY_TASK;

	return (causes & (wanted | RUN_BY_INTERRUPT)) == wanted;
}

static enum perfring_interrupt purpose_of(int causes)
{
	if (causes & FOR_TIMER)
		return PERFRING_INTERRUPT_TIMER;
	if (causes & FOR_DISK)
		return PERFRING_INTERRUPT_DISK;
	return causes & FOR_NETWORK ? PERFRING_INTERRUPT_NETWORK : PERFRING_INTERRUPT_OTHER;
}

/* Makes an interrupt the waker. Returns the causes of its stack, or a negative errno. */
static int blame_interrupt(struct pfr_wakers *wakers, const struct perfring_record *sample,
			   struct perfring_waker *waker, struct perfring_error *error)
{
	const int ret = kernel_stack(wakers->system, sample, &waker->stack, error);

	if (ret < 0)
		return ret;

	const int causes = causes_of(wakers, waker->stack, error);

	waker->kind = PERFRING_WAKER_INTERRUPT;
	waker->interrupt = purpose_of(causes);
	return causes;
}

/* Makes the sample's thread the waker. */
static int blame_thread(struct pfr_wakers *wakers, const struct perfring_record *sample,
			bool is_target, pid_t sleeper_pid, struct pfr_wakeup *wakeup,
			struct perfring_error *error)
{
	struct perfring_waker *waker = &wakeup->waker;
	int ret;

	waker->kind = PERFRING_WAKER_THREAD;
	waker->interrupt = PERFRING_INTERRUPT_OTHER;
	waker->pid = PFR_MAX(sample->pid, 0);
	waker->tid = PFR_MAX(sample->tid, 0);
	if (is_target)
		ret = perfring_system_stack(wakers->system, sample, &waker->stack, error);
	else
		ret = kernel_stack(wakers->system, sample, &waker->stack, error);
	if (ret < 0 || waker->pid != sleeper_pid)
		return ret;

	ret = causes_of(wakers, waker->stack, error);
	if (ret < 0)
		return ret;
	wakeup->is_exit = ret & KILLS_THREADS;
	return 0;
}

int pfr_wakers_explain(struct pfr_wakers *wakers, const struct perfring_record *sample,
		       const struct perfring_hit *hit, bool writer_is_target, pid_t sleeper_pid,
		       struct pfr_wakeup *wakeup, struct perfring_error *error)
{
	/* The idle task wakes others only on behalf of an interrupt. */
	const bool is_idle = hit->current_tid == 0;

	*wakeup = (struct pfr_wakeup){ 0 };
	if (hit->context != PERFRING_CONTEXT_TASK || is_idle) {
		const int causes = blame_interrupt(wakers, sample, &wakeup->waker, error);

		if (causes < 0)
			return causes;
		if (hit->context != PERFRING_CONTEXT_SOFTIRQ || is_idle || !is_sending(causes))
			return 0;
	}
	return blame_thread(wakers, sample, writer_is_target, sleeper_pid, wakeup, error);
}

int pfr_wakers_explain_payload(struct pfr_wakers *wakers, const struct perfring_record *sample,
			       const struct pfr_payload *payload, struct pfr_wakeup *wakeup,
			       struct perfring_error *error)
{
	const bool is_on_irq_stack = payload->flags & PFR_PAYLOAD_ON_IRQ_STACK;

	*wakeup = (struct pfr_wakeup){ 0 };
	if (is_on_irq_stack || payload->flags & PFR_PAYLOAD_OUTSIDE_SYSCALL) {
		const int causes = blame_interrupt(wakers, sample, &wakeup->waker, error);

		if (causes < 0)
			return causes;
		if (is_on_irq_stack ? !is_sending(causes) : causes & RUN_BY_INTERRUPT)
			return 0;
		/* Without names, an interrupt of user code looks like the thread's own page fault.
		 */
		if (!(causes & HAS_KERNEL_NAMES)) {
			wakeup->waker = (struct perfring_waker){ PERFRING_WAKER_UNOBSERVED };
			return 0;
		}
	}
	memcpy(wakeup->name, payload->name, sizeof(payload->name));
	return blame_thread(wakers, sample, payload->flags & PFR_PAYLOAD_FROM_TARGET,
			    payload->other_pid, wakeup, error);
}

void pfr_wakers_free(struct pfr_wakers *wakers)
{
	pfr_table_free(&wakers->causes);
}
