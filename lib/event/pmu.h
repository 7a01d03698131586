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

/* Lists the PMUs whose names match `pattern`. */
int pfr_pmu_list(pfr_names *names, const char *pattern, struct perfring_error *error);

/* Lists the names that match `pattern` in a PMU's `folder`: "events" or "format". */
int pfr_pmu_list_folder(pfr_names *names, const char *pmu, const char *folder, const char *pattern,
			struct perfring_error *error);

/* Reads the file `folder` + `file` of a PMU. Returns 1, or 0 and "" if there is none. */
int pfr_pmu_read(char *text, size_t capacity, const char *pmu, const char *folder, const char *file,
		 struct perfring_error *error);

/* Returns 1, or 0 if there is no such PMU. */
int pfr_pmu_load(struct pfr_pmu *pmu, const char *name, struct perfring_error *error);

/* A result other than 0 ends the walk and is passed on. */
typedef int pfr_pmu_fn(const struct pfr_pmu *pmu, void *context, struct perfring_error *error);

/* Visits every PMU, in the order of their names. */
int pfr_pmu_walk(pfr_pmu_fn *visit, void *context, struct perfring_error *error);

/* Gives an attr of the PMU's type the CPUs and the defaults that go with it. */
int pfr_pmu_set_defaults(struct perfring_attr *attr, const struct pfr_pmu *pmu,
			 struct perfring_error *error);

/* Puts `value` where the PMU's format for `term` says. Returns 1, or 0 if it has no such term. */
int pfr_pmu_set_term(struct perfring_attr *attr, const char *pmu, const char *term, uint64_t value,
		     struct perfring_error *error);

/* The word that `name`, from "config" to "config4", stands for, or NULL. */
uint64_t *pfr_attr_config(struct perfring_attr *attr, const char *name);

/* Whether the attr's PMU serves `cpu`. */
bool pfr_attr_serves_cpu(const struct perfring_attr *attr, int cpu);

/* Returns 1 for an event of the kprobe or uprobe PMU, however its attr was made, and else 0. */
int pfr_attr_is_probe(const struct perfring_attr *attr, struct perfring_error *error);

#endif
