/* SPDX-License-Identifier: MIT */
/* A forked copy of the test to trace, and all that the join says of it. */
#ifndef TESTS_TRACER_SUBJECT_H
#define TESTS_TRACER_SUBJECT_H

#include <perfring/sleep.h>

#include "base/clock.h"
#include "base/vector.h"
#include "tracer/need-bpf.h"

#define MS PFR_MILLISECOND

/* Of the names in these, only those of wakers are still valid. */
extern struct found {
	struct perfring_system *system;
	struct perfring_sleeps *join;
	PFR_VECTOR(struct perfring_sleep) sleeps; /* all but the SKIPPED */
	PFR_VECTOR(struct perfring_thread) threads;
	PFR_VECTOR(struct perfring_window) windows;
} found;

/* Returns zeroed memory that later subjects share with the test. */
void *share(size_t size);

/* Forks a process that runs `body` and exits. It dies with the test. */
pid_t start_subject(void (*body)(void));

/* In a subject: says that it is ready to be traced, and waits until it is. */
void await_tracer(void);

/* Returns when the subject has called await_tracer. */
void await_subject(void);

/* Makes `found` ready for records. `interval` may be 0. */
void open_join(uint64_t interval);

/* Starts to trace the subject `pid`, with `options` otherwise, and lets it go on. */
struct perfring_tracer *begin_trace(pid_t pid, struct perfring_tracer_options options,
				    uint64_t interval);

/* The same, for `options` that name their own targets. */
struct perfring_tracer *begin_trace_of(struct perfring_tracer_options options, uint64_t interval);

/* Runs the tracer to its end, frees it, and finishes the join. */
void finish_trace(struct perfring_tracer *tracer);

/* Does both, for a new subject that runs `body`. Returns its process id. */
pid_t trace(void (*body)(void), struct perfring_tracer_options options);

/* `stack` may be NULL. */
bool has_function(const struct perfring_stack *stack, const char *function);

/* Returns the longest sleep in `function`, of which there must be one. */
const struct perfring_sleep *longest_in(const char *function);

/* Returns a thread's totals over all windows. Its `tid` is 0 if it has none. */
struct perfring_thread totals_of(pid_t tid);

void nap(uint64_t nanoseconds);

/* Two threads of a subject: each `ping` waits for the answer of the one that `start_echo` made. */
void start_echo(void);
void ping(void);

/* Gives the test a network of its own, and both ends of a TCP connection in it. */
void connect_over_loopback(int ends[2]);

/* Of `count` events. Some hosts' kernels do not run BPF programs at every switch. */
size_t may_be_missed(size_t count);

void set_online(int cpu, bool is_online);

/* From now on perf_event_open fails in this process, as it does in many containers. */
void forbid_perf_events(void);

/* Skips the test unless tracepoints can be sampled, and stacks unwound. */
void need_tracepoints(void);

#endif
