// SPDX-License-Identifier: MIT
#include "event/vendor.h"

#include "base/error.h"

#ifdef PFR_HAVE_LIBPFM
#include <perfmon/pfmlib.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "event/cores.h"

#define MASK_LIMIT 16

/* pfm_perf_encode_arg_t, whose header brings a copy of the kernel's that clashes with ours. */
struct encoding {
	void *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

/* libpfm keeps its tables in globals, and fills some of them late. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool initialize(void)
{
	pthread_mutex_lock(&lock);
	const bool is_ready = pfm_initialize() == PFM_SUCCESS;
	pthread_mutex_unlock(&lock);

	return is_ready;
}

static bool is_same_mask(const char *a, const char *b)
{
	const size_t length = strcspn(a, ":.=");

	return strcspn(b, ":.=") == length && strncasecmp(a, b, length) == 0;
}

/* libpfm expands a mask into up to a dozen, and overruns its array at 64. */
static bool has_safe_masks(const char *name)
{
	const char *pmu_end = strstr(name, "::");
	const char *event = pmu_end ? pmu_end + 2 : name;
	const char *masks[MASK_LIMIT];
	size_t count = 0;

	for (const char *at = strpbrk(event, ":."); at; at = strpbrk(at + 1, ":.")) {
		for (size_t i = 0; i < count; i++)
			if (is_same_mask(masks[i], at + 1))
				return false;
		if (count == MASK_LIMIT)
			return false;
		masks[count++] = at + 1;
	}
	return true;
}

struct encoded {
	struct perfring_attr raw;
	pfm_pmu_t pmu;
};

/* Returns 1, or 0 if libpfm does not know the event. */
static int encode(struct encoded *encoded, const char *name, struct perfring_error *error)
{
	struct encoding encoding = { .attr = &encoded->raw, .size = sizeof(encoding) };
	pfm_event_info_t event = { .size = sizeof(event) };

	/* libpfm fills only as many bytes as `size` says. This one reaches config2. */
	encoded->raw = (struct perfring_attr){ .size = PERF_ATTR_SIZE_VER1 };
	pthread_mutex_lock(&lock);
	const int ret = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
						  PFM_OS_PERF_EVENT, &encoding);

	if (ret == PFM_SUCCESS)
		pfm_get_event_info(encoding.index, PFM_OS_NONE, &event);
	pthread_mutex_unlock(&lock);

	if (ret == PFM_ERR_NOMEM)
		return PFR_NO_MEMORY(error);
	if (ret == PFM_ERR_NOTFOUND || ret == PFM_ERR_NOTSUPP || ret == PFM_ERR_ATTR)
		return 0;
	if (ret != PFM_SUCCESS)
		return PFR_FAIL(error, EINVAL, "libpfm refuses it: %s", pfm_strerror(ret));
	encoded->pmu = event.pmu;
	return 1;
}

/* libpfm gives only the type of the PMU, and not the CPUs that it serves. */
static int set_defaults_if_its_pmu(const struct pfr_pmu *pmu, void *context,
				   struct perfring_error *error)
{
	struct perfring_attr *attr = context;

	return pmu->type == attr->type ? pfr_pmu_set_defaults(attr, pmu, error) : 0;
}

static int make_attr(struct perfring_attr *attr, const struct encoded *encoded,
		     struct perfring_error *error)
{
	const struct perfring_attr *raw = &encoded->raw;

	perfring_attr_init(attr, raw->type, raw->config);
	attr->config1 = raw->config1;
	attr->config2 = raw->config2;
	/* Intel's architectural events have the same code on every type of core. */
	if (encoded->pmu != PFM_PMU_INTEL_X86_ARCH) {
		const int ret = pfr_pmu_walk(set_defaults_if_its_pmu, attr, error);

		if (ret < 0)
			return ret;
	}
	if (raw->exclude_user || raw->exclude_kernel) {
		attr->exclude_user = raw->exclude_user;
		attr->exclude_kernel = raw->exclude_kernel;
		attr->exclude_hv = 1;
	}
	/* Guests stay out only where the PMU can leave them out, whatever libpfm says. */
	if (!raw->exclude_guest) {
		attr->exclude_guest = 0;
		attr->exclude_host = raw->exclude_host;
	}
	return 0;
}

