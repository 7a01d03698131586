// SPDX-License-Identifier: MIT
#include "sleep/thread.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/compiler.h"

/* A waker can get in between a thread's decision to sleep and its switch. */
#define EARLY_WAKING (20 * PFR_MICROSECOND)
/* A thread that has not run after this long is more likely out of sight than waiting. */
#define LONGEST_UNCONFIRMED_WAIT (500 * PFR_MILLISECOND)

/* What the records say about a thread's present time off the CPU or, while it runs, its next. */
struct facts {
	const struct perfring_stack *stack;
	uint64_t sampled_at;
	uint64_t woken_at; /* 0 unless `wakeup` is set */
	uint64_t
		woken_early_at; /* `wakeup` came before the switch, and may be an earlier sleep's */
	uint64_t given_until;	/* earlier windows have had this much of it */
	enum perfring_state state;
	bool is_skipped;     /* stacks were off when it began */
	bool read_was_tried; /* the join's list has offered it for an outside read */
	bool read_failed;
	bool kernel_is_estimated;
	bool is_reported; /* a sched_stat sample has given it */
};

struct pfr_thread {
	struct pfr_thread_context *context;
	struct perfring_thread totals; /* of this window */
	uint32_t serial;
	enum pfr_phase phase;
	uint64_t began;		/* the phase */
	uint64_t counted_until; /* the phase is in the totals up to here */
	int32_t cpu;		/* while it runs, or -1 if that is unknown */
	bool began_unseen;	/* the phase really began before `began` */
	bool is_only_described;
	bool has_old_program; /* it runs what it ran before the trace */
	bool has_skipped;     /* in this window */
	struct facts facts;
	struct pfr_wakeup wakeup;
};

/* Why a phase is being counted. */
enum cutoff {
	PHASE_ENDS,
	WINDOW_ENDS,
	TRACK_IS_LOST,
};

static uint64_t now_of(const struct pfr_thread *thread)
{
	return thread->context->window.end;
}

static void begin_phase(struct pfr_thread *thread, enum pfr_phase phase)
{
	thread->phase = phase;
	thread->began = now_of(thread);
	thread->counted_until = thread->began;
	thread->began_unseen = false;
}

struct pfr_thread *pfr_thread_new(struct pfr_thread_context *context, pid_t pid, pid_t tid,
				  enum pfr_phase phase, uint32_t serial)
{
	struct pfr_thread *thread = malloc(sizeof(*thread));

	if (!thread)
		return NULL;
	*thread = (struct pfr_thread){
		.context = context,
		.totals = { .pid = pid, .tid = tid },
		.serial = serial,
		.cpu = -1,
		.is_only_described = phase == PFR_PHASE_UNSEEN,
		.has_old_program = phase == PFR_PHASE_UNSEEN,
	};
	begin_phase(thread, phase);
	thread->began_unseen = phase == PFR_PHASE_UNSEEN;
	return thread;
}

void pfr_thread_free(struct pfr_thread *thread)
{
	free(thread);
}

pid_t pfr_thread_pid(const struct pfr_thread *thread)
{
	return thread->totals.pid;
}

bool pfr_thread_is_only_described(const struct pfr_thread *thread)
{
	return thread->is_only_described;
}

void pfr_thread_start_clock(struct pfr_thread *thread)
{
	thread->began = now_of(thread);
	thread->counted_until = thread->began;
}

void pfr_thread_set_serial(struct pfr_thread *thread, uint32_t serial)
{
	thread->serial = serial;
}

static bool passes_filters(const struct perfring_sleeps_options *options, uint64_t length)
{
	return length >= options->shortest_ns &&
	       (options->longest_ns == 0 || length <= options->longest_ns);
}

/* Until a sleep that goes on is sure to pass the filters, it is held over to the next window. */
static bool is_held_over(const struct pfr_thread_context *context, uint64_t length)
{
	if (context->is_finishing)
		return false;
	return length < context->options.shortest_ns || context->options.longest_ns > 0;
}

