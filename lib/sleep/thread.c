// SPDX-License-Identifier: MIT
/* One thread's life as a row of phases. Each moment goes into exactly one of its totals. */
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "sleep/join.h"

/* Enough to place a site that has one sleep in a hundred, and few enough to follow a change. */
#define SPECIMENS_A_THREAD 4096U
#define SPECIMENS_IN_ALL 65536U
/* A busy thread's last sleeps before stacks go off are all that a short busy phase may leave. */
#define BUSY_SLEEPS 16U
#define EARLY_SPECIMENS 16U
/* A waker can get in between a thread's decision to sleep and its switch. */
#define EARLY_WAKING (20 * PFR_MICROSECOND)

static void want_a_look(struct perfring_sleeps *sleeps, struct pfr_thread *thread)
{
	if (sleeps->has_tracer && !thread->is_wanted && pfr_thread_needs_a_look(thread))
		thread->is_wanted = PFR_VECTOR_PUSH(&sleeps->wanted, thread->totals.tid);
}

void pfr_thread_free(struct pfr_thread *thread)
{
	if (!thread)
		return;
	pfr_estimator_free(thread->estimators[0]);
	pfr_estimator_free(thread->estimators[1]);
	free(thread);
}

struct pfr_thread *pfr_thread_start(struct perfring_sleeps *sleeps, int32_t pid, int32_t tid,
				    enum pfr_phase phase)
{
	struct pfr_thread *thread = malloc(sizeof(*thread));
	struct pfr_thread **slot =
		thread ? pfr_table_insert(&sleeps->threads, (uint32_t)tid, sizeof(*slot)) : NULL;

	if (!slot) {
		free(thread);
		return NULL;
	}
	pfr_thread_free(*slot);
	*slot = thread;
	*thread = (struct pfr_thread){
		.totals = { .pid = pid, .tid = tid },
		.phase = phase,
		.began = sleeps->window.end,
		.since = sleeps->window.end,
		.began_unseen = phase == PFR_PHASE_UNSEEN,
	};
	want_a_look(sleeps, thread);
	return thread;
}

static struct perfring_sleep blank_sleep(const struct perfring_sleeps *sleeps,
					 const struct pfr_thread *thread, bool preempted)
{
	return (struct perfring_sleep){
		.pid = thread->totals.pid,
		.tid = thread->totals.tid,
		.name = perfring_system_thread_name(sleeps->system, thread->totals.tid),
		.state = preempted ? PERFRING_STATE_RUNNABLE : PERFRING_STATE_UNKNOWN,
		.basis = PERFRING_BASIS_UNATTRIBUTED,
	};
}

static int settle(struct perfring_sleeps *sleeps, struct pfr_thread *thread, bool last)
{
	int ret = 0;

	for (size_t kind = 0; ret >= 0 && kind < PFR_COUNT(thread->estimators); kind++)
		if (thread->estimators[kind])
			ret = pfr_estimator_settle(thread->estimators[kind],
						   blank_sleep(sleeps, thread, kind), last,
						   &sleeps->options);
	return ret;
}

static int by_tid(const void *left, const void *right)
{
	const int32_t first = (*(struct pfr_thread *const *)left)->totals.tid;
	const int32_t second = (*(struct pfr_thread *const *)right)->totals.tid;

	return (first > second) - (first < second);
}

int pfr_threads_visit(struct perfring_sleeps *sleeps, pfr_thread_fn *visit,
		      struct perfring_error *error)
{
	struct pfr_thread **sorted = calloc(sleeps->threads.count + 1, sizeof(*sorted));
	size_t count = 0;
	int ret = 0;

	if (!sorted)
		return PFR_NO_MEMORY(error);
	PFR_TABLE_FOR_EACH(struct pfr_thread *const, thread, &sleeps->threads)
		if ((*thread)->phase != PFR_PHASE_DEAD)
			sorted[count++] = *thread;
	qsort(sorted, count, sizeof(*sorted), by_tid);
	for (size_t i = 0; ret >= 0 && i < count; i++)
		ret = visit(sleeps, sorted[i], error);
	free(sorted);
	return ret;
}

static int settle_early(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
			struct perfring_error *error)
{
	(void)error;
	return settle(sleeps, thread, false);
}

/* Sleeps that the filters leave out take part too, so that a filter changes no estimate. */
static int estimate(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
		    const struct perfring_sleep *sleep, bool is_wanted,
		    struct perfring_error *error)
{
	struct pfr_estimator **estimator =
		&thread->estimators[sleep->state == PERFRING_STATE_RUNNABLE];

