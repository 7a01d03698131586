/* SPDX-License-Identifier: MIT */
/* The events of the perf source: the best set that the kernel lets this user have. */
#ifndef PFR_TRACER_PERF_EVENTS_H
#define PFR_TRACER_PERF_EVENTS_H

#include "tracer/trace.h"

/* What was added. Each is -1 if there is none. */
struct pfr_perf_events {
	int stacks;	/* the event that samples switches; the targets' wakers are in its group */
	int all_wakers; /* the event for the wake-ups of the whole system */
	/* Closing the last user of a tracepoint is slow, so close this after the others open. */
	int probe_fd;
};

/* Returns how many stacks to take in a second, or 0 for all of them. */
uint32_t pfr_perf_budget(const struct perfring_tracer_options *options);

/* Sets `*is_refused` if not even SWITCH records are permitted. */
int pfr_perf_add_events(struct pfr_perf_events *events, struct pfr_trace *trace, bool *is_refused,
			struct perfring_error *error);

#endif