static void set_ending(const struct pfr_thread *thread, enum cutoff cutoff,
		       struct perfring_sleep *sleep)
{
	const uint64_t end = sleep->start + sleep->duration;
	uint64_t woken_at = thread->facts.woken_at;

	/* Something ended the sleep, and if no later wake-up was seen, it was the early one. */
	if (woken_at == 0 && cutoff == PHASE_ENDS && thread->context->sees_everything)
		woken_at = thread->facts.woken_early_at;
	if (woken_at == 0 || sleep->state == PERFRING_STATE_RUNNABLE) {
		if (cutoff == WINDOW_ENDS)
			sleep->ending = PERFRING_ENDING_STILL_ASLEEP;
	} else if (thread->wakeup.is_exit) {
		sleep->ending = PERFRING_ENDING_EXIT;
	} else {
		sleep->waker = thread->wakeup.waker;
		if (thread->wakeup.name[0])
			sleep->waker.name = thread->wakeup.name;
		if (sleep->waker.kind != PERFRING_WAKER_UNOBSERVED)
			sleep->waker.cpu_wait = PFR_MIN(end - woken_at, sleep->duration);
	}
}

static enum perfring_basis basis_of(const struct facts *facts, enum cutoff cutoff)
{
	if (facts->stack)
		return PERFRING_BASIS_MEASURED;
	/* An estimate goes by a sleep's length, and that of one which has not ended is unknown. */
	if (facts->is_skipped && cutoff == PHASE_ENDS)
		return PERFRING_BASIS_SKIPPED;
	return PERFRING_BASIS_UNATTRIBUTED;
}

/* Gives what is not yet given of a sleep that has lasted `length` until `end`. */
static int give_sleep(struct pfr_thread *thread, uint64_t end, uint64_t length,
		      enum perfring_state state, enum cutoff cutoff, struct perfring_error *error)
{
	const struct pfr_thread_context *context = thread->context;
	struct facts *facts = &thread->facts;
	const uint64_t earliest = PFR_MAX(facts->given_until, context->started_at);
	const uint64_t duration = PFR_MIN(length, end - earliest);

	if (duration == 0 || (cutoff == WINDOW_ENDS && is_held_over(context, length)))
		return 0;
	facts->given_until = end;

	struct perfring_sleep sleep = {
		.pid = thread->totals.pid,
		.tid = thread->totals.tid,
		.state = state,
		.basis = basis_of(facts, cutoff),
		.start = end - duration,
		.count = 1,
		.duration = duration,
		.longest = duration,
		.clipped = cutoff != PHASE_ENDS || duration < length || thread->began_unseen,
		.stack = facts->stack,
		.kernel_is_estimated = facts->kernel_is_estimated,
	};
	const struct pfr_sampling sampling = {
		.serial = thread->serial,
		.length = length,
		.passes_filters = passes_filters(&context->options, length),
		.has_ended = cutoff == PHASE_ENDS,
		.was_sampled = facts->sampled_at > 0,
		.was_skipped = facts->is_skipped,
		.read_failed = facts->read_failed,
	};

	set_ending(thread, cutoff, &sleep);
	thread->has_skipped |= sleep.basis == PERFRING_BASIS_SKIPPED;
	return pfr_results_sleep(context->results, &sleep, &sampling, error);
}

/* A signal that is pending can make the tracepoint call a sleeper runnable. */
static enum perfring_state sleeping_state(const struct facts *facts)
{
	return facts->state == PERFRING_STATE_RUNNABLE ? PERFRING_STATE_UNKNOWN : facts->state;
}

static int count_sleep(struct pfr_thread *thread, uint64_t spent, enum cutoff cutoff,
		       struct perfring_error *error)
{
	struct perfring_window *window = &thread->context->window;

	thread->totals.asleep += spent;
	if (spent > 0)
		thread->totals.sleeps++;

