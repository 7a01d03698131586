/* SPDX-License-Identifier: MIT */
/**
 * sleep - where threads sleep, for how long, and who wakes them
 *
 * `struct perfring_sleeps` is the join: scheduler records go in, and finished sleeps come out
 * through callbacks. It does no I/O of its own, so a live run and a recording give the same.
 *
 * `struct perfring_tracer` feeds it live. It opens the best events that the caller is allowed,
 * thins the stacks when threads switch faster than a budget, and reads the stack of a sleeper
 * that has none from outside. All that it learns enters its stream as records.
 */
#ifndef PERFRING_SLEEP_H
#define PERFRING_SLEEP_H

#include <perfring/capture.h>
#include <perfring/stack.h>
#include <perfring/tracepoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What woke a thread. */
enum perfring_waker_kind {
	PERFRING_WAKER_UNOBSERVED, /* the wake-up left no record, or has not come yet */
	PERFRING_WAKER_THREAD,
	PERFRING_WAKER_INTERRUPT, /* never the thread that the interrupt happened to land on */
};

/** A wake-up. */
struct perfring_waker {
	enum perfring_waker_kind kind;
	int32_t pid, tid; /* of a thread; 0 if it is outside the tracer's pid namespace */
	const char *name; /* of a thread, or NULL if unknown */
	const struct perfring_stack *stack; /* only the kernel's part, unless it is a target's */
	uint64_t cpu_wait;		    /* the part of the sleep that came after the wake-up */
};

/** How a sleep came by its stack. Its duration is measured in every case. */
enum perfring_basis {
	PERFRING_BASIS_MEASURED,     /* the stack is its own */
	PERFRING_BASIS_ESTIMATED,    /* `count` skipped sleeps, with the stack of one like them */
	PERFRING_BASIS_UNATTRIBUTED, /* there is no stack */
	PERFRING_BASIS_SKIPPED, /* for timelines only: it comes again as one of the two above */
};

/** How a sleep ended. Only one that was WOKEN has a waker: the others' is UNOBSERVED. */
enum perfring_ending {
	PERFRING_ENDING_WOKEN,	      /* the thread ran on, whether or not its waker was seen */
	PERFRING_ENDING_STILL_ASLEEP, /* it had not ended when the window did */
	PERFRING_ENDING_EXIT,	      /* its process exited or was killed while the thread slept */
};

/** Time off the CPU, from switch-out to switch-in. Only the library makes one. */
struct perfring_sleep {
	int32_t pid, tid;
	const char *name; /* the thread's, or NULL if unknown */
	enum perfring_state
		state; /* RUNNABLE for a preemption, which is no sleep; may be UNKNOWN */
	enum perfring_basis basis;
	uint64_t start;	   /* 0 if it sums up skipped sleeps */
	uint64_t count;	   /* 1, unless it does */
	uint64_t duration; /* of all `count`, in nanoseconds */
	uint64_t longest;
	bool clipped; /* it began before the window, or goes on after it */
	const struct perfring_stack *stack;
	struct perfring_waker waker;
	enum perfring_ending ending;
};

/** How one thread spent its part of a window, in nanoseconds. Only the library makes one. */
struct perfring_thread {
	int32_t pid, tid;
	const char *name;
	uint64_t running;
	uint64_t asleep;
	uint64_t waiting; /* for a CPU, when it was new or had been preempted */
	uint64_t unknown; /* where its records were lost */
	uint64_t sleeps, preemptions;
};

/** What the records can show, from least to most. */
enum perfring_evidence {
	PERFRING_EVIDENCE_NONE,
	PERFRING_EVIDENCE_POLLS,    /* /proc was sampled, so all times are estimates */
	PERFRING_EVIDENCE_SWITCHES, /* exact times; stacks only of sleeps that were read from
				       outside */
	PERFRING_EVIDENCE_STACKS,   /* and a stack at the switch */
	PERFRING_EVIDENCE_WAKERS,   /* and wake-ups */
};

/** A stretch of time whose sleeps and threads have all been given. Only the library makes one. */
struct perfring_window {
	uint64_t start, end;
	enum perfring_evidence evidence;
	bool by_schedstat; /* durations are those of sched_stat_sleep and sched_stat_blocked */
	uint64_t missed;   /* sleeps that those two did not report */
	uint64_t switches;
	uint64_t skipped;     /* switches whose stack was left out to keep within the budget */
	uint64_t lost;	      /* records */
	bool from_tracer;     /* a tracer made the records, live or saved, and not another tool */
	bool wakers_declined; /* that tracer was given PERFRING_WAKERS_NONE */
};

/**
 * What the join calls. Any may be NULL. What they are given is valid during the call, and its
 * stacks as long as the system. A negative result is passed on by the call that caused it.
 */
