/* SPDX-License-Identifier: MIT */
/* Each sleep of a trace, kept in a temporary file until the end, when its stack can be named. */
#ifndef SLEEPTRACE_TIMELINE_H
#define SLEEPTRACE_TIMELINE_H

#include "findings.h"

struct slice {
	const struct group *group; /* NULL if the sleep's stack was skipped */
	uint64_t start, duration, cpu_wait;
	int32_t pid, tid, waker_pid, waker_tid;
	bool is_preemption;
};

struct timeline;

/* The file is in TMPDIR, or else in /tmp. */
int timeline_new(struct timeline **timeline, struct perfring_error *error);
void timeline_free(struct timeline *timeline);

int timeline_add(struct timeline *timeline, const struct perfring_sleep *sleep,
		 const struct group *group, struct perfring_error *error);

/* Ends the adding, and goes back to the first slice. */
int timeline_rewind(struct timeline *timeline, struct perfring_error *error);

/* Gives the next slice and returns 1, or returns 0 after the last. */
int timeline_next(struct timeline *timeline, struct slice *slice, struct perfring_error *error);

#endif