	/* By schedstat, a sleep is given when it is reported, or when a window clips it. */
	if (window->by_schedstat && thread->facts.is_reported)
		return 0;
	if (window->by_schedstat && cutoff == PHASE_ENDS) {
		if (!thread->began_unseen)
			window->missed++;
		return 0;
	}
	return give_sleep(thread, now_of(thread), now_of(thread) - thread->began,
			  sleeping_state(&thread->facts), cutoff, error);
}

/* Returns the time of the phase that is not yet in the totals, which the caller puts there. */
static uint64_t take_uncounted(struct pfr_thread *thread)
{
	const uint64_t spent = now_of(thread) - thread->counted_until;

	thread->counted_until = now_of(thread);
	return spent;
}

static int count_phase(struct pfr_thread *thread, enum cutoff cutoff, struct perfring_error *error)
{
	struct perfring_thread *totals = &thread->totals;
	const uint64_t length = now_of(thread) - thread->began;
	const uint64_t spent = take_uncounted(thread);

	switch (thread->phase) {
	case PFR_PHASE_RUNNING:
		totals->running += spent;
		return 0;
	case PFR_PHASE_WAITING:
		if (cutoff != PHASE_ENDS && length > LONGEST_UNCONFIRMED_WAIT)
			totals->unknown += spent;
		else
			totals->waiting += spent;
		return 0;
	case PFR_PHASE_PREEMPTED:
		totals->waiting += spent;
		totals->preemptions++;
		if (!thread->context->options.preemptions)
			return 0;
		return give_sleep(thread, now_of(thread), length, PERFRING_STATE_RUNNABLE, cutoff,
				  error);
	case PFR_PHASE_UNSEEN:
	case PFR_PHASE_ASLEEP:
		return count_sleep(thread, spent, cutoff, error);
	case PFR_PHASE_UNKNOWN:
	default:
		totals->unknown += spent;
		return 0;
	}
}

int pfr_thread_switch_in(struct pfr_thread *thread, int32_t cpu, struct perfring_error *error)
{
	int ret = 0;

	if (thread->phase != PFR_PHASE_RUNNING)
		ret = count_phase(thread, PHASE_ENDS, error);
	else if (thread->began_unseen) /* from outside, running and waiting look the same */
		thread->totals.waiting += take_uncounted(thread);
	else /* its switch out was lost */
		thread->totals.unknown += take_uncounted(thread);

	begin_phase(thread, PFR_PHASE_RUNNING);
	thread->cpu = cpu;
	thread->is_only_described = false;
	thread->facts = (struct facts){ 0 };
	return ret;
}

/* Some kernels do not run BPF programs at every switch. The sleep is then known up to its wake-up.
 */
static int count_until_wakeup(struct pfr_thread *thread, struct perfring_error *error)
{
	const uint64_t woken_at = thread->facts.woken_at;

	if (!thread->context->sees_everything || thread->phase != PFR_PHASE_ASLEEP ||
	    woken_at <= thread->counted_until)
		return 0;
	thread->totals.asleep += woken_at - thread->counted_until;
	thread->totals.sleeps++;
	thread->counted_until = woken_at;
	return give_sleep(thread, woken_at, woken_at - thread->began,
			  sleeping_state(&thread->facts), TRACK_IS_LOST, error);
}

/* Counts the phase that ends with a record that only a running thread can write. */
static int count_as_running(struct pfr_thread *thread, struct perfring_error *error)
{
	if (thread->phase == PFR_PHASE_RUNNING ||
	    (thread->is_only_described && thread->facts.woken_at == 0)) {
		thread->totals.running += take_uncounted(thread);
		return 0;
	}

	/* Its switch in was lost. */
	const int ret = count_until_wakeup(thread, error);

	thread->totals.unknown += take_uncounted(thread);
	return ret;
}

