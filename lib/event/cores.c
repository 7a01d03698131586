// SPDX-License-Identifier: MIT
/* The types of core that this machine has. */
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "event/pmu.h"

static int read_cores(struct pfr_cores *cores, struct perfring_error *error)
{
	struct pfr_pmu pmu;
	pfr_names names;
	int ret = pfr_pmu_list(&names, "", "", "*", error);

	cores->count = 0;
	for (size_t i = 0; ret >= 0 && i < names.count; i++) {
		ret = pfr_pmu_load(&pmu, names.items[i], error);
		if (ret <= 0 || !pmu.is_core)
			continue;
		if (cores->count == PFR_CORE_TYPE_LIMIT)
			ret = PFR_FAIL(error, E2BIG, "this machine has more than %d types of core",
				       PFR_CORE_TYPE_LIMIT);
		else
			cores->pmus[cores->count++] = pmu;
	}
	pfr_names_free(&names);
	return PFR_MIN(ret, 0);
}

int pfr_cores_get(const struct pfr_cores **cores, struct perfring_error *error)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct pfr_cores known;
	static bool is_known;

	pthread_mutex_lock(&lock);
	const int ret = is_known ? 0 : read_cores(&known, error);

	is_known = ret == 0;
	pthread_mutex_unlock(&lock);
	*cores = &known;
	return ret;
}

bool pfr_attr_is_for_any_core(const struct perfring_attr *attr)
{
	if (attr->type == PERF_TYPE_RAW)
		return !attr->cpus[0];
	return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
	       attr->config >> 32 == 0;
}

void pfr_attr_bind(struct perfring_attr *attr, const struct pfr_pmu *core)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = core->type;
	else
		attr->config |= (uint64_t)core->type << 32;
	memcpy(attr->cpus, core->cpus, sizeof(attr->cpus));
}
