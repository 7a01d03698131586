// SPDX-License-Identifier: MIT
/* The join: it keeps the clock, ends windows, and takes each record to the thread it is about. */
#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "sleep/notes.h"
#include "sleep/roles.h"
#include "sleep/whole.h"

/* After a longer silence, which a live trace never has, the empty windows are given as one. */
#define MOST_EMPTY_WINDOWS 1000U

struct perfring_sleeps {
	struct pfr_thread_context context;
	struct perfring_system *system;
	struct pfr_roles roles;
	struct pfr_wakers wakers;
	struct pfr_threads *threads;
	struct pfr_whole *whole;
	struct pfr_estimator *estimator;

	uint64_t last_cut_at;
	bool saw_untraced_waker;
};

/* A sample, with what its event's role makes of it. */
struct sample {
	const struct perfring_record *record;
	const struct pfr_event_role *event;
	struct perfring_detail detail;
	struct perfring_hit hit;
};

static int check_options(const struct perfring_sleeps_options *options,
			 struct perfring_error *error)
{
	if (options->interval_ns && options->interval_ns < PFR_MILLISECOND)
		return PFR_FAIL(error, EINVAL, "an interval must be at least 1 ms");
	if (options->longest_ns && options->longest_ns < options->shortest_ns)
		return PFR_FAIL(error, EINVAL,
				"the longest sleep to keep is shorter than the shortest");
	return 0;
}

int perfring_sleeps_new(struct perfring_sleeps **sleeps, struct perfring_system *system,
			const struct perfring_sleeps_options *given, struct perfring_error *error)
{
	struct perfring_sleeps_options options;
	int ret = PFR_OPTIONS_LOAD(&options, given, error);

	*sleeps = NULL;
	if (ret < 0)
		return ret;
	ret = check_options(&options, error);
	if (ret < 0)
		return ret;

	struct perfring_sleeps *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->system = system;
	made->wakers.system = system;
	made->context.options = options;
	made->context.window.source = PERFRING_SOURCE_PERF;
	made->estimator = pfr_estimator_new();
	made->context.results = pfr_results_new(system, &made->context.options, made->estimator);
	made->threads = pfr_threads_new(&made->context);
	made->whole = pfr_whole_new(&made->context, made->threads, &made->wakers);
	if (!made->whole || !made->estimator || !made->context.results || !made->threads) {
		perfring_sleeps_free(made);
		return PFR_NO_MEMORY(error);
	}
	*sleeps = made;
	return 0;
}

void perfring_sleeps_free(struct perfring_sleeps *sleeps)
{
	if (!sleeps)
		return;
	free(sleeps->whole);
	pfr_threads_free(sleeps->threads);
	pfr_results_free(sleeps->context.results);
	pfr_estimator_free(sleeps->estimator);
	pfr_wakers_free(&sleeps->wakers);
	free(sleeps->roles.events.items);
	free(sleeps);
}

const struct perfring_window *perfring_sleeps_window(const struct perfring_sleeps *sleeps)
{
	return &sleeps->context.window;
}

static int end_window(struct perfring_sleeps *sleeps, struct perfring_error *error)
{
	const struct perfring_sleeps_options *options = &sleeps->context.options;
	struct perfring_window *window = &sleeps->context.window;
	int ret = pfr_threads_end_window(sleeps->threads, error);

	if (ret >= 0 && options->on_window)
		ret = options->on_window(window, options->context);
	window->start = window->end;
	window->missed = 0;
	window->switches = 0;
	window->skipped = 0;
	window->lost = 0;
	return PFR_MIN(ret, 0);
}

int perfring_sleeps_finish(struct perfring_sleeps *sleeps, struct perfring_error *error)
{
	sleeps->context.is_finishing = true;
	return end_window(sleeps, error);
}

static void start_clock(struct perfring_sleeps *sleeps, uint64_t time)
{
	sleeps->context.started_at = time;
	sleeps->context.window.start = time;
	sleeps->context.window.end = time;
	pfr_threads_start_clock(sleeps->threads);
}