	if (!*estimator && !(*estimator = calloc(1, sizeof(**estimator))))
		return PFR_NO_MEMORY(error);
	if (sleep->basis == PERFRING_BASIS_SKIPPED) {
		pfr_estimator_skip(*estimator, sleep->duration, is_wanted);
		return 0;
	}
	if (!pfr_estimator_observe(*estimator, sleep, thread->clues.from_outside,
				   sleeps->stacks_are_off || sleeps->stacks_on_at > thread->began))
		return PFR_NO_MEMORY(error);
	if (!sleeps->stacks_were_off) {
		pfr_estimator_keep_latest(*estimator, EARLY_SPECIMENS);
		return 0;
	}
	if (++sleeps->specimens == SPECIMENS_IN_ALL) {
		sleeps->specimens = 0;
		return pfr_threads_visit(sleeps, settle_early, error);
	}
	return (*estimator)->specimens.count < SPECIMENS_A_THREAD ? 0
								  : settle(sleeps, thread, false);
}

int pfr_thread_give_sleep(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
			  uint64_t duration, bool goes_on, struct perfring_error *error)
{
	const struct perfring_sleeps_options *options = &sleeps->options;
	struct pfr_clues *clues = &thread->clues;
	const uint64_t now = sleeps->window.end;
	const uint64_t inside =
		PFR_MIN(duration, now - PFR_MAX(clues->given_until, sleeps->started_at));
	const bool is_wanted = duration >= options->shortest_ns &&
			       (!options->longest_ns || duration <= options->longest_ns);

	/* Until a sleep is sure to pass the filters, its time is held over to the next window. */
	if (inside == 0 ||
	    (goes_on && !sleeps->is_finishing && (!is_wanted || options->longest_ns)))
		return 0;
	clues->given_until = now;

	struct perfring_sleep sleep =
		blank_sleep(sleeps, thread, thread->phase == PFR_PHASE_PREEMPTED);

	sleep.start = now - inside;
	sleep.count = 1;
	sleep.duration = sleep.longest = inside;
	sleep.clipped = goes_on || inside < duration || thread->began_unseen;
	sleep.stack = clues->stack;
	if (sleep.state != PERFRING_STATE_RUNNABLE) {
		/* A signal that is pending can make the tracepoint call a sleeper runnable. */
		sleep.state = clues->state == PERFRING_STATE_RUNNABLE ? PERFRING_STATE_UNKNOWN
								      : clues->state;
		sleep.waker = clues->waker;
	}
	if (sleep.waker.kind == PERFRING_WAKER_THREAD)
		sleep.waker.name = perfring_system_thread_name(sleeps->system, sleep.waker.tid);
	if (sleep.waker.kind != PERFRING_WAKER_UNOBSERVED)
		sleep.waker.cpu_wait = PFR_MIN(now - clues->woken_at, inside);
	if (sleep.stack || clues->skipped)
		sleep.basis = sleep.stack ? PERFRING_BASIS_MEASURED : PERFRING_BASIS_SKIPPED;

	const int ret =
		is_wanted && options->on_sleep ? options->on_sleep(&sleep, options->context) : 0;

	if (ret < 0 || sleep.basis == PERFRING_BASIS_UNATTRIBUTED ||
	    (!sleeps->stacks_were_off && thread->totals.sleeps < BUSY_SLEEPS))
		return ret;
	return estimate(sleeps, thread, &sleep, is_wanted, error);
}

/* Puts the time since the last call into the total of the thread's phase. */
static int account(struct perfring_sleeps *sleeps, struct pfr_thread *thread, bool goes_on,
		   struct perfring_error *error)
{
	struct perfring_thread *totals = &thread->totals;
	const uint64_t now = sleeps->window.end, spent = now - thread->since;

	thread->since = now;
	switch (thread->phase) {
	case PFR_PHASE_RUNNING:
		totals->running += spent;
		return 0;
	case PFR_PHASE_NEW:
		totals->waiting += spent;
		return 0;
	case PFR_PHASE_PREEMPTED:
		totals->waiting += spent;
		totals->preemptions++;
		if (!sleeps->options.preemptions)
			return 0;
		break;
	default:
		totals->asleep += spent;
		totals->sleeps += spent > 0;
		/* By that method a sleep is given when it is reported, unless it is cut off. */
		if (sleeps->window.by_schedstat && (thread->clues.accounted || !goes_on)) {
			sleeps->window.missed += !thread->clues.accounted && !thread->began_unseen;
			return 0;
		}
	}
	return pfr_thread_give_sleep(sleeps, thread, now - thread->began, goes_on, error);
}

