/* SPDX-License-Identifier: MIT */
/* The events that a capture is to open, with their options. They are final once it is sealed. */
#ifndef PFR_CAPTURE_PLAN_H
#define PFR_CAPTURE_PLAN_H

#include <perfring/capture.h>

#include "base/cpus.h"
#include "capture/notices.h"
#include "event/uprobes.h"

#define PFR_LANES 4U

struct pfr_plan;

struct pfr_planned_event {
	const struct perfring_attr *attr;
	const struct perfring_layout *layout;
	struct perfring_capture_event_options options;
	bool is_probe; /* a kprobe or uprobe, which a task cannot inherit as it is */
	enum pfr_uprobe_kind uprobe;
};

/* The events are declared in `stream`, under the same indexes. */
int pfr_plan_new(struct pfr_plan **plan, struct perfring_stream *stream,
		 struct pfr_notices *notices, struct perfring_error *error);
void pfr_plan_free(struct pfr_plan *plan);

/* As perfring_capture_add and perfring_capture_configure. */
int pfr_plan_add(struct pfr_plan *plan, const struct perfring_attr *given, void *context,
		 struct perfring_error *error);
int pfr_plan_configure(struct pfr_plan *plan, size_t index,
		       const struct perfring_capture_event_options *given,
		       struct perfring_error *error);

/* Checks that the events can give something on `cpus`, and adds the side band if it is wanted. */
int pfr_plan_complete(struct pfr_plan *plan, bool wants_side_band, const struct pfr_cpus *cpus,
		      struct perfring_error *error);

void pfr_plan_seal(struct pfr_plan *plan);
bool pfr_plan_is_sealed(const struct pfr_plan *plan);

size_t pfr_plan_count(const struct pfr_plan *plan);
const struct pfr_planned_event *pfr_plan_event(const struct pfr_plan *plan, size_t index);

/* Returns -ENOENT unless there is such an event. */
int pfr_plan_check_index(const struct pfr_plan *plan, size_t index, struct perfring_error *error);

/* The index of the event that gives FORK, EXIT, COMM and MMAP2 records, or -1. */
int pfr_plan_side_band(const struct pfr_plan *plan);

/* The first return uprobe among the targets' events, or NULL. */
const struct pfr_planned_event *pfr_plan_return_uprobe(const struct pfr_plan *plan);

/* Whether tasks inherit the event as a tracepoint: see event/uprobes.h. */
bool pfr_plan_converts(const struct pfr_plan *plan, const struct pfr_planned_event *event);

/* Whether it is a probe that follows new tasks from every CPU: see event/descendants.h. */
bool pfr_plan_follows(const struct pfr_plan *plan, const struct pfr_planned_event *event);

/* Whether descriptors that are opened from now on start disabled. */
void pfr_plan_set_paused(struct pfr_plan *plan, size_t index, bool paused);

/* Events `first` up to `end` share a group. */
struct pfr_group {
	size_t first, end;
};

/* The group that event `first` leads. It is empty past the last event. */
struct pfr_group pfr_plan_group_from(const struct pfr_plan *plan, size_t first);

#define PFR_FOR_EACH_GROUP(group, plan)                                                            \
	for (struct pfr_group group = pfr_plan_group_from(plan, 0); (group).first < (group).end;   \
	     (group) = pfr_plan_group_from(plan, (group).end))

bool pfr_plan_group_runs_on(const struct pfr_plan *plan, struct pfr_group group, int cpu);

#endif