static int end_windows_before(struct perfring_sleeps *sleeps, uint64_t time,
			      struct perfring_error *error)
{
	struct perfring_window *window = &sleeps->context.window;
	const uint64_t interval = sleeps->context.options.interval_ns;

	while (time - window->start > interval) {
		const uint64_t due = (time - window->start - 1) / interval;

		window->end = window->start + interval * (due > MOST_EMPTY_WINDOWS ? due : 1);

		const int ret = end_window(sleeps, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

/* The trace begins with the first record which shows that switches are being recorded. */
static bool can_start_clock(const struct pfr_roles *roles, const struct perfring_record *record)
{
	/* perf turns its side band on long before its tracepoints. */
	if (!roles->has_switch_records && !roles->from_tracer)
		return record->type == PERF_RECORD_SAMPLE;
	/* simpleperf dates a mapping of JIT code by when that was compiled, maybe hours before. */
	return record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2;
}

/* The clock never goes back: a late record counts as of now, so no duration is negative. */
static int advance_clock(struct perfring_sleeps *sleeps, const struct perfring_record *record,
			 struct perfring_error *error)
{
	const uint64_t time = record->time;

	if (time <= sleeps->context.window.end || time > INT64_MAX)
		return 0;
	if (PFR_UNLIKELY(!sleeps->context.started_at)) {
		if (!can_start_clock(&sleeps->roles, record))
			return 0;
		start_clock(sleeps, time);
	}
	if (sleeps->context.options.interval_ns) {
		const int ret = end_windows_before(sleeps, time, error);

		if (ret < 0)
			return ret;
	}
	sleeps->context.window.end = time;
	return 0;
}

/* The stream has shown that it can give durations. */
static void confirm_evidence(struct perfring_sleeps *sleeps)
{
	sleeps->context.window.evidence = sleeps->roles.evidence;
}

static int learn_roles(struct perfring_sleeps *sleeps, const struct perfring_stream *stream,
		       struct perfring_error *error)
{
	struct perfring_window *window = &sleeps->context.window;
	const struct pfr_roles *roles = &sleeps->roles;
	const int ret = pfr_roles_learn(&sleeps->roles, stream, error);

	if (ret < 0)
		return ret;
	window->from_tracer = roles->from_tracer;
	window->wakers_declined = roles->wakers_declined;
	sleeps->context.sees_everything = roles->has_payloads;
	if (roles->has_payloads)
		window->source = PERFRING_SOURCE_BPF;
	/* A tracer checks that schedstats is on. For other tools, wait for a sample to show it. */
	if (roles->wants_schedstat && roles->from_tracer)
		window->by_schedstat = true;
	if (roles->has_switch_records || window->by_schedstat)
		confirm_evidence(sleeps);
	return 0;
}

static int take_switch_stack(struct perfring_sleeps *sleeps, const struct sample *sample,
			     enum perfring_state state, struct perfring_error *error)
{
	const struct perfring_record *record = sample->record;
	struct pfr_thread *thread = pfr_threads_find(sleeps->threads, record->tid);
	const struct perfring_stack *stack = NULL;

	/* A sample that waited for its user frames comes when its sleep has been given. */
	if (!thread || record->flags & PERFRING_RECORD_STITCHED)
		return 0;
	if (state == PERFRING_STATE_RUNNABLE && !sleeps->context.options.preemptions)
		return 0;
	if (sample->event->has_stacks) {
		const int ret = perfring_system_stack(sleeps->system, record, &stack, error);

		if (ret < 0)
			return ret;
		if (stack->stop == PERFRING_STOP_MEMORY)
			sleeps->last_cut_at = sleeps->context.window.end;
	}
	pfr_thread_take_sample(thread, state, stack);
	return 0;
}

/*
 * Without SWITCH records, a sample of sched_switch stands for two: its own thread's out, and the
 * next thread's in. That one is followed only if it is known, since it may be no target, and then
 * its own switch out will never come.
 */
static int take_both_switches(struct perfring_sleeps *sleeps, const struct sample *sample,
			      enum perfring_state state, struct perfring_error *error)
{
	const struct perfring_record *record = sample->record;
	struct pfr_thread *leaving = pfr_threads_find(sleeps->threads, record->tid);
	int64_t next_tid;
	int ret = 0;

	if (state == PERFRING_STATE_DEAD)
		ret = pfr_threads_exit(sleeps->threads, record->tid, true, error);
	else if (leaving)
		ret = pfr_thread_switch_out(leaving, state == PERFRING_STATE_RUNNABLE, error);
	if (ret < 0)
		return ret;
	if (!perfring_field_number(sample->event->next_pid, sample->detail.raw, &next_tid))
		return 0;

	struct pfr_thread *next = pfr_threads_find_root_tid(sleeps->threads, (pid_t)next_tid);

	if (!next)
		return 0;
	confirm_evidence(sleeps);
	return pfr_thread_switch_in(next, record->cpu, error);
}

static int take_switch_sample(struct perfring_sleeps *sleeps, const struct sample *sample,
			      struct perfring_error *error)
{
	const struct pfr_event_role *event = sample->event;
	const struct perfring_record *record = sample->record;
	enum perfring_state state = PERFRING_STATE_UNKNOWN;
	int64_t prev_state;

	if (event->field && perfring_field_number(event->field, sample->detail.raw, &prev_state))
		state = perfring_tracepoint_state(event->tracepoint, prev_state, NULL);
	if (sleeps->roles.has_switch_records || !event->next_pid)
		return take_switch_stack(sleeps, sample, state, error);
	if (record->flags & PERFRING_RECORD_STITCHED)
		return 0;

	int ret = pfr_threads_meet(sleeps->threads, record->pid, record->tid, error);

	if (ret < 0)
		return ret;
	ret = take_switch_stack(sleeps, sample, state, error);
	if (ret < 0)
		return ret;
	return take_both_switches(sleeps, sample, state, error);
}

static int take_waking(struct perfring_sleeps *sleeps, const struct sample *sample,
		       struct perfring_error *error)
{
	struct pfr_thread *sleeper =
		pfr_threads_find_root_tid(sleeps->threads, sample->hit.target_tid);
	struct pfr_wakeup wakeup;

	if (!sleeper)
		return 0;

	const bool is_target = pfr_threads_has(sleeps->threads, sample->record->tid);
	const int ret = pfr_wakers_explain(&sleeps->wakers, sample->record, &sample->hit, is_target,
					   pfr_thread_pid(sleeper), &wakeup, error);

	if (ret < 0)
		return ret;
	pfr_thread_take_wakeup(sleeper, &wakeup);
	sleeps->saw_untraced_waker = wakeup.waker.kind == PERFRING_WAKER_THREAD && !is_target;
	return 0;
}

static int take_delay(struct perfring_sleeps *sleeps, const struct sample *sample,
		      enum perfring_state state, struct perfring_error *error)
{
	struct pfr_thread *thread =
		pfr_threads_find_root_tid(sleeps->threads, sample->hit.target_tid);
	int64_t delay;

	if (!thread || !sleeps->roles.wants_schedstat)
		return 0;
	if (!perfring_field_number(sample->event->field, sample->detail.raw, &delay) || delay < 0)
		return 0;
	sleeps->context.window.by_schedstat = true;
	confirm_evidence(sleeps);
	return pfr_thread_take_delay(thread, (uint64_t)delay, state,
				     !sleeps->roles.has_switch_records, error);
}

static enum perfring_state state_of_note(uint64_t note)
{
	switch (note) {
	case PFR_NOTE_RUNNING:
		return PERFRING_STATE_RUNNABLE;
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

static int take_outside_read(struct perfring_sleeps *sleeps, const struct sample *sample,
			     struct perfring_error *error)
{
	const struct perfring_record *record = sample->record;
	const uint64_t began = record->time - PFR_MIN(sample->detail.weight, record->time);
	struct pfr_thread *thread = pfr_threads_find(sleeps->threads, record->tid);
	const struct perfring_stack *stack;

	if (!thread || !pfr_thread_take_read(thread, state_of_note(sample->detail.addr), began))
		return 0;
	if (record->sample.callchain.count == 0)
		return 0;

	const int ret = perfring_system_stack(sleeps->system, record, &stack, error);

	if (ret < 0)
		return ret;
	pfr_thread_take_read_stack(thread, stack);
	return 0;
}

static int take_note(struct perfring_sleeps *sleeps, const struct sample *sample,
		     struct perfring_error *error)
{
	struct pfr_thread_context *context = &sleeps->context;

	switch (sample->detail.addr) {
	case PFR_NOTE_STACKS_OFF:
		context->stacks_are_off = true;
		pfr_estimator_end_burst(sleeps->estimator);
		return 0;
	case PFR_NOTE_STACKS_ON:
		context->stacks_are_off = false;
		pfr_estimator_begin_burst(sleeps->estimator, context->window.end);
		return 0;
	case PFR_NOTE_POLLING:
		context->window.evidence = PERFRING_EVIDENCE_POLLS;
		context->window.source = PERFRING_SOURCE_PROC;
		return 0;
	case PFR_NOTE_RUNNING:
	case PFR_NOTE_ASLEEP:
	case PFR_NOTE_INTERRUPTIBLE:
	case PFR_NOTE_UNINTERRUPTIBLE:
	case PFR_NOTE_STOPPED:
	case PFR_NOTE_IDLE:
		return take_outside_read(sleeps, sample, error);
	case PFR_NOTE_GONE:
		/* An EXIT from the kernel would have come before this. A poll's comes after. */
		if (context->window.evidence == PERFRING_EVIDENCE_POLLS)
			return 0;
		return pfr_threads_exit(sleeps->threads, sample->record->tid, false, error);
	default:
		return 0;
	}
}

static PFR_NOINLINE int take_sample(struct perfring_sleeps *sleeps,
				    const struct perfring_record *record,
				    struct perfring_error *error)
{
	const struct pfr_event_role *event = &sleeps->roles.events.items[record->event];
	struct sample sample;

	sleeps->saw_untraced_waker = false;
	if (event->role == PFR_ROLE_NONE)
		return 0;
	sample.record = record;
	sample.event = event;
	sample.hit = (struct perfring_hit){ PERFRING_CONTEXT_TASK, -1, -1 };
	perfring_record_detail(record, &sample.detail);
	if (event->tracepoint) {
		sample.hit = perfring_tracepoint_hit(event->tracepoint, sample.detail.raw);

		const int ret = pfr_threads_pair_ids(sleeps->threads, record->tid,
						     sample.hit.current_tid, error);

		if (ret < 0)
			return ret;
	}

	switch (event->role) {
	case PFR_ROLE_SWITCH:
		return take_switch_sample(sleeps, &sample, error);
	case PFR_ROLE_WAKING:
		return take_waking(sleeps, &sample, error);
	case PFR_ROLE_STAT_SLEEP:
		return take_delay(sleeps, &sample, PERFRING_STATE_INTERRUPTIBLE, error);
	case PFR_ROLE_STAT_BLOCKED:
		return take_delay(sleeps, &sample, PERFRING_STATE_UNINTERRUPTIBLE, error);
	default:
		return take_note(sleeps, &sample, error);
	}
}

/*
 * A capture puts a LOST of its own, with no task, at each end of a stretch that it could not see
 * on one CPU. In a tracer's stream, switches are in the rings of the events that have no role.
 */
static bool marks_lost_switches(const struct perfring_sleeps *sleeps,
				const struct perfring_record *record)
{
	return sleeps->roles.from_tracer && record->tid == -1 && record->cpu >= 0 &&
	       sleeps->roles.events.items[record->event].role == PFR_ROLE_NONE;
}

static int take_loss(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		     struct perfring_error *error)
{
	sleeps->context.window.lost += record->lost.lost;
	if (!marks_lost_switches(sleeps, record))
		return 0;
	return pfr_threads_lose_track(sleeps->threads, record->cpu, error);
}

static int take_any_sample(struct perfring_sleeps *sleeps, const struct perfring_record *record,
			   struct perfring_error *error)
{
	const enum pfr_role role = sleeps->roles.events.items[record->event].role;

	if (role == PFR_ROLE_WHOLE_SWITCH)
		return pfr_whole_take_switch(sleeps->whole, record, error);
	if (role == PFR_ROLE_WHOLE_WAKE_UP)
		return pfr_whole_take_wake_up(sleeps->whole, record, error);
	return take_sample(sleeps, record, error);
}

static int take_switch_record(struct perfring_sleeps *sleeps, const struct perfring_record *record,
			      struct perfring_error *error)
{
	if (record->context_switch.out)
		return pfr_threads_switch_out(sleeps->threads, record->pid, record->tid,
					      record->context_switch.preempted, NULL, error);
	return pfr_threads_switch_in(sleeps->threads, record->pid, record->tid, record->cpu, error);
}

static int take_record(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		       struct perfring_error *error)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
		return pfr_threads_fork(sleeps->threads, record, error);
	case PERF_RECORD_COMM:
		return pfr_threads_comm(sleeps->threads, record, error);
	case PERF_RECORD_EXIT:
		return pfr_threads_exit(sleeps->threads, record->task.tid,
					sleeps->context.started_at > 0, error);
	case PERF_RECORD_LOST:
		return take_loss(sleeps, record, error);
	default:
		return 0;
	}
}

/* In a pipe, formats arrive after their events, but before the first record with a time. */
static bool may_have_new_roles(const struct perfring_sleeps *sleeps,
			       const struct perfring_record *record)
{
	return record->event >= sleeps->roles.events.count ||
	       (!sleeps->context.started_at && record->time);
}

int perfring_sleeps_update(struct perfring_sleeps *sleeps, const struct perfring_stream *stream,
			   const struct perfring_record *record, struct perfring_error *error)
{
	int ret;

	if (PFR_UNLIKELY(may_have_new_roles(sleeps, record))) {
		ret = learn_roles(sleeps, stream, error);
		if (ret < 0 || record->event >= sleeps->roles.events.count)
			return ret;
	}
	ret = advance_clock(sleeps, record, error);
	if (ret < 0)
		return ret;

	/* Most records are switches or samples, from which the system has nothing to learn. */
	if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
		ret = take_switch_record(sleeps, record, error);
		return PFR_MIN(ret, 0);
	}
	if (record->type == PERF_RECORD_SAMPLE) {
		ret = take_any_sample(sleeps, record, error);
		return PFR_MIN(ret, 0);
	}
	ret = take_record(sleeps, record, error);
	if (ret < 0)
		return ret;
	/* The system comes last, so that a thread that exits still has its name. */
	return perfring_system_update(sleeps->system, record, error);
}

struct perfring_system *pfr_sleeps_system(const struct perfring_sleeps *sleeps)
{
	return sleeps->system;
}

bool pfr_sleeps_gives_preemptions(const struct perfring_sleeps *sleeps)
{
	return sleeps->context.options.preemptions;
}

void pfr_sleeps_list_sleepers(struct perfring_sleeps *sleeps, bool is_on)
{
	pfr_threads_list_sleepers(sleeps->threads, is_on);
}

bool pfr_sleeps_has_sleepers(const struct perfring_sleeps *sleeps)
{
	return pfr_threads_has_sleepers(sleeps->threads);
}

int pfr_sleeps_visit_sleepers(struct perfring_sleeps *sleeps, pfr_sleeper_fn *visit, void *context,
			      struct perfring_error *error)
{
	return pfr_threads_visit_sleepers(sleeps->threads, visit, context, error);
}

uint64_t pfr_sleeps_last_cut(const struct perfring_sleeps *sleeps)
{
	return sleeps->last_cut_at;
}

bool pfr_sleeps_saw_untraced_waker(const struct perfring_sleeps *sleeps)
{
	return sleeps->saw_untraced_waker;
}