struct perfring_sleeps_options {
	size_t size;
	int (*on_sleep)(const struct perfring_sleep *sleep, void *context);
	int (*on_thread)(const struct perfring_thread *thread, void *context);
	int (*on_window)(const struct perfring_window *window, void *context);
	void *context;
	uint64_t
		interval_ns; /* end a window this often, 1 ms or more; by default only at the end */
	/* Leave out other sleeps, but not from threads' totals. One may then wait for a later
	 * window. */
	uint64_t shortest_ns;
	uint64_t longest_ns;
	bool preemptions; /* give these too; their stacks are as varied as a profile's */
};

struct perfring_sleeps;

/** Makes a join. `system` must outlive it, and gets every record through it. */
PERFRING_API int perfring_sleeps_new(struct perfring_sleeps **sleeps,
				     struct perfring_system *system,
				     const struct perfring_sleeps_options *options,
				     struct perfring_error *error);

/** Frees a join. */
PERFRING_API void perfring_sleeps_free(struct perfring_sleeps *sleeps);

/**
 * Takes the next record of `stream`. Durations come from SWITCH records, stacks from samples of
 * context-switches or sched_switch, and wakers from sched_waking. A stream with sched_stat_sleep
 * takes its durations from that and from sched_stat_blocked.
 */
PERFRING_API int perfring_sleeps_update(struct perfring_sleeps *sleeps,
					const struct perfring_stream *stream,
					const struct perfring_record *record,
					struct perfring_error *error);

/** Ends the last window at the latest record. Sleeps that are still going on are clipped to it. */
PERFRING_API int perfring_sleeps_finish(struct perfring_sleeps *sleeps,
					struct perfring_error *error);

/** Returns the window so far, which lives as long as the join and stays current. */
PERFRING_API const struct perfring_window *
perfring_sleeps_window(const struct perfring_sleeps *sleeps);

/** Whose wake-ups to record. */
enum perfring_wakers {
	PERFRING_WAKERS_TARGETS, /* what the targets do, where that is permitted */
	PERFRING_WAKERS_NONE,
	PERFRING_WAKERS_ALL, /* also the rest of the system's, with kernel stacks only */
};

/** Which descendants of a process to trace with it. */
enum perfring_children {
	PERFRING_CHILDREN_NEW,	/* those that are born during the trace */
	PERFRING_CHILDREN_ALL,	/* also those that it has already */
	PERFRING_CHILDREN_NONE, /* only its own threads */
};

/** Stacks are taken at up to this many switches a second, unless the options say otherwise. */
#define PERFRING_TRACER_BUDGET 5000U

/** For `budget`: take every stack. */
#define PERFRING_TRACER_EXACT UINT32_MAX

/** What to trace, and how. Targets can be combined; a command's exit ends the trace. */
struct perfring_tracer_options {
	size_t size;
	struct perfring_command *command; /* made and not yet run; it stays yours */
	const pid_t *processes;
	size_t process_count;
	const pid_t *threads;
	size_t thread_count;
	const char *cgroup;
	uint64_t duration_ns; /* by default until the targets end or the tracer is stopped */
	uint32_t budget;
	uint32_t stack_size; /* bytes of user stack in a sample; 16 KiB */
	enum perfring_wakers wakers;
	bool system;	/* every task */
	bool cpu_wide;	/* as for a capture */
	bool schedstat; /* take durations from sched_stat_sleep and sched_stat_blocked */
	enum perfring_children children; /* of `processes` and `command` */
};

struct perfring_tracer;

/** Starts tracing into `sleeps`, which must outlive the tracer, and runs the command. */
PERFRING_API int perfring_tracer_new(struct perfring_tracer **tracer,
				     struct perfring_sleeps *sleeps,
				     const struct perfring_tracer_options *options,
				     struct perfring_error *error);

/** Frees a tracer. Its targets carry on. Closing a tracepoint takes the kernel tens of ms. */
PERFRING_API void perfring_tracer_free(struct perfring_tracer *tracer);

/**
 * Does the tracer's work until there is a record, passes that to the join, and gives it to you
 * too. The timeout and the results are those of `perfring_stream_next`. Call it without pause.
 */
PERFRING_API int perfring_tracer_next(struct perfring_tracer *tracer,
				      struct perfring_record *record, int timeout_ms,
				      struct perfring_error *error);

/** Asks the tracer to end. It is async-signal-safe, and any thread may call it. */
PERFRING_API void perfring_tracer_stop(struct perfring_tracer *tracer);

/** Returns the tracer's stream, for its events and its account. Do not read or stop it. */
PERFRING_API const struct perfring_stream *
perfring_tracer_stream(const struct perfring_tracer *tracer);

/** Returns notice `index`, as `perfring_capture_notice` does. */
PERFRING_API const char *perfring_tracer_notice(const struct perfring_tracer *tracer, size_t index);

#ifdef __cplusplus
}
#endif

#endif
