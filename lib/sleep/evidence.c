// SPDX-License-Identifier: MIT
/* What samples add to a sleep: its stack, its state, its waker, or by one method its duration. */
#include "base/error.h"
#include "sleep/join.h"
#include "sleep/notes.h"

/* A sample has the current task's id in both namespaces, which is the only way to pair them. */
static int pair_ids(struct perfring_sleeps *sleeps, int32_t tid, int32_t root_tid,
		    struct perfring_error *error)
{
	if (root_tid < 0 || tid < 0 || (tid == root_tid && !sleeps->in_namespace))
		return 0;
	sleeps->in_namespace = true;

	struct pfr_thread *thread = pfr_thread_find_living(sleeps, tid);

	if (!thread || thread->root_tid == root_tid)
		return 0;

	int32_t *local = pfr_table_insert(&sleeps->local_tids, (uint32_t)root_tid, sizeof(*local));

	if (!local)
		return PFR_NO_MEMORY(error);
	*local = tid;
	thread->root_tid = root_tid;
	return 0;
}

static struct pfr_thread *find_by_root_tid(const struct perfring_sleeps *sleeps, int32_t root_tid)
{
	const int32_t *local = sleeps->in_namespace
				       ? pfr_table_find(&sleeps->local_tids, (uint32_t)root_tid)
				       : &root_tid;

	return local ? pfr_thread_find_living(sleeps, *local) : NULL;
}

static int take_switch(struct perfring_sleeps *sleeps, const struct pfr_part *part,
		       const struct perfring_record *record, struct perfring_bytes raw,
		       struct perfring_error *error)
{
	struct pfr_thread *thread = pfr_thread_find_living(sleeps, record->tid);
	int64_t state;

	/* One that waited for its user frames comes when its sleep has been given. */
	if (!thread || record->flags & PERFRING_RECORD_STITCHED)
		return 0;

	struct pfr_clues *clues = &thread->clues;

	if (part->tracepoint && perfring_field_number(part->field, raw, &state))
		clues->state = perfring_tracepoint_state(part->tracepoint, state, NULL);
	if (clues->state == PERFRING_STATE_RUNNABLE && !sleeps->options.preemptions)
		return 0;

	const int ret = perfring_system_stack(sleeps->system, record, &clues->stack, error);

	if (ret < 0)
		return ret;
	if (clues->stack->stop == PERFRING_STOP_MEMORY)
		sleeps->last_cut_at = sleeps->window.end;
	clues->sampled_at = sleeps->window.end;
	clues->accounted = false;
	return 0;
}

static int kernel_stack(struct perfring_sleeps *sleeps, const struct perfring_record *record,
			const struct perfring_stack **stack, struct perfring_error *error)
{
	static const struct perfring_attr chain_only = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	struct perfring_record trimmed = *record;
	struct perfring_callchain *chain = &trimmed.sample.callchain;

	for (chain->count = 0; chain->count < record->sample.callchain.count; chain->count++)
		if (chain->entries[chain->count] >= PERF_CONTEXT_MAX &&
		    chain->entries[chain->count] != PERF_CONTEXT_KERNEL)
			break;
	trimmed.attr = &chain_only;
	return perfring_system_stack(sleeps->system, &trimmed, stack, error);
}

static int take_waking(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		       const struct perfring_hit *hit, struct perfring_error *error)
{
	struct pfr_thread *sleeper = find_by_root_tid(sleeps, hit->target_tid);
	struct perfring_waker waker = { PERFRING_WAKER_INTERRUPT };

	if (!sleeper)
		return 0;
	/* The idle task wakes others only on behalf of an interrupt. */
	if (hit->context == PERFRING_CONTEXT_TASK && hit->current_tid != 0)
		waker = (struct perfring_waker){ PERFRING_WAKER_THREAD, PFR_MAX(record->pid, 0),
						 PFR_MAX(record->tid, 0) };

	const bool is_target =
		waker.kind == PERFRING_WAKER_THREAD && pfr_thread_find(sleeps, waker.tid);
	const int ret = is_target
				? perfring_system_stack(sleeps->system, record, &waker.stack, error)
				: kernel_stack(sleeps, record, &waker.stack, error);
	const struct perfring_waker *known = &sleeper->clues.waker;

	if (ret < 0)
		return ret;
	/* Several events can report one wake-up, and not all of them have the user frames. */
	if (sleeper->clues.woken_at > sleeper->began && sleeper->phase != PFR_PHASE_RUNNING &&
	    known->stack && known->tid == waker.tid && known->stack->depth >= waker.stack->depth)
		return 0;
	sleeps->woke_from_outside = waker.kind == PERFRING_WAKER_THREAD && !is_target;
	sleeper->clues.waker = waker;
	sleeper->clues.woken_at = sleeps->window.end;
	return 0;
}

