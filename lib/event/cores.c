// SPDX-License-Identifier: MIT
#include "event/cores.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/cpus.h"
#include "base/error.h"
#include "event/syscall.h"

/* A generic event names a type of core in the upper half of its config. */
#define CORE_TYPE_SHIFT 32

static int keep_if_core(const struct pfr_pmu *pmu, void *context, struct perfring_error *error)
{
	struct pfr_cores *cores = context;

	if (!pmu->is_core)
		return 0;
	if (cores->count == PFR_CORE_TYPE_LIMIT)
		return PFR_FAIL(error, E2BIG, "this machine has more than %d types of core",
				PFR_CORE_TYPE_LIMIT);
	cores->pmus[cores->count++] = *pmu;
	return 0;
}

int pfr_cores_get(const struct pfr_cores **cores, struct perfring_error *error)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct pfr_cores known;
	static bool is_known;
	int ret = 0;

	pthread_mutex_lock(&lock);
	if (!is_known) {
		known.count = 0;
		ret = pfr_pmu_walk(keep_if_core, &known, error);
		is_known = ret == 0;
	}
	pthread_mutex_unlock(&lock);
	*cores = &known;
	return ret;
}

const struct pfr_pmu *pfr_core_of_cpu(const struct pfr_cores *cores, int cpu)
{
	struct pfr_cpus cpus;

	for (size_t i = 0; i < cores->count; i++)
		if (pfr_cpus_parse(&cpus, cores->pmus[i].cpus, NULL) == 0 &&
		    pfr_cpus_has(&cpus, cpu))
			return &cores->pmus[i];
	return NULL;
}

static bool is_generic_hardware(const struct perfring_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

uint32_t pfr_attr_pmu_type(const struct perfring_attr *attr)
{
	const uint32_t named = (uint32_t)(attr->config >> CORE_TYPE_SHIFT);

	if (!is_generic_hardware(attr))
		return attr->type;
	return named ? named : PERF_TYPE_RAW;
}

bool pfr_attr_is_for_any_core(const struct perfring_attr *attr)
{
	/* On x86 the type of the large cores is PERF_TYPE_RAW too, so only `cpus` tells. */
	if (attr->type == PERF_TYPE_RAW)
		return !attr->cpus[0];
	return is_generic_hardware(attr) && attr->config >> CORE_TYPE_SHIFT == 0;
}

const struct pfr_pmu *pfr_core_of_attr(const struct pfr_cores *cores,
				       const struct perfring_attr *attr)
{
	if (cores->count > 1 && pfr_attr_is_for_any_core(attr))
		return NULL;
	for (size_t i = 0; i < cores->count; i++)
		if (cores->pmus[i].type == pfr_attr_pmu_type(attr))
			return &cores->pmus[i];
	return NULL;
}

bool pfr_attr_is_of_cores(const struct perfring_attr *attr, const struct pfr_cores *cores)
{
	return is_generic_hardware(attr) || attr->type == PERF_TYPE_RAW ||
	       pfr_core_of_attr(cores, attr);
}

void pfr_attr_bind(struct perfring_attr *attr, const struct pfr_pmu *core)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = core->type;
	else
		attr->config |= (uint64_t)core->type << CORE_TYPE_SHIFT;
	memcpy(attr->cpus, core->cpus, sizeof(attr->cpus));
}

unsigned int pfr_cores_lacking(const struct pfr_cores *cores, const struct perfring_attr *attr)
{
	const unsigned int all = (1U << cores->count) - 1;
	unsigned int lacking = 0;

	if (cores->count < 2 || !is_generic_hardware(attr) || !pfr_attr_is_for_any_core(attr))
		return 0;
	for (size_t i = 0; i < cores->count; i++) {
		struct perfring_attr plain = {
			.type = attr->type,
			.config = attr->config,
			.exclude_kernel = 1,
			.exclude_guest = 1,
		};

		pfr_attr_bind(&plain, &cores->pmus[i]);
		if (pfr_is_refused_by_pmu(pfr_event_try(&plain, &PFR_CALLING_THREAD)))
			lacking |= 1U << i;
	}
	return lacking == all ? 0 : lacking;
}

int pfr_attr_narrow_to_cores(struct perfring_attr *attr, struct perfring_error *error)
{
	const struct pfr_cores *cores;
	size_t used = 0;

	if (!is_generic_hardware(attr) || attr->cpus[0])
		return 0;

	const int ret = pfr_cores_get(&cores, error);

	if (ret < 0)
		return ret;

	const unsigned int lacking = pfr_cores_lacking(cores, attr);

	if (!lacking)
		return 0;
	for (size_t i = 0; i < cores->count; i++) {
		if (lacking & 1U << i)
			continue;
		used += (size_t)snprintf(attr->cpus + used, sizeof(attr->cpus) - used, "%s%s",
					 used ? "," : "", cores->pmus[i].cpus);
		if (used >= sizeof(attr->cpus))
			return PFR_FAIL(error, E2BIG, "a list of CPUs has at most %zu bytes",
					sizeof(attr->cpus) - 1);
	}
	return 1;
}

bool pfr_attr_needs_slots(const struct perfring_attr *attr, const struct pfr_cores *cores)
{
	/* They have the event code 0, and the unit masks from 0x80 to 0x87. */
	const bool has_topdown_code =
		!is_generic_hardware(attr) && (attr->config & ~0x700ULL) == 0x8000;
	const struct pfr_pmu *core = pfr_core_of_attr(cores, attr);
	char terms[128];

	return has_topdown_code && core &&
	       pfr_pmu_read(terms, sizeof(terms), core->name, "events/", "slots", NULL) > 0;
}
