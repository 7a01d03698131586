// SPDX-License-Identifier: MIT
/* The join as an object: its clock, its windows, and which threads there are. */
#include "sleep/join.h"

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "sleep/live.h"

/* After a longer silence, which a live trace never has, the empty windows are given as one. */
#define MOST_EMPTY_WINDOWS 1000U

int perfring_sleeps_new(struct perfring_sleeps **sleeps, struct perfring_system *system,
			const struct perfring_sleeps_options *given, struct perfring_error *error)
{
	struct perfring_sleeps_options options;
	const int ret = PFR_OPTIONS_LOAD(&options, given, error);

	*sleeps = NULL;
	if (ret < 0)
		return ret;
	if (options.interval_ns && options.interval_ns < PFR_MILLISECOND)
		return PFR_FAIL(error, EINVAL, "an interval must be at least 1 ms");
	if (options.longest_ns && options.longest_ns < options.shortest_ns)
		return PFR_FAIL(error, EINVAL,
				"the longest sleep to keep is shorter than the shortest");
	*sleeps = calloc(1, sizeof(**sleeps));
	if (!*sleeps)
		return PFR_NO_MEMORY(error);
	(*sleeps)->system = system;
	(*sleeps)->options = options;
	return 0;
}

void perfring_sleeps_free(struct perfring_sleeps *sleeps)
{
	if (!sleeps)
		return;
	PFR_TABLE_FOR_EACH(struct pfr_thread *const, thread, &sleeps->threads)
		pfr_thread_free(*thread);
	pfr_table_free(&sleeps->threads);
	pfr_table_free(&sleeps->local_tids);
	free(sleeps->parts.items);
	free(sleeps->wanted.items);
	free(sleeps);
}

const struct perfring_window *perfring_sleeps_window(const struct perfring_sleeps *sleeps)
{
	return &sleeps->window;
}

static int end_window(struct perfring_sleeps *sleeps, struct perfring_error *error)
{
	struct perfring_window *window = &sleeps->window;
	int ret = pfr_threads_visit(sleeps, pfr_thread_close, error);

	if (ret >= 0 && sleeps->options.on_window)
		ret = sleeps->options.on_window(window, sleeps->options.context);
	*window = (struct perfring_window){ window->end, window->end, window->evidence,
					    window->by_schedstat };
	return PFR_MIN(ret, 0);
}

int perfring_sleeps_finish(struct perfring_sleeps *sleeps, struct perfring_error *error)
{
	sleeps->is_finishing = true;
	return end_window(sleeps, error);
}

/* Threads that a tool described with no time have been there from the start. */
static void start_clock(struct perfring_sleeps *sleeps, uint64_t time)
{
	sleeps->started_at = time;
	sleeps->window.start = sleeps->window.end = time;
	PFR_TABLE_FOR_EACH(struct pfr_thread *const, thread, &sleeps->threads)
		(*thread)->began = (*thread)->since = time;
}

/* The clock never goes back: a late record counts as of now, so no duration is negative. */
static int advance_clock(struct perfring_sleeps *sleeps, uint64_t time,
			 struct perfring_error *error)
{
	struct perfring_window *window = &sleeps->window;
	const uint64_t interval = sleeps->options.interval_ns;

	if (time <= window->end || time > INT64_MAX)
		return 0;
	if (!sleeps->started_at)
		start_clock(sleeps, time);
	while (interval && time - window->start > interval) {
		const uint64_t due = (time - window->start - 1) / interval;

		window->end = window->start + interval * (due > MOST_EMPTY_WINDOWS ? due : 1);

		const int ret = end_window(sleeps, error);

		if (ret < 0)
			return ret;
	}
	window->end = time;
	return 0;
}

/* Gives the living thread `tid`, made in `phase` if there is none. The idle task is no thread. */
static int meet(struct perfring_sleeps *sleeps, int32_t pid, int32_t tid, enum pfr_phase phase,
		struct pfr_thread **thread, struct perfring_error *error)
{
	*thread = pfr_thread_find(sleeps, tid);
	if (*thread || tid <= 0)
		return 0;
	*thread = pfr_thread_start(sleeps, pid, tid, phase);
	return *thread ? 0 : PFR_NO_MEMORY(error);
}

static bool is_living(const struct pfr_thread *thread)
{
	return thread && thread->phase != PFR_PHASE_DEAD;
}

static int take_switch(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		       struct perfring_error *error)
{
	struct pfr_thread *thread;
	const int ret = meet(sleeps, record->pid, record->tid, PFR_PHASE_UNSEEN, &thread, error);

	return is_living(thread) ? pfr_thread_switch(sleeps, thread, &record->context_switch, error)
				 : ret;
}

