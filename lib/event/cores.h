/* SPDX-License-Identifier: MIT */
/* The types of core that this machine has, and which of them an event is for. */
#ifndef PFR_EVENT_CORES_H
#define PFR_EVENT_CORES_H

#include "event/pmu.h"

#define PFR_CORE_TYPE_LIMIT 8

/* The PMUs of the cores: none in most virtual machines, several on a hybrid one. */
struct pfr_cores {
	struct pfr_pmu pmus[PFR_CORE_TYPE_LIMIT];
	size_t count;
};

/* Reads them once for the process. */
int pfr_cores_get(const struct pfr_cores **cores, struct perfring_error *error);

/* The type of core that `cpu` is, or NULL. */
const struct pfr_pmu *pfr_core_of_cpu(const struct pfr_cores *cores, int cpu);

/* The type of core that the attr names, or NULL. */
const struct pfr_pmu *pfr_core_of_attr(const struct pfr_cores *cores,
				       const struct perfring_attr *attr);

/* Whether a core's counters count the event, on any type of core or on one. */
bool pfr_attr_is_of_cores(const struct perfring_attr *attr, const struct pfr_cores *cores);

/* Whether it is an event of the cores that does not say which type of core. */
bool pfr_attr_is_for_any_core(const struct perfring_attr *attr);

/* Makes such an event one of `core` alone. */
void pfr_attr_bind(struct perfring_attr *attr, const struct pfr_pmu *core);

/* The `type` of the PMU that counts the event. */
uint32_t pfr_attr_pmu_type(const struct perfring_attr *attr);

/*
 * The types of core that lack a generic event which others have, as bits by index in `cores`. If
 * all lack it the result is 0, so that opening it fails with the reason.
 */
unsigned int pfr_cores_lacking(const struct pfr_cores *cores, const struct perfring_attr *attr);

/* Returns 1 if some type of core lacks the event, and lists in `cpus` those that have it. Else 0.
 */
int pfr_attr_narrow_to_cores(struct perfring_attr *attr, struct perfring_error *error);

/* Intel's topdown events are shares of this one, which must lead their group. */
#define PFR_SLOTS_CONFIG 0x400U

bool pfr_attr_needs_slots(const struct perfring_attr *attr, const struct pfr_cores *cores);

#endif