static void leave_cpu(struct perfring_sleeps *sleeps, struct pfr_thread *thread, bool preempted)
{
	struct pfr_clues *clues = &thread->clues;

	thread->phase = preempted ? PFR_PHASE_PREEMPTED : PFR_PHASE_ASLEEP;
	if (clues->woken_at + EARLY_WAKING <
	    (clues->stack ? clues->sampled_at : sleeps->window.end))
		clues->waker = (struct perfring_waker){ PERFRING_WAKER_UNOBSERVED };
	clues->skipped = !clues->stack && sleeps->stacks_are_off;
	sleeps->window.switches++;
	sleeps->window.skipped += clues->skipped;
	want_a_look(sleeps, thread);
}

int pfr_thread_switch(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
		      const struct perfring_switch *change, struct perfring_error *error)
{
	const uint64_t now = sleeps->window.end;
	int ret = 0;

	if (thread->phase == PFR_PHASE_UNSEEN && change->out)
		thread->phase = PFR_PHASE_RUNNING;
	if (change->out == (thread->phase == PFR_PHASE_RUNNING)) {
		ret = account(sleeps, thread, false, error);
	} else if (thread->began_unseen) {
		/* Seen from outside, running and waiting for a CPU look the same. */
		*(change->out ? &thread->totals.running : &thread->totals.waiting) +=
			now - thread->since;
	} else {
		/* The switch between this one and the last was lost. */
		thread->totals.unknown += now - thread->since;
	}
	if (!change->out ||
	    (thread->phase != PFR_PHASE_RUNNING && thread->clues.sampled_at <= thread->began))
		thread->clues = (struct pfr_clues){ 0 };
	thread->began = thread->since = now;
	thread->began_unseen = false;
	thread->phase = PFR_PHASE_RUNNING;
	if (change->out)
		leave_cpu(sleeps, thread, change->preempted);
	return ret;
}

static int close_thread(struct perfring_sleeps *sleeps, struct pfr_thread *thread, bool goes_on,
			struct perfring_error *error)
{
	struct perfring_thread *totals = &thread->totals;
	int ret = account(sleeps, thread, goes_on, error);

	if (ret >= 0)
		ret = settle(sleeps, thread, true);
	totals->name = perfring_system_thread_name(sleeps->system, totals->tid);
	if (ret >= 0 && sleeps->options.on_thread)
		ret = sleeps->options.on_thread(totals, sleeps->options.context);
	*totals = (struct perfring_thread){ .pid = totals->pid, .tid = totals->tid };
	return ret;
}

int pfr_thread_close(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
		     struct perfring_error *error)
{
	return close_thread(sleeps, thread, true, error);
}

static void forget_if_dead(struct perfring_sleeps *sleeps, int32_t tid)
{
	struct pfr_thread *thread = pfr_thread_find(sleeps, tid);

	if (!thread || thread->phase != PFR_PHASE_DEAD)
		return;
	pfr_thread_free(thread);
	pfr_table_remove(&sleeps->threads, (uint32_t)tid);
}

int pfr_thread_exit(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
		    struct perfring_error *error)
{
	const int ret = close_thread(sleeps, thread, false, error);
	int32_t *grave = &sleeps->dead[sleeps->next_dead++ % PFR_DEAD_THREADS];

	forget_if_dead(sleeps, *grave);
	*grave = thread->totals.tid;
	thread->phase = PFR_PHASE_DEAD;
	pfr_table_remove(&sleeps->local_tids, (uint32_t)thread->root_tid);
	for (size_t kind = 0; kind < PFR_COUNT(thread->estimators); kind++) {
		pfr_estimator_free(thread->estimators[kind]);
		thread->estimators[kind] = NULL;
	}
	return ret;
}

int pfr_thread_take_id(struct perfring_sleeps *sleeps, struct pfr_thread *thread, int32_t tid,
		       struct perfring_error *error)
{
	const int32_t pid = thread->totals.pid;
	const int ret = pfr_thread_exit(sleeps, thread, error);

	if (ret >= 0 && !pfr_thread_start(sleeps, pid, tid, PFR_PHASE_RUNNING))
		return PFR_NO_MEMORY(error);
	return ret;
}
