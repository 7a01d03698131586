/* SPDX-License-Identifier: MIT */
/* The state of the join, which the tracer also looks at. */
#ifndef PFR_SLEEP_JOIN_H
#define PFR_SLEEP_JOIN_H

#include <perfring/sleep.h>

#include "base/table.h"
#include "sleep/estimate.h"

#define PFR_DEAD_THREADS 1024U

/* What an event's samples mean. */
enum pfr_role {
	PFR_ROLE_NONE,
	PFR_ROLE_SWITCH, /* the task is about to leave the CPU */
	PFR_ROLE_WAKING,
	PFR_ROLE_STAT_SLEEP,
	PFR_ROLE_STAT_BLOCKED,
	PFR_ROLE_NOTE,
};

struct pfr_part {
	enum pfr_role role;
	const struct perfring_tracepoint *tracepoint;
	const struct perfring_field *field; /* prev_state, or delay */
};

enum pfr_phase {
	PFR_PHASE_UNSEEN, /* it was there before the trace, and has not shown what it is doing */
	PFR_PHASE_NEW,
	PFR_PHASE_RUNNING,
	PFR_PHASE_PREEMPTED,
	PFR_PHASE_ASLEEP,
	PFR_PHASE_DEAD,
};

/* What is known of a thread's time off the CPU: the present one or, while it runs, the next. */
struct pfr_clues {
	const struct perfring_stack *stack;
	enum perfring_state state;
	struct perfring_waker waker;
	uint64_t sampled_at, woken_at, given_until;
	bool skipped;
	bool from_outside;
	bool looked_at; /* the tracer has tried from outside */
	bool accounted; /* a sched_stat sample has given it */
};

struct pfr_thread {
	struct perfring_thread totals;
	enum pfr_phase phase;
	uint64_t began; /* the phase */
	uint64_t since; /* the part of the phase that is not yet in the totals */
	bool began_unseen;
	bool is_wanted; /* it is in the join's `wanted` */
	int32_t root_tid;
	struct pfr_clues clues;
	struct pfr_estimator *estimators[2]; /* for sleeps and for preemptions */
};

struct perfring_sleeps {
	struct perfring_system *system;
	struct perfring_sleeps_options options;
	PFR_VECTOR(struct pfr_part) parts; /* by event */
	struct perfring_window window;	   /* its end is the latest time so far */
	uint64_t started_at;		   /* 0 until a record has had a time */
	bool is_finishing;
	bool stacks_are_off, stacks_were_off;
	uint64_t stacks_on_at;
	size_t specimens;

	struct pfr_table threads; /* by tid, of struct pfr_thread * */
	/* A CPU-wide event reports a thread's last switches after its EXIT. */
	int32_t dead[PFR_DEAD_THREADS];
	size_t next_dead;
	/* Tracepoints name tasks by their ids in the root pid namespace. */
	bool in_namespace;
	struct pfr_table local_tids; /* by that id, of int32_t */

	bool has_tracer;
	PFR_VECTOR(int32_t) wanted; /* threads that may need a look from outside */
	uint64_t last_cut_at;
	bool woke_from_outside; /* the last record was a wake-up by a thread that is no target */
};

/* roles.c: works out the parts of the events that are new in `stream`. */
int pfr_roles_learn(struct perfring_sleeps *sleeps, const struct perfring_stream *stream,
		    struct perfring_error *error);

/* evidence.c: takes a sample. */
int pfr_evidence_take(struct perfring_sleeps *sleeps, const struct perfring_record *record,
		      struct perfring_error *error);

/* thread.c */
static inline struct pfr_thread *pfr_thread_find(const struct perfring_sleeps *sleeps, int32_t tid)
{
	struct pfr_thread *const *found = pfr_table_find(&sleeps->threads, (uint32_t)tid);

	return found ? *found : NULL;
}

/* Returns a thread that starts now, in the place of any other with its id, or NULL. */
struct pfr_thread *pfr_thread_start(struct perfring_sleeps *sleeps, int32_t pid, int32_t tid,
				    enum pfr_phase phase);
int pfr_thread_switch(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
		      const struct perfring_switch *change, struct perfring_error *error);
/* Gives a sleep of the thread's that ends now. */
int pfr_thread_give_sleep(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
			  uint64_t duration, bool goes_on, struct perfring_error *error);
/* Gives all that the thread did up to now, and starts its totals again. */
int pfr_thread_close(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
		     struct perfring_error *error);
int pfr_thread_exit(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
		    struct perfring_error *error);
/* Ends the thread, and starts a running one with the same process and the id `tid`. */
int pfr_thread_take_id(struct perfring_sleeps *sleeps, struct pfr_thread *thread, int32_t tid,
		       struct perfring_error *error);
void pfr_thread_free(struct pfr_thread *thread);

/* Calls `visit` for each living thread, in order of id. */
typedef int pfr_thread_fn(struct perfring_sleeps *sleeps, struct pfr_thread *thread,
			  struct perfring_error *error);
int pfr_threads_visit(struct perfring_sleeps *sleeps, pfr_thread_fn *visit,
		      struct perfring_error *error);

static inline struct pfr_thread *pfr_thread_find_living(const struct perfring_sleeps *sleeps,
							int32_t tid)
{
	struct pfr_thread *thread = pfr_thread_find(sleeps, tid);

	return thread && thread->phase != PFR_PHASE_DEAD ? thread : NULL;
}

/* Whether a look from outside could tell more than the records did. */
static inline bool pfr_thread_needs_a_look(const struct pfr_thread *thread)
{
	const struct perfring_stack *stack = thread->clues.stack;

	return (thread->phase == PFR_PHASE_ASLEEP || thread->phase == PFR_PHASE_UNSEEN) &&
	       !thread->clues.looked_at && (!stack || stack->stop == PERFRING_STOP_MEMORY);
}

#endif
