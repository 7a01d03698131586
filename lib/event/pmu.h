/* SPDX-License-Identifier: MIT */
/* The PMUs that sysfs describes. */
#ifndef PFR_EVENT_PMU_H
#define PFR_EVENT_PMU_H

#include <perfring/event.h>

#include "tracepoint/folder.h"

struct pfr_pmu {
	char name[128];
	uint32_t type;
	bool is_core; /* it follows tasks, and has the generic hardware events */
	char cpus[sizeof((struct perfring_attr){ 0 }.cpus)]; /* of one type of core */
};

/* Lists the names that match `pattern` in `folder` of a PMU, or with both "" the PMUs. */
int pfr_pmu_list(pfr_names *names, const char *pmu, const char *folder, const char *pattern,
		 struct perfring_error *error);

/* Reads the file `folder` + `file` of a PMU. Returns 1, or 0 and "" if there is none. */
int pfr_pmu_read(char *text, size_t capacity, const char *pmu, const char *folder, const char *file,
		 struct perfring_error *error);

/* Returns 1, or 0 if there is no such PMU. */
int pfr_pmu_load(struct pfr_pmu *pmu, const char *name, struct perfring_error *error);

/* Gives an attr of the PMU's type the CPUs and the defaults that go with it. */
int pfr_pmu_adopt(struct perfring_attr *attr, const struct pfr_pmu *pmu,
		  struct perfring_error *error);

/* Puts `value` where the PMU's format for `term` says. Returns 1, or 0 if it has no such term. */
int pfr_pmu_set(struct perfring_attr *attr, const char *pmu, const char *term, uint64_t value,
		struct perfring_error *error);

/* The word that `name`, from "config" to "config4", stands for, or NULL. */
uint64_t *pfr_attr_config(struct perfring_attr *attr, const char *name);

#define PFR_CORE_TYPE_LIMIT 8

/* The PMUs of the cores: none in most virtual machines, several on a hybrid one. */
struct pfr_cores {
	struct pfr_pmu pmus[PFR_CORE_TYPE_LIMIT];
	size_t count;
};

/* Reads them once for the process. */
int pfr_cores_get(const struct pfr_cores **cores, struct perfring_error *error);

/* Whether it is an event of the cores that does not say which type of core. */
bool pfr_attr_is_for_any_core(const struct perfring_attr *attr);

/* Makes such an event one of `core` alone. */
void pfr_attr_bind(struct perfring_attr *attr, const struct pfr_pmu *core);

#endif
