/* SPDX-License-Identifier: MIT */
/* Puts what ran before into a capture's stream, as records of its side band. */
#ifndef PFR_CAPTURE_DESCRIPTION_H
#define PFR_CAPTURE_DESCRIPTION_H

#include "capture/parts.h"

/* A description is made after the events are open, so that it misses nothing, and dated before. */
struct pfr_description {
	const struct pfr_capture_parts *parts;
	uint64_t time;
	struct perfring_error *error;
};

/* A perfring_describe_fn, whose context is a struct pfr_description. */
int pfr_description_emit(const struct perfring_record *record, void *context);

/* A process that has ended meanwhile is no failure. */
int pfr_description_add_process(struct pfr_description *description, pid_t pid);

int pfr_description_add_system(struct pfr_description *description);

/* The processes in and below the cgroup folder `fd`. */
int pfr_description_add_cgroup(struct pfr_description *description, int fd);

#endif
