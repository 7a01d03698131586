/* SPDX-License-Identifier: MIT */
/*
 * Keeps stacks within a budget. Above it they are off, but for short bursts at random times. The
 * kernel's frequency mode is no substitute: it starves a quiet thread beside a busy one, and stays
 * slow long after a busy phase.
 */
#ifndef PFR_TRACER_PERF_PACE_H
#define PFR_TRACER_PERF_PACE_H

#include "tracer/perf/events.h"

struct pfr_pacer;

/* Returns NULL if memory ran out. `budget` is in stacks a second. Release it with free. */
struct pfr_pacer *pfr_pacer_new(struct pfr_trace *trace, const struct pfr_perf_events *events,
				uint32_t budget);

/* Counts a record, and turns stacks off if it has used up the budget. */
int pfr_pacer_take(struct pfr_pacer *pacer, const struct perfring_record *record,
		   struct perfring_error *error);

/* Runs a burst if one is due, or turns stacks on for good if the rate has fallen. */
int pfr_pacer_step(struct pfr_pacer *pacer, struct perfring_error *error);

bool pfr_pacer_is_thinning(const struct pfr_pacer *pacer);

#endif
