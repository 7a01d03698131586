/* SPDX-License-Identifier: MIT */
/* Sets of CPUs, written as the kernel writes them: "0,2,16-27". */
#ifndef PFR_BASE_CPUS_H
#define PFR_BASE_CPUS_H

#include <perfring/base.h>

#define PFR_CPU_LIMIT 8192

struct pfr_cpus {
	uint64_t bits[PFR_CPU_LIMIT / 64];
};

int pfr_cpus_parse(struct pfr_cpus *cpus, const char *text, struct perfring_error *error);

/* The CPUs that `text` names, each of which must be online; all that are if it is NULL. */
int pfr_cpus_choose(struct pfr_cpus *cpus, const char *text, struct perfring_error *error);

static inline bool pfr_cpus_has(const struct pfr_cpus *cpus, int cpu)
{
	return cpu >= 0 && cpu < PFR_CPU_LIMIT && (cpus->bits[cpu / 64] >> cpu % 64 & 1);
}

/* The lowest member above `cpu`, or -1. Start with -1. */
int pfr_cpus_next(const struct pfr_cpus *cpus, int cpu);

size_t pfr_cpus_count(const struct pfr_cpus *cpus);

#endif
