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

static inline void pfr_cpus_add(struct pfr_cpus *cpus, int cpu)
{
	cpus->bits[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static inline void pfr_cpus_remove(struct pfr_cpus *cpus, int cpu)
{
	cpus->bits[cpu / 64] &= ~(UINT64_C(1) << cpu % 64);
}

/* Removes the CPUs that `other` lacks. */
void pfr_cpus_intersect(struct pfr_cpus *cpus, const struct pfr_cpus *other);

/* The lowest member above `cpu`, or -1. Start with -1. */
int pfr_cpus_next(const struct pfr_cpus *cpus, int cpu);

size_t pfr_cpus_count(const struct pfr_cpus *cpus);

/* Declares `cpu`, each member in turn. Members may be removed meanwhile. */
#define PFR_FOR_EACH_CPU(cpu, cpus)                                                                \
	for (int cpu = pfr_cpus_next(cpus, -1); (cpu) >= 0; (cpu) = pfr_cpus_next(cpus, cpu))

#endif
