/* SPDX-License-Identifier: MIT */
/*
 * One thread's life as a row of phases. Each moment goes into exactly one of its totals, and each
 * phase off the CPU is given as a sleep, with what the records said about it.
 */
#ifndef PFR_SLEEP_THREAD_H
#define PFR_SLEEP_THREAD_H

#include "sleep/live.h"
#include "sleep/results.h"
#include "sleep/waker.h"

enum pfr_phase {
	PFR_PHASE_UNSEEN,  /* it was there before the trace, and has not shown what it is doing */
	PFR_PHASE_WAITING, /* for a CPU: it is new, or a sched_stat sample has ended its sleep */
	PFR_PHASE_RUNNING,
	PFR_PHASE_PREEMPTED,
	PFR_PHASE_ASLEEP,
	PFR_PHASE_UNKNOWN, /* its records may have been lost */
};

/* What the join shares with all its threads. They write only the counts of `window`. */
struct pfr_thread_context {
	struct perfring_sleeps_options options;
	struct perfring_window window; /* its end is the join's clock, which threads call now */
	struct pfr_results *results;
	uint64_t started_at; /* 0 until the clock has started */
	bool is_finishing;
	bool stacks_are_off;
	bool sees_everything; /* every switch has a sample, and every wake-up too or none */
};

struct pfr_thread;

/* Returns a thread that starts now, or NULL. `serial` is as in struct pfr_sampling. */
struct pfr_thread *pfr_thread_new(struct pfr_thread_context *context, pid_t pid, pid_t tid,
				  enum pfr_phase phase, uint32_t serial);
void pfr_thread_free(struct pfr_thread *thread);

pid_t pfr_thread_pid(const struct pfr_thread *thread);

/* Whether it is known only from a description, and has not switched since. */
bool pfr_thread_is_only_described(const struct pfr_thread *thread);

/* For a thread that was described before the clock began: it has been there from the start. */
void pfr_thread_start_clock(struct pfr_thread *thread);

void pfr_thread_set_serial(struct pfr_thread *thread, uint32_t serial);

int pfr_thread_exec(struct pfr_thread *thread, struct perfring_error *error);

/* `cpu` is -1 if that is unknown. */
int pfr_thread_switch_in(struct pfr_thread *thread, int32_t cpu, struct perfring_error *error);
int pfr_thread_switch_out(struct pfr_thread *thread, bool preempted, struct perfring_error *error);

/* Switches on `cpu` are being lost, so the thread's phase is unknown, unless it runs on another. */
int pfr_thread_lose_track(struct pfr_thread *thread, int32_t cpu, struct perfring_error *error);

/* Takes the sample of its next switch. `stack` may be NULL. */
void pfr_thread_take_sample(struct pfr_thread *thread, enum perfring_state state,
			    const struct perfring_stack *stack);

/* What a sample says that stands for the switch itself. */
struct pfr_whole_switch {
	const struct perfring_stack *stack; /* or NULL */
	enum perfring_state state;
	bool kernel_is_estimated;
};

/* Takes that for the switch that has just happened. */
void pfr_thread_take_whole_switch(struct pfr_thread *thread, const struct pfr_whole_switch *out);

void pfr_thread_take_wakeup(struct pfr_thread *thread, const struct pfr_wakeup *wakeup);

/* Gives the sleep that a sched_stat sample reports. `ends_phase` if no SWITCH record will. */
int pfr_thread_take_delay(struct pfr_thread *thread, uint64_t delay, enum perfring_state state,
			  bool ends_phase, struct perfring_error *error);

/*
 * Takes the state from an outside read that began at `began`. Returns true if that read saw the
 * present sleep throughout: then pass its stack, if it has one, to pfr_thread_take_read_stack.
 */
bool pfr_thread_take_read(struct pfr_thread *thread, enum perfring_state state, uint64_t began);
void pfr_thread_take_read_stack(struct pfr_thread *thread, const struct perfring_stack *stack);

/* Whether an outside read, not yet tried in this phase, could tell more than the records did. */
bool pfr_thread_needs_read(const struct pfr_thread *thread);
struct pfr_sleeper pfr_thread_as_sleeper(const struct pfr_thread *thread);
void pfr_thread_mark_read_tried(struct pfr_thread *thread);

/* At the end of a window: the first gives its present phase so far, and the second its totals. */
int pfr_thread_clip(struct pfr_thread *thread, struct perfring_error *error);
int pfr_thread_give_totals(struct pfr_thread *thread, struct perfring_error *error);

/* Gives its last phase and its totals. Unless `is_now`, it exited unseen at some earlier time. */
int pfr_thread_exit(struct pfr_thread *thread, bool is_now, struct perfring_error *error);

#endif