/* Keeps only the facts that belong to the switch that is happening now. */
static void drop_stale_facts(struct pfr_thread *thread)
{
	const struct facts old = thread->facts;
	const bool has_sample = old.sampled_at > thread->began ||
				(old.sampled_at > 0 && thread->phase == PFR_PHASE_RUNNING);
	const uint64_t decided_at = has_sample ? old.sampled_at : now_of(thread);

	thread->facts = (struct facts){ 0 };
	if (has_sample) {
		thread->facts.stack = old.stack;
		thread->facts.state = old.state;
		thread->facts.sampled_at = old.sampled_at;
	}
	if (old.woken_at + EARLY_WAKING >= decided_at)
		thread->facts.woken_at = old.woken_at;
	else
		thread->facts.woken_early_at = old.woken_at;
}

int pfr_thread_switch_out(struct pfr_thread *thread, bool preempted, struct perfring_error *error)
{
	struct pfr_thread_context *context = thread->context;
	const int ret = count_as_running(thread, error);

	drop_stale_facts(thread);
	begin_phase(thread, preempted ? PFR_PHASE_PREEMPTED : PFR_PHASE_ASLEEP);
	thread->is_only_described = false;
	context->window.switches++;
	if (context->stacks_are_off && !thread->facts.stack) {
		thread->facts.is_skipped = true;
		context->window.skipped++;
	}
	return ret;
}

int pfr_thread_lose_track(struct pfr_thread *thread, int32_t cpu, struct perfring_error *error)
{
	if (thread->phase == PFR_PHASE_RUNNING && thread->cpu >= 0 && thread->cpu != cpu)
		return 0;
	if (thread->phase == PFR_PHASE_UNSEEN)
		thread->phase = PFR_PHASE_UNKNOWN;

	const int ret = count_phase(thread, TRACK_IS_LOST, error);

	begin_phase(thread, PFR_PHASE_UNKNOWN);
	thread->is_only_described = false;
	thread->facts = (struct facts){ 0 };
	return ret;
}

void pfr_thread_take_sample(struct pfr_thread *thread, enum perfring_state state,
			    const struct perfring_stack *stack)
{
	struct facts *facts = &thread->facts;

	/* A stream can have both sched_switch and context-switches, and each adds what it has. */
	if (state != PERFRING_STATE_UNKNOWN)
		facts->state = state;
	if (stack || thread->phase != PFR_PHASE_RUNNING)
		facts->stack = stack;
	facts->sampled_at = now_of(thread);
	facts->is_reported = false;
}

void pfr_thread_take_whole_switch(struct pfr_thread *thread, const struct pfr_whole_switch *out)
{
	thread->facts.stack = out->stack;
	thread->facts.state = out->state;
	thread->facts.kernel_is_estimated = out->kernel_is_estimated;
}

/* Several events can report one wake-up, and not all of them have the user frames. */
static bool knows_better(const struct pfr_thread *thread, const struct perfring_waker *waker)
{
	const struct perfring_waker *known = &thread->wakeup.waker;

	if (thread->context->sees_everything)
		return false;
	if (thread->phase == PFR_PHASE_RUNNING || thread->facts.woken_at <= thread->began)
		return false;
	return known->tid == waker->tid && known->stack->depth >= waker->stack->depth;
}

void pfr_thread_take_wakeup(struct pfr_thread *thread, const struct pfr_wakeup *wakeup)
{
	if (knows_better(thread, &wakeup->waker))
		return;
	thread->wakeup = *wakeup;
	thread->facts.woken_at = now_of(thread);
}

int pfr_thread_take_delay(struct pfr_thread *thread, uint64_t delay, enum perfring_state state,
			  bool ends_phase, struct perfring_error *error)
{
	struct facts *facts = &thread->facts;

	if (facts->is_reported)
		return 0;
	facts->is_reported = true;
	if (sleeping_state(facts) == PERFRING_STATE_UNKNOWN)
		facts->state = state;

	int ret = give_sleep(thread, now_of(thread), delay, facts->state, PHASE_ENDS, error);

	if (ret < 0 || !ends_phase)
		return ret;
	ret = count_phase(thread, PHASE_ENDS, error);
	begin_phase(thread, PFR_PHASE_WAITING);
	thread->is_only_described = false;
	return ret;
}

