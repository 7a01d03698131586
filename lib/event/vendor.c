// SPDX-License-Identifier: MIT
/* The names that CPU vendors give their events, from libpfm. */
#include "base/error.h"
#include "event/names.h"

#ifdef PFR_HAVE_LIBPFM
#include <perfmon/pfmlib.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define PART_LIMIT 16

/* pfm_perf_encode_arg_t, whose header brings a copy of the kernel's that clashes with ours. */
struct encoding {
	void *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

/* libpfm keeps its tables in globals, and fills some of them late. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* libpfm expands a mask into up to a dozen, and overruns its array at 64. */
static bool has_safe_parts(const char *name)
{
	const char *pmu_end = strstr(name, "::");
	const char *parts[PART_LIMIT];
	size_t count = 0;

	for (const char *at = pmu_end ? pmu_end + 2 : name; (at = strpbrk(at, ":."));) {
		const size_t length = strcspn(++at, ":.=");

		for (size_t i = 0; i < count; i++)
			if (strcspn(parts[i], ":.=") == length &&
			    strncasecmp(parts[i], at, length) == 0)
				return false;
		if (count == PART_LIMIT)
			return false;
		parts[count++] = at;
	}
	return true;
}

static int encode(struct perfring_attr *raw, const char *name)
{
	struct encoding encoding = { .attr = raw, .size = sizeof(encoding) };

	pthread_mutex_lock(&lock);
	int ret = pfm_initialize();

	if (ret == PFM_SUCCESS)
		ret = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
						PFM_OS_PERF_EVENT, &encoding);
	pthread_mutex_unlock(&lock);
	return ret;
}

/* libpfm gives only the type of the PMU, and not the CPUs that it serves. */
static int find_cpus(struct perfring_attr *attr, struct perfring_error *error)
{
	struct pfr_pmu pmu;
	pfr_names names;
	int ret = pfr_pmu_list(&names, "", "", "*", error);

	for (size_t i = 0; ret >= 0 && i < names.count; i++) {
		ret = pfr_pmu_load(&pmu, names.items[i], error);
		if (ret > 0 && pmu.type == attr->type)
			ret = pfr_pmu_adopt(attr, &pmu, error);
	}
	pfr_names_free(&names);
	return ret < 0 ? ret : 1;
}

int pfr_vendor_parse(struct perfring_attr *attr, const char *name, struct perfring_error *error)
{
	struct perfring_attr raw = { 0 };

	if (!has_safe_parts(name))
		return PFR_FAIL(error, EINVAL,
				"a vendor's event has at most %d masks and modifiers, each once",
				PART_LIMIT);

	const int ret = encode(&raw, name);

	if (ret == PFM_ERR_NOMEM)
		return PFR_NO_MEMORY(error);
	if (ret == PFM_ERR_NOTFOUND || ret == PFM_ERR_NOTSUPP || ret == PFM_ERR_ATTR)
		return 0;
	if (ret != PFM_SUCCESS)
		return PFR_FAIL(error, EINVAL, "libpfm refuses it: %s", pfm_strerror(ret));
	perfring_attr_init(attr, raw.type, raw.config);
	attr->config1 = raw.config1;
	attr->config2 = raw.config2;
	if (raw.exclude_user || raw.exclude_kernel) {
		attr->exclude_user = raw.exclude_user;
		attr->exclude_kernel = raw.exclude_kernel;
		attr->exclude_hv = 1;
	}
	return find_cpus(attr, error);
}

/* One name for each unit mask, or the event's own if it has none. */
static int list_event(const char *pmu, int index, perfring_event_fn *receive, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	char name[256];
	struct perfring_event_info info = { name, NULL, PERFRING_EVENTS_VENDOR };
	int ret = 0;

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return 0;
	for (int i = 0; ret >= 0 && i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		snprintf(name, sizeof(name), "%s::%s:%s", pmu, event.name, mask.name);
		info.description = mask.desc ? mask.desc : "";
		ret = receive(&info, context);
	}
	if (info.description)
		return ret;
	snprintf(name, sizeof(name), "%s::%s", pmu, event.name);
	info.description = event.desc ? event.desc : "";
	return receive(&info, context);
}

/* The tables of hardware PMUs are constant, so `receive` runs unlocked and may parse names. */
int pfr_vendor_list(perfring_event_fn *receive, void *context)
{
	int ret = 0;

	pthread_mutex_lock(&lock);
	const bool is_ready = pfm_initialize() == PFM_SUCCESS;
	pthread_mutex_unlock(&lock);

	for (int id = PFM_PMU_NONE; is_ready && ret >= 0 && id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (id == PFM_PMU_PERF_EVENT || id == PFM_PMU_PERF_EVENT_RAW ||
		    pfm_get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present)
			continue;
		for (int i = pmu.first_event; ret >= 0 && i != -1; i = pfm_get_event_next(i))
			ret = list_event(pmu.name, i, receive, context);
	}
	return ret;
}
#else
int pfr_vendor_parse(struct perfring_attr *attr, const char *name, struct perfring_error *error)
{
	(void)attr, (void)name, (void)error;
	return 0;
}

int pfr_vendor_list(perfring_event_fn *receive, void *context)
{
	(void)receive, (void)context;
	return 0;
}
#endif