/* Returns 1 if it added the event, and 0 if libpfm does not know it. */
static int add_event(pfr_attrs *attrs, const char *name, struct perfring_error *error)
{
	struct encoded encoded;
	struct perfring_attr attr;
	int ret = encode(&encoded, name, error);

	if (ret <= 0)
		return ret;
	ret = make_attr(&attr, &encoded, error);
	if (ret < 0)
		return ret;
	attr.name[0] = '\0';
	return PFR_VECTOR_PUSH(attrs, attr) ? 1 : PFR_NO_MEMORY(error);
}

static bool get_hardware_pmu(pfm_pmu_info_t *pmu, int id)
{
	*pmu = (pfm_pmu_info_t){ .size = sizeof(*pmu) };
	if (id == PFM_PMU_PERF_EVENT || id == PFM_PMU_PERF_EVENT_RAW)
		return false;
	return pfm_get_pmu_info((pfm_pmu_t)id, pmu) == PFM_SUCCESS && pmu->is_present;
}

/* libpfm gives the event of the first type of core that has it. This takes those of all. */
static int add_for_each_core_type(pfr_attrs *attrs, const char *name, struct perfring_error *error)
{
	char qualified[sizeof(attrs->items->name)];
	pfm_pmu_info_t pmu;

	for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		if (id == PFM_PMU_INTEL_X86_ARCH || !get_hardware_pmu(&pmu, id) ||
		    pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		if (snprintf(qualified, sizeof(qualified), "%s::%s", pmu.name, name) >=
		    (int)sizeof(qualified))
			return PFR_FAIL(error, E2BIG, "a vendor's name has at most %zu bytes",
					sizeof(qualified) - 1);

		const int ret = add_event(attrs, qualified, error);

		if (ret < 0)
			return ret;
		if (ret > 0)
			memcpy(attrs->items[attrs->count - 1].name, qualified, sizeof(qualified));
	}
	return 1;
}

int pfr_vendor_parse(pfr_attrs *attrs, const char *name, struct perfring_error *error)
{
	const struct pfr_cores *cores;

	if (!has_safe_masks(name))
		return PFR_FAIL(error, EINVAL,
				"a vendor's event has at most %d masks and modifiers, each once",
				MASK_LIMIT);
	if (!initialize())
		return 0;

	int ret = add_event(attrs, name, error);

	if (ret <= 0 || strstr(name, "::"))
		return ret;
	ret = pfr_cores_get(&cores, error);
	if (ret < 0)
		return ret;
	if (cores->count < 2 || !pfr_core_of_attr(cores, &attrs->items[attrs->count - 1]))
		return 1;
	attrs->count--;
	return add_for_each_core_type(attrs, name, error);
}

/* One name for each unit mask, or the event's own if it has none. */
static int list_event(const char *pmu, int index, const struct pfr_listener *listener)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_masks = false;
	char name[256];

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return 0;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		snprintf(name, sizeof(name), "%s::%s:%s", pmu, event.name, mask.name);

		const int ret =
			pfr_listener_tell(listener, name, mask.desc, PERFRING_EVENTS_VENDOR);

		if (ret < 0)
			return ret;
	}
	if (has_masks)
		return 0;
	snprintf(name, sizeof(name), "%s::%s", pmu, event.name);
	return pfr_listener_tell(listener, name, event.desc, PERFRING_EVENTS_VENDOR);
}

/* The tables of hardware PMUs are constant, so the listener runs unlocked and may parse names. */
int pfr_vendor_list(const struct pfr_listener *listener)
{
	pfm_pmu_info_t pmu;

	if (!initialize())
		return 0;
	for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		if (!get_hardware_pmu(&pmu, id))
			continue;
		for (int i = pmu.first_event; i != -1; i = pfm_get_event_next(i)) {
			const int ret = list_event(pmu.name, i, listener);

			if (ret < 0)
				return ret;
		}
	}
	return 0;
}
#else
int pfr_vendor_parse(pfr_attrs *attrs, const char *name, struct perfring_error *error)
{
	(void)attrs, (void)name, (void)error;
	return 0;
}

int pfr_vendor_list(const struct pfr_listener *listener)
{
	(void)listener;
	return 0;
}
#endif