bool pfr_thread_take_read(struct pfr_thread *thread, enum perfring_state state, uint64_t began)
{
	struct facts *facts = &thread->facts;
	const bool is_runnable = state == PERFRING_STATE_RUNNABLE;
	const enum pfr_phase seen = is_runnable ? PFR_PHASE_RUNNING : PFR_PHASE_ASLEEP;

	if (thread->phase == PFR_PHASE_UNKNOWN) {
		thread->totals.unknown += take_uncounted(thread);
		begin_phase(thread, PFR_PHASE_UNSEEN);
		thread->began_unseen = true;
		thread->cpu = -1;
	}
	if (thread->phase == PFR_PHASE_UNSEEN)
		thread->phase = seen;
	if (thread->phase != PFR_PHASE_ASLEEP || (began < thread->began && !thread->began_unseen))
		return false;

	/* This stands unless a stack follows. A runnable thread was woken, and waits for a CPU. */
	facts->read_failed = true;
	if (is_runnable)
		return false;
	if (facts->state == PERFRING_STATE_UNKNOWN)
		facts->state = state;
	return true;
}

void pfr_thread_take_read_stack(struct pfr_thread *thread, const struct perfring_stack *stack)
{
	thread->facts.stack = stack;
	thread->facts.read_failed = false;
}

bool pfr_thread_needs_read(const struct pfr_thread *thread)
{
	const struct perfring_stack *stack = thread->facts.stack;

	if (thread->facts.read_was_tried || (stack && stack->stop != PERFRING_STOP_MEMORY))
		return false;
	return thread->phase == PFR_PHASE_ASLEEP || thread->phase == PFR_PHASE_UNSEEN ||
	       thread->phase == PFR_PHASE_UNKNOWN;
}

struct pfr_sleeper pfr_thread_as_sleeper(const struct pfr_thread *thread)
{
	return (struct pfr_sleeper){
		.pid = thread->totals.pid,
		.tid = thread->totals.tid,
		.since = thread->began,
		.cut_stack = thread->facts.stack,
	};
}

void pfr_thread_mark_read_tried(struct pfr_thread *thread)
{
	thread->facts.read_was_tried = true;
}

int pfr_thread_clip(struct pfr_thread *thread, struct perfring_error *error)
{
	return count_phase(thread, WINDOW_ENDS, error);
}

int pfr_thread_give_totals(struct pfr_thread *thread, struct perfring_error *error)
{
	const struct perfring_thread totals = thread->totals;

	thread->totals = (struct perfring_thread){ .pid = totals.pid, .tid = totals.tid };
	thread->has_skipped = false;
	return pfr_results_thread(thread->context->results, &totals, false, error);
}

int pfr_thread_exec(struct pfr_thread *thread, struct perfring_error *error)
{
	const bool had_old_program = thread->has_old_program;

	thread->has_old_program = false;
	if (thread->phase == PFR_PHASE_UNSEEN)
		thread->phase = PFR_PHASE_RUNNING;
	if (!had_old_program || thread->totals.asleep == 0 || thread->context->window.from_tracer)
		return 0;

	/*
	 * perf keeps its command's process asleep, as "perf-exec", while it is already recording
	 * the whole system. That sleep is not the command's, so it stays under the old name.
	 */
	return pfr_thread_give_totals(thread, error);
}

int pfr_thread_exit(struct pfr_thread *thread, bool is_now, struct perfring_error *error)
{
	const struct pfr_thread_context *context = thread->context;
	int ret = 0;

	if (!is_now)
		thread->totals.unknown += take_uncounted(thread);
	else if (context->window.evidence != PERFRING_EVIDENCE_POLLS)
		ret = count_as_running(thread, error);
	else /* a poll finds a thread gone without having seen it wake */
		ret = count_phase(thread, PHASE_ENDS, error);
	if (ret < 0)
		return ret;
	return pfr_results_thread(context->results, &thread->totals, thread->has_skipped, error);
}