static int take_fork(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		     struct perfring_error *error)
{
	const bool is_description = record->misc & PERF_RECORD_MISC_FORK_EXEC || record->time == 0;
	struct pfr_thread *old = pfr_thread_find(sleeps, record->task.tid);

	if (record->task.tid <= 0 || (is_living(old) && is_description))
		return 0;
	/* One that was born during an attach has been described as well. */
	if (is_living(old) && !old->began_unseen) {
		const int ret = pfr_thread_close(sleeps, old, error);

		if (ret < 0)
			return ret;
	}
	if (!pfr_thread_start(sleeps, record->task.pid, record->task.tid,
			      is_description ? PFR_PHASE_UNSEEN : PFR_PHASE_NEW))
		return PFR_NO_MEMORY(error);
	return 0;
}

/* A thread that is not its process's first takes over that one's id when it execs. */
static int take_exec(struct perfring_sleeps *sleeps, const struct perfring_comm *comm,
		     struct perfring_error *error)
{
	struct pfr_thread *thread = pfr_thread_find(sleeps, comm->tid);
	const bool changed_id = thread && !is_living(thread);

	if (changed_id)
		PFR_TABLE_FOR_EACH(struct pfr_thread *const, other, &sleeps->threads)
			if ((*other)->totals.pid == comm->pid && is_living(*other))
				return pfr_thread_take_id(sleeps, *other, comm->tid, error);
	if (thread && thread->phase == PFR_PHASE_UNSEEN)
		thread->phase = PFR_PHASE_RUNNING;
	return meet(sleeps, comm->pid, comm->tid, PFR_PHASE_RUNNING, &thread, error);
}

static int take(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		struct perfring_error *error)
{
	struct pfr_thread *thread;

	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return take_switch(sleeps, record, error);
	case PERF_RECORD_SAMPLE:
		return pfr_evidence_take(sleeps, record, error);
	case PERF_RECORD_FORK:
		return take_fork(sleeps, record, error);
	case PERF_RECORD_COMM:
		return record->misc & PERF_RECORD_MISC_COMM_EXEC
			       ? take_exec(sleeps, &record->comm, error)
			       : 0;
	case PERF_RECORD_EXIT:
		thread = pfr_thread_find(sleeps, record->task.tid);
		if (thread && thread->phase == PFR_PHASE_UNSEEN)
			thread->phase = PFR_PHASE_RUNNING;
		return is_living(thread) ? pfr_thread_exit(sleeps, thread, error) : 0;
	case PERF_RECORD_LOST:
		sleeps->window.lost += record->lost.lost;
		return 0;
	default:
		return 0;
	}
}

int perfring_sleeps_update(struct perfring_sleeps *sleeps, const struct perfring_stream *stream,
			   const struct perfring_record *record, struct perfring_error *error)
{
	int ret = 0;

	/* In a pipe, formats arrive after their events, but before the first record with a time. */
	if (PFR_UNLIKELY(record->event >= sleeps->parts.count ||
			 (!sleeps->started_at && record->time)))
		ret = pfr_roles_learn(sleeps, stream, error);
	if (ret < 0 || record->event >= sleeps->parts.count)
		return ret;
	ret = advance_clock(sleeps, record->time, error);
	if (ret >= 0)
		ret = take(sleeps, record, error);
	/* Last, so that a thread that exits still has its name. */
	return ret < 0 ? ret : perfring_system_update(sleeps->system, record, error);
}

struct perfring_system *pfr_sleeps_system(const struct perfring_sleeps *sleeps)
{
	return sleeps->system;
}

bool pfr_sleeps_gives_preemptions(const struct perfring_sleeps *sleeps)
{
	return sleeps->options.preemptions;
}

void pfr_sleeps_list_sleepers(struct perfring_sleeps *sleeps, bool is_on)
{
	sleeps->has_tracer = is_on;
}

bool pfr_sleeps_has_sleepers(const struct perfring_sleeps *sleeps)
{
	return sleeps->wanted.count > 0;
}

int pfr_sleeps_visit_sleepers(struct perfring_sleeps *sleeps, pfr_sleeper_fn *visit, void *context,
			      struct perfring_error *error)
{
	size_t kept = 0;
	int ret = 0;

	PFR_FOR_EACH(tid, &sleeps->wanted) {
		struct pfr_thread *thread = pfr_thread_find(sleeps, *tid);

		if (!thread)
			continue;
		if (ret >= 0 && pfr_thread_needs_a_look(thread)) {
			const struct pfr_sleeper sleeper = { thread->totals.pid, *tid,
							     thread->began, thread->clues.stack };

			ret = visit(&sleeper, context, error);
			thread->clues.looked_at = ret != 0;
		}
		thread->is_wanted = pfr_thread_needs_a_look(thread);
		if (thread->is_wanted)
			sleeps->wanted.items[kept++] = *tid;
	}
	sleeps->wanted.count = kept;
	return PFR_MIN(ret, 0);
}

uint64_t pfr_sleeps_last_cut(const struct perfring_sleeps *sleeps)
{
	return sleeps->last_cut_at;
}

bool pfr_sleeps_saw_untraced_waker(const struct perfring_sleeps *sleeps)
{
	return sleeps->woke_from_outside;
}
