/* SPDX-License-Identifier: MIT */
/* Where counters are opened: on the task or on CPUs, for which types of core, and in which groups.
 */
#ifndef PFR_EVENT_PLACEMENT_H
#define PFR_EVENT_PLACEMENT_H

#include <perfring/event.h>

/* For a leader that the PMU needs, and that the caller did not ask for. */
#define PFR_NO_EVENT SIZE_MAX

struct pfr_member {
	struct perfring_attr attr;
	size_t event;	  /* the index of the caller's attr, or PFR_NO_EVENT */
	bool is_of_cores; /* a core's counters count it */
	bool is_unscaled; /* it follows a task, but not on every type of core */
	bool is_partial;  /* it names no type of core, and yet some type does not count it */
};

enum pfr_place {
	PFR_ON_TASK,
	PFR_ON_CPU,
	PFR_ON_DESCENDANTS, /* a probe on one CPU, which stands in for an inherited one */
};

/* One group for the kernel, its leader first. */
struct pfr_placement {
	enum pfr_place place;
	int cpu; /* -1 on a task */
	bool inherit;
	const struct pfr_member *members;
	size_t count;
};

typedef int pfr_placement_fn(const struct pfr_placement *placement, void *context,
			     struct perfring_error *error);

/* Calls `receive` for each group that it takes to count the attrs, until that fails. */
int pfr_place_counters(const struct perfring_attr *attrs, size_t count,
		       const struct perfring_counters_options *options, pfr_placement_fn *receive,
		       void *context, struct perfring_error *error);

#endif
