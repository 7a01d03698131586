/* SPDX-License-Identifier: MIT */
/*
 * The kernel's events. They are opened and closed in sets: one descriptor for each event and CPU.
 */
#ifndef PFR_CAPTURE_DESCRIPTORS_H
#define PFR_CAPTURE_DESCRIPTORS_H

#include "capture/filter.h"

struct pfr_descendants;
struct pfr_descriptors;
struct pfr_event_set;

/* Which of the planned events a set has. */
enum pfr_selection {
	PFR_SELECT_TARGET_EVENTS, /* all but the system-wide ones and, if inherited,
				     PFR_SELECT_PROBES */
	PFR_SELECT_SYSTEM_WIDE,
	PFR_SELECT_PROBES, /* as pfr_plan_follows tells */
	PFR_SELECT_SIDE_BAND,
};

/* Which tasks a set watches. */
struct pfr_scope {
	enum pfr_selection selection;
	pid_t pid; /* as perf_event_open takes it */
	bool is_cgroup;
	bool inherit;
	bool only_threads_inherit;
	bool from_exec;
	const struct pfr_descendants *descendants; /* for PFR_SELECT_PROBES */
};

int pfr_descriptors_new(struct pfr_descriptors **descriptors, struct perfring_stream *stream,
			const struct pfr_plan *plan, const struct pfr_rings *rings,
			struct pfr_repeats *repeats, struct pfr_filter *filter,
			struct perfring_error *error);
void pfr_descriptors_free(struct pfr_descriptors *descriptors);

/* How many events a set of this scope has on each CPU. */
size_t pfr_descriptors_per_cpu(const struct pfr_descriptors *descriptors,
			       const struct pfr_scope *scope);

/*
 * Opens a whole set or nothing, on one CPU. For a task, `cpu` is -1: its set is on every CPU that
 * has rings, and waits there for one that is not in `online` to come back.
 */
int pfr_descriptors_open(struct pfr_descriptors *descriptors, const struct pfr_scope *scope,
			 int cpu, const struct pfr_cpus *online, struct pfr_event_set **set,
			 struct perfring_error *error);

/* Closes a set, and keeps its records and counts. Accepts NULL. */
void pfr_descriptors_retire(struct pfr_descriptors *descriptors, struct pfr_event_set *set);

/* Keeps all of a set's records from the caller. */
void pfr_descriptors_mute(struct pfr_descriptors *descriptors, const struct pfr_event_set *set);

/* Closes a set as if it had never been open, also in the tasks that inherited it. Accepts NULL. */
void pfr_descriptors_discard(struct pfr_descriptors *descriptors, struct pfr_event_set *set);

/* Whether some task's set could not be opened on this CPU. */
bool pfr_descriptors_miss_cpu(const struct pfr_descriptors *descriptors, int cpu);

int pfr_descriptors_enable(struct pfr_descriptors *descriptors, size_t event, bool on,
			   struct perfring_error *error);
int pfr_descriptors_disable_all(struct pfr_descriptors *descriptors, struct perfring_error *error);

/* As perfring_capture_read. */
int pfr_descriptors_read(const struct pfr_descriptors *descriptors, size_t event,
			 struct perfring_value *sum, struct perfring_error *error);

/* How many records have found no room in a ring. It needs PERFRING_FORMAT_LOST. */
int pfr_descriptors_lost(const struct pfr_descriptors *descriptors, unsigned int lane, int cpu,
			 uint64_t *lost, struct perfring_error *error);

void pfr_event_set_disable(const struct pfr_event_set *set);

/*
 * For a task that may have inherited the same events: they count only if records show it has not.
 */
void pfr_event_set_doubt(struct pfr_event_set *set);

/* Whether its task may have run since the set was opened. */
bool pfr_event_set_may_have_run(const struct pfr_event_set *set);

/*
 * Its first descriptor, which hangs up with its task and all that inherited it. -1 if it is empty.
 */
int pfr_event_set_fd(const struct pfr_event_set *set);

/* Whether all its descriptors have hung up. This can swallow a ring's wake-up. */
bool pfr_event_set_has_hung_up(const struct pfr_event_set *set);

#endif
