/* SPDX-License-Identifier: MIT */
/* A join that is fed scripted records, with no kernel. It checks what must always hold. */
#ifndef TESTS_SLEEP_STAGE_H
#define TESTS_SLEEP_STAGE_H

#include <perfring/sleep.h>

#include "sleep/notes.h"
#include "sleep/payload.h"

#define STAGE_THREADS 8
#define STAGE_PLACES 8

enum act {
	ACT_OUT,
	ACT_PREEMPTED,
	ACT_IN,
	ACT_SAMPLE,    /* at `place`, with `value` as its prev_state */
	ACT_WAKE,      /* from `place`, of the task whose root id is `value` */
	ACT_INTERRUPT, /* the same, from an interrupt */
	ACT_STAT,      /* reports a sleep of this thread's, of `value` nanoseconds */
	ACT_READ,      /* saw `place`, during the last `value` nanoseconds */
	ACT_NOTE,      /* `value` is an enum pfr_note */
	ACT_FORK,
	ACT_DESCRIBE,
	ACT_EXEC, /* a `value` gives the thread another name than the rest have */
	ACT_EXIT,
	ACT_LOST,
	ACT_MAP,
	ACT_COUNT,
};

struct step {
	uint64_t time;
	enum act act;
	int32_t tid;
	uint64_t place; /* from 1; it becomes the one frame of a stack */
	uint64_t value;
	int32_t next; /* the root id of the task that an ACT_SAMPLE switches to */
	int32_t cpu;
	uint8_t flags; /* of a payload */
	uint32_t serial;
};

/* Which events the stream has. */
enum cast {
	CAST_TRACER,
	CAST_SCHEDSTAT,	       /* a tracer's, with sched_stat_sleep */
	CAST_PERF_TRACEPOINTS, /* no SWITCH records, and no notes */
	CAST_PERF_SCHEDSTAT,   /* those, with sched_stat_sleep */
	CAST_PAYLOADS, /* an ACT_SAMPLE is a whole switch, with `value` as its enum perfring_state
			*/
};

/* What came out, over all windows. Threads are by id. */
extern struct outcome {
	struct perfring_thread threads[STAGE_THREADS];
	uint64_t rows;
	uint64_t by_place[STAGE_PLACES]; /* of sleeps; 0 is no stack */
	uint64_t by_thread[STAGE_THREADS][STAGE_PLACES];
	uint64_t by_ending[PERFRING_ENDING_EXIT + 1];
	uint64_t estimated, preempted;
	uint64_t given, given_after_totals; /* counts of sleeps */
	struct perfring_sleep last;	    /* of those that are no sums */
	struct perfring_window window;
	uint64_t windows;
} outcome;

/* Tracepoints give ids that are `root_offset` higher, as a pid namespace would. */
void stage_open(struct perfring_sleeps_options options, enum cast events, int32_t root_offset);
void stage_play(struct step step);
void stage_close(void);

#endif
