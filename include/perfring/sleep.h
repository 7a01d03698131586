/* SPDX-License-Identifier: MIT */
/**
 * sleep - where threads sleep, for how long, and who wakes them
 *
 * `struct perfring_sleeps` is the join. Scheduler records go in, and finished sleeps come out
 * through callbacks. All that it knows comes from records, so a recording gives the same results
 * as the live run that saved it.
 *
 * `struct perfring_tracer` feeds a join live. It uses the best source that the caller is allowed,
 * takes fewer stacks when threads switch faster than a budget, and reads a sleeper's stack from
 * outside if it has none. All that it learns enters its stream as records.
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
	/* No record shows a waker. The sleep's `ending` says whether there was one. */
	PERFRING_WAKER_UNOBSERVED,
	/* A thread did it, directly or by sending a packet to its own machine. */
	PERFRING_WAKER_THREAD,
	/* An interrupt did it. The thread that the interrupt happened to land on is not named. */
	PERFRING_WAKER_INTERRUPT,
};

/** What an interrupt was for, as far as the names of its kernel frames show. */
enum perfring_interrupt {
	PERFRING_INTERRUPT_OTHER,
	PERFRING_INTERRUPT_TIMER,
	PERFRING_INTERRUPT_DISK,
	PERFRING_INTERRUPT_NETWORK,
};

/** A wake-up. If it is UNOBSERVED, all the members are zero. */
struct perfring_waker {
	enum perfring_waker_kind kind;
	int32_t pid, tid; /* of a thread; 0 if it is outside the tracer's pid namespace */
	const char *name; /* of a thread, or NULL if unknown */
	const struct perfring_stack *stack; /* it has user frames only if the waker is traced */
	uint64_t cpu_wait;		    /* how much of the sleep came after the wake-up */
	enum perfring_interrupt interrupt;
	bool kernel_is_estimated; /* the stack's kernel frames are those of a like wake-up */
};

/** How a sleep came by its stack. Its duration is measured in every case. */
enum perfring_basis {
	/* The stack is its own. */
	PERFRING_BASIS_MEASURED,
	/* It sums up `count` skipped sleeps, with the stack and waker of one like them. */
	PERFRING_BASIS_ESTIMATED,
	/* It has no stack. It may also be a sum of skipped sleeps. */
	PERFRING_BASIS_UNATTRIBUTED,
	/*
	 * Its stack was skipped to keep within the budget. Use it only for a timeline: its time is
	 * given again within the window, as ESTIMATED or UNATTRIBUTED.
	 */
	PERFRING_BASIS_SKIPPED,
};

/** How a sleep ended. Unless it is WOKEN, the sleep's waker is UNOBSERVED. */
enum perfring_ending {
	/* The thread was woken, and no record shows that this was only for it to die. */
	PERFRING_ENDING_WOKEN,
	/* The window ended first. */
	PERFRING_ENDING_STILL_ASLEEP,
	/* Another thread ended the process: by an exit, a crash or an exec. */
	PERFRING_ENDING_EXIT,
};

/** Time off the CPU, from switch-out to switch-in, in nanoseconds. Only the library makes one. */
struct perfring_sleep {
	int32_t pid, tid;
	const char *name; /* the thread's, or NULL if unknown */
	/* RUNNABLE marks a preemption, which is no sleep. It is UNKNOWN if no record gives it. */
	enum perfring_state state;
	enum perfring_basis basis;
	uint64_t start;	   /* 0 for a sum of skipped sleeps */
	uint64_t count;	   /* how many sleeps are in that sum, or else 1 */
	uint64_t duration; /* of all `count` together */
	uint64_t longest;  /* none of them was longer */
	bool clipped;	   /* only a part of it was in the window, or could be seen */
	const struct perfring_stack *stack; /* NULL unless it is MEASURED or ESTIMATED */
	struct perfring_waker waker;
	enum perfring_ending ending;
	bool kernel_is_estimated; /* its user frames are its own, but the kernel's a like sleep's */
};

/**
 * How one thread spent its part of a window. Each moment is in exactly one of the four times, which
 * are in nanoseconds. It is given after all the thread's sleeps. Only the library makes one.
 */
struct perfring_thread {
	int32_t pid, tid;
	const char *name; /* or NULL if unknown */
	uint64_t running;
	uint64_t asleep;
	uint64_t waiting; /* for a CPU, when it was new or had been preempted */
	uint64_t unknown; /* while its records were being lost, or a CPU was not watched */
	uint64_t sleeps, preemptions; /* how many */
};

/** What the records can show, from least to most. */
enum perfring_evidence {
	PERFRING_EVIDENCE_NONE,	    /* nothing so far shows how long a thread slept */
	PERFRING_EVIDENCE_POLLS,    /* /proc was polled, so all times are estimates */
	PERFRING_EVIDENCE_SWITCHES, /* exact times, but stacks only from outside reads */
	PERFRING_EVIDENCE_STACKS,   /* exact times, and a stack at each switch */
	PERFRING_EVIDENCE_WAKERS,   /* those, and wake-ups */
};

/** How a tracer learns of sleeps, from the best way to the one that needs least. */
enum perfring_tracer_source {
	PERFRING_SOURCE_AUTO, /* for the options only: the first of these that works */
	PERFRING_SOURCE_BPF,  /* every sleep has its own user stack and its waker */
	PERFRING_SOURCE_PERF, /* perf events: exact times, and stacks within a budget */
	PERFRING_SOURCE_PROC, /* polls /proc, so all times are estimates */
};

