/* SPDX-License-Identifier: MIT */
/* How large a capture's rings are. A lane has one ring on each CPU, all of one size. */
#ifndef PFR_CAPTURE_LANES_H
#define PFR_CAPTURE_LANES_H

#include "capture/plan.h"

struct pfr_lane {
	size_t ring_size; /* 0 if no event uses the lane */
	size_t smallest;  /* below this, its largest record would hardly fit */
	size_t largest_record;
	size_t first_event;
};

struct pfr_lanes {
	struct pfr_lane items[PFR_LANES];
};

/* What the rings have to fit into. */
struct pfr_ring_limits {
	size_t chosen_size; /* the caller's, or 0 */
	size_t cpu_count;
	uint64_t available_memory;
};

/* Sizes the lanes to their events, and then to the limits. */
int pfr_lanes_size(struct pfr_lanes *lanes, const struct pfr_plan *plan,
		   const struct pfr_ring_limits *limits, struct pfr_notices *notices,
		   struct perfring_error *error);

/* Halves the largest rings that can spare it. Returns their new size, or 0 if none can. */
size_t pfr_lanes_shrink(struct pfr_lanes *lanes);

#endif