static int take_stat(struct perfring_sleeps *sleeps, const struct pfr_part *part,
		     struct perfring_bytes raw, const struct perfring_hit *hit,
		     struct perfring_error *error)
{
	struct pfr_thread *thread = find_by_root_tid(sleeps, hit->target_tid);
	int64_t delay;

	if (!thread || thread->clues.accounted || !sleeps->window.by_schedstat ||
	    !perfring_field_number(part->field, raw, &delay) || delay < 0)
		return 0;
	if (thread->clues.state == PERFRING_STATE_UNKNOWN)
		thread->clues.state = part->role == PFR_ROLE_STAT_SLEEP
					      ? PERFRING_STATE_INTERRUPTIBLE
					      : PERFRING_STATE_UNINTERRUPTIBLE;
	thread->clues.accounted = true;
	return pfr_thread_give_sleep(sleeps, thread, (uint64_t)delay, false, error);
}

static enum perfring_state noted_state(uint64_t note)
{
	switch (note) {
	case PFR_NOTE_INTERRUPTIBLE:
		return PERFRING_STATE_INTERRUPTIBLE;
	case PFR_NOTE_UNINTERRUPTIBLE:
		return PERFRING_STATE_UNINTERRUPTIBLE;
	case PFR_NOTE_STOPPED:
		return PERFRING_STATE_STOPPED;
	case PFR_NOTE_IDLE:
		return PERFRING_STATE_IDLE;
	default:
		return PERFRING_STATE_UNKNOWN;
	}
}

/* It counts only if the thread was in one and the same sleep for the whole of the look. */
static int take_look(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		     const struct perfring_detail *detail, struct perfring_error *error)
{
	struct pfr_thread *thread = pfr_thread_find_living(sleeps, record->tid);

	if (thread && thread->phase == PFR_PHASE_UNSEEN)
		thread->phase =
			detail->addr == PFR_NOTE_RUNNING ? PFR_PHASE_RUNNING : PFR_PHASE_ASLEEP;
	if (!thread || thread->phase != PFR_PHASE_ASLEEP || detail->addr == PFR_NOTE_RUNNING ||
	    (!thread->began_unseen && thread->began + detail->weight > record->time))
		return 0;

	struct pfr_clues *clues = &thread->clues;

	if (clues->state == PERFRING_STATE_UNKNOWN)
		clues->state = noted_state(detail->addr);
	if (record->sample.callchain.count == 0)
		return 0;
	clues->from_outside = !clues->stack;
	return perfring_system_stack(sleeps->system, record, &clues->stack, error);
}

static int take_note(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		     const struct perfring_detail *detail, struct perfring_error *error)
{
	if (detail->addr == PFR_NOTE_STACKS_OFF || detail->addr == PFR_NOTE_STACKS_ON)
		sleeps->stacks_are_off = detail->addr == PFR_NOTE_STACKS_OFF;
	if (detail->addr == PFR_NOTE_STACKS_ON)
		sleeps->stacks_on_at = sleeps->window.end;
	sleeps->stacks_were_off |= sleeps->stacks_are_off;
	if (detail->addr == PFR_NOTE_POLLING)
		sleeps->window.evidence = PERFRING_EVIDENCE_POLLS;
	return detail->addr >= PFR_NOTE_RUNNING ? take_look(sleeps, record, detail, error) : 0;
}

int pfr_evidence_take(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		      struct perfring_error *error)
{
	const struct pfr_part *part = &sleeps->parts.items[record->event];
	struct perfring_hit hit = { PERFRING_CONTEXT_TASK, -1, -1 };
	struct perfring_detail detail;

	sleeps->woke_from_outside = false;
	if (part->role == PFR_ROLE_NONE)
		return 0;
	perfring_record_detail(record, &detail);
	if (part->tracepoint)
		hit = perfring_tracepoint_hit(part->tracepoint, detail.raw);

	const int ret = pair_ids(sleeps, record->tid, hit.current_tid, error);

	if (ret < 0)
		return ret;
	switch (part->role) {
	case PFR_ROLE_SWITCH:
		return take_switch(sleeps, part, record, detail.raw, error);
	case PFR_ROLE_WAKING:
		return take_waking(sleeps, record, &hit, error);
	case PFR_ROLE_NOTE:
		return take_note(sleeps, record, &detail, error);
	default:
		return take_stat(sleeps, part, detail.raw, &hit, error);
	}
}