/** A stretch of time whose sleeps and threads have all been given. Only the library makes one. */
struct perfring_window {
	uint64_t start, end;
	enum perfring_evidence evidence;
	bool by_schedstat;    /* durations are those of sched_stat_sleep and sched_stat_blocked */
	uint64_t missed;      /* sleeps that those two did not report */
	uint64_t switches;    /* how often a thread left its CPU */
	uint64_t skipped;     /* switches whose user stack was left out, or cut, to keep up */
	uint64_t lost;	      /* records that had no room in a ring */
	bool from_tracer;     /* a tracer made the records, live or saved, and not another tool */
	bool wakers_declined; /* that tracer was given PERFRING_WAKERS_NONE */
	enum perfring_tracer_source source; /* PERF for the records of another tool */
};

/**
 * What the join calls, and with which sleeps. Any callback may be NULL. What it is given is valid
 * during the call, and the stacks in that as long as the system. If it returns a negative number,
 * so does the call that caused it.
 *
 * `shortest_ns` and `longest_ns` filter the sleeps, and never the threads' totals. They judge a
 * sleep's whole length, so one that spans windows is given in the window that shows that it passes.
 */
struct perfring_sleeps_options {
	size_t size;
	int (*on_sleep)(const struct perfring_sleep *sleep, void *context);
	int (*on_thread)(const struct perfring_thread *thread, void *context);
	int (*on_window)(const struct perfring_window *window, void *context);
	void *context;
	uint64_t interval_ns; /* the length of a window, 1 ms or more; by default all is one */
	uint64_t shortest_ns;
	uint64_t longest_ns; /* by default there is no limit */
	bool preemptions;    /* give these too; their stacks are as varied as a profile's */
};

struct perfring_sleeps;

/** Makes a join. `system` must outlive it. The join passes the records on to it. */
PERFRING_API int perfring_sleeps_new(struct perfring_sleeps **sleeps,
				     struct perfring_system *system,
				     const struct perfring_sleeps_options *options,
				     struct perfring_error *error);

/** Frees a join. */
PERFRING_API void perfring_sleeps_free(struct perfring_sleeps *sleeps);

/**
 * Takes the next record of `stream`, and makes the callbacks that are due.
 *
 * Durations come from SWITCH records or, if there are none, from the sched_switch samples of the
 * whole system. A stream with samples of sched_stat_sleep takes them from those and from
 * sched_stat_blocked. Stacks come from samples of sched_switch or context-switches, and wakers from
 * sched_waking.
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

/** Whose wake-ups to record. The BPF source records all that end a target's sleep, or none. */
enum perfring_wakers {
	PERFRING_WAKERS_TARGETS, /* those that the targets do, where that is permitted */
	PERFRING_WAKERS_NONE,
	PERFRING_WAKERS_ALL, /* also the rest of the system's, with kernel stacks only */
};

/** Which descendants of a process to trace with it. */
enum perfring_children {
	PERFRING_CHILDREN_NEW,	/* those that are born during the trace */
	PERFRING_CHILDREN_ALL,	/* also those that it has already */
	PERFRING_CHILDREN_NONE, /* none: only its own threads */
};

/**
 * Perf events take stacks at up to this many switches a second, unless the options say otherwise.
 * The BPF source takes every user stack, and every kernel stack up to this rate on each CPU.
 */
#define PERFRING_TRACER_BUDGET 5000U

/** For `budget`: take every stack. */
#define PERFRING_TRACER_EXACT UINT32_MAX

/**
 * What to trace, and how. Give at least one target: `command`, `processes`, `threads`, `cgroup` or
 * `system`. If there is a command, its exit ends the trace.
 */
struct perfring_tracer_options {
	size_t size;
	struct perfring_command *command; /* made and not yet run; it stays yours */
	const pid_t *processes;		  /* each with all its threads */
	size_t process_count;
	const pid_t *threads; /* each without anything that it starts */
	size_t thread_count;
	const char *cgroup;   /* its folder */
	uint64_t duration_ns; /* by default until the targets end or the tracer is stopped */
	uint32_t budget;      /* stacks a second; by default PERFRING_TRACER_BUDGET */
	uint32_t stack_size;  /* bytes of user stack in a dump; 16 KiB, and 32 KiB with BPF */
	enum perfring_wakers wakers;
	bool system;	/* trace every task */
	bool cpu_wide;	/* as in `struct perfring_capture_options` */
	bool schedstat; /* take durations from sched_stat_sleep and sched_stat_blocked */
	enum perfring_children children; /* of `processes` and `command` */
	enum perfring_tracer_source source;
};

struct perfring_tracer;

/**
 * Starts tracing into `sleeps`, which must outlive the tracer, and runs the command. By default it
 * tries each source that can serve the options. If none works, or the one that was asked for does
 * not, it fails with the reason.
 */
PERFRING_API int perfring_tracer_new(struct perfring_tracer **tracer,
				     struct perfring_sleeps *sleeps,
				     const struct perfring_tracer_options *options,
				     struct perfring_error *error);

/**
 * Frees a tracer. Its targets carry on. Closing a tracepoint takes the kernel tens of milliseconds.
 * A forked child may free its copy, which leaves the parent's trace as it is.
 */
PERFRING_API void perfring_tracer_free(struct perfring_tracer *tracer);

/**
 * Does the tracer's work until there is a record, passes that to the join, and gives it to you
 * too. The timeout and the results are those of `perfring_stream_next`. Call it again at once,
 * since the tracer works only during this call. In a forked child it fails with -EPERM.
 */
PERFRING_API int perfring_tracer_next(struct perfring_tracer *tracer,
				      struct perfring_record *record, int timeout_ms,
				      struct perfring_error *error);

/**
 * Asks the tracer to end. Go on calling `perfring_tracer_next` until it returns 0. This call is
 * async-signal-safe, and any thread may make it.
 */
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
