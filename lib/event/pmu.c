// SPDX-License-Identifier: MIT
#include "event/pmu.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/host.h"
#include "event/text.h"

#define DEVICES "%s/bus/event_source/devices"

int pfr_pmu_list_folder(pfr_names *names, const char *pmu, const char *folder, const char *pattern,
			struct perfring_error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICES "/%s/%s", pfr_sysfs(), pmu, folder);
	return pfr_folder_list(names, AT_FDCWD, path, pattern, error);
}

int pfr_pmu_list(pfr_names *names, const char *pattern, struct perfring_error *error)
{
	return pfr_pmu_list_folder(names, "", "", pattern, error);
}

int pfr_pmu_read(char *text, size_t capacity, const char *pmu, const char *folder, const char *file,
		 struct perfring_error *error)
{
	char whole[4097];
	const ssize_t length = pfr_read_text(whole, sizeof(whole), DEVICES "/%s/%s%s", pfr_sysfs(),
					     pmu, folder, file);

	text[0] = '\0';
	if (length == -ENOENT || length == -ENOTDIR || length == -EISDIR || length == -ENAMETOOLONG)
		return 0;
	if (length < 0)
		return PFR_FAIL(error, (int)-length, "cannot read %s/%s%s in sysfs: %s", pmu,
				folder, file, strerror((int)-length));
	if ((size_t)length >= capacity)
		return PFR_FAIL(error, E2BIG, "%s/%s%s in sysfs is over the limit of %zu bytes",
				pmu, folder, file, capacity - 1);
	memcpy(text, whole, (size_t)length + 1);
	return 1;
}

int pfr_pmu_load(struct pfr_pmu *pmu, const char *name, struct perfring_error *error)
{
	char text[32];
	uint64_t type;
	int ret = pfr_pmu_read(text, sizeof(text), name, "", "type", error);

	if (ret <= 0)
		return ret;
	if (!pfr_parse_number(text, &type) || type > UINT32_MAX)
		return PFR_FAIL(error, EBADMSG, "%s/type in sysfs is not a number", name);
	snprintf(pmu->name, sizeof(pmu->name), "%s", name);
	pmu->type = (uint32_t)type;
	ret = pfr_pmu_read(pmu->cpus, sizeof(pmu->cpus), name, "", "cpus", error);
	if (ret < 0)
		return ret;
	/* Only the PMU of a type of core has a "cpus" file. The name is that of s390's. */
	pmu->is_core = ret > 0 || type == PERF_TYPE_RAW || strcmp(name, "cpum_cf") == 0;
	return 1;
}

int pfr_pmu_walk(pfr_pmu_fn *visit, void *context, struct perfring_error *error)
{
	struct pfr_pmu pmu;
	pfr_names names;
	int ret = pfr_pmu_list(&names, "*", error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(name, &names) {
		ret = pfr_pmu_load(&pmu, *name, error);
		if (ret > 0)
			ret = visit(&pmu, context, error);
		if (ret != 0)
			break;
	}
	pfr_names_free(&names);
	return ret;
}

int pfr_pmu_set_defaults(struct perfring_attr *attr, const struct pfr_pmu *pmu,
			 struct perfring_error *error)
{
	if (pmu->is_core) {
		attr->exclude_guest = 1;
		memcpy(attr->cpus, pmu->cpus, sizeof(attr->cpus));
		return 0;
	}

	const int ret =
		pfr_pmu_read(attr->cpus, sizeof(attr->cpus), pmu->name, "", "cpumask", error);

	return PFR_MIN(ret, 0);
}

uint64_t *pfr_attr_config(struct perfring_attr *attr, const char *name)
{
	static const char *const names[] = { "config", "config1", "config2", "config3", "config4" };
	uint64_t *const words[] = { &attr->config, &attr->config1, &attr->config2, &attr->config3,
				    &attr->config4 };

	for (size_t i = 0; i < PFR_COUNT(names); i++)
		if (strcmp(name, names[i]) == 0)
			return words[i];
	return NULL;
}

int pfr_pmu_set_term(struct perfring_attr *attr, const char *pmu, const char *term, uint64_t value,
		     struct perfring_error *error)
{
	char format[256];
	struct pfr_cpus places; /* "config:0-7,32-35" lists bits as others list CPUs */
	const int ret = pfr_pmu_read(format, sizeof(format), pmu, "format/", term, error);

	if (ret <= 0)
		return ret;
	char *bits = format;
	uint64_t *word = pfr_attr_config(attr, strsep(&bits, ":"));

	if (!word || !bits || pfr_cpus_parse(&places, bits, NULL) < 0 ||
	    pfr_cpus_next(&places, 63) >= 0)
		return PFR_FAIL(error, EBADMSG, "%s/format/%s in sysfs is not like config:0-7", pmu,
				term);
	const size_t width = pfr_cpus_count(&places);

	if (width < 64 && value >> width)
		return PFR_FAIL(error, ERANGE, "%s is at most %#llx, not %#" PRIx64, term,
				(1ULL << width) - 1, value);
	for (int bit = pfr_cpus_next(&places, -1); bit >= 0; bit = pfr_cpus_next(&places, bit)) {
		*word &= ~(1ULL << bit);
		*word |= (value & 1) << bit;
		value >>= 1;
	}
	return 1;
}

bool pfr_attr_serves_cpu(const struct perfring_attr *attr, int cpu)
{
	struct pfr_cpus cpus;

	if (!attr->cpus[0])
		return true;
	return pfr_cpus_parse(&cpus, attr->cpus, NULL) == 0 && pfr_cpus_has(&cpus, cpu);
}

int pfr_attr_is_probe(const struct perfring_attr *attr, struct perfring_error *error)
{
	static const char *const names[] = { "kprobe", "uprobe" };
	struct pfr_pmu pmu;

	if (attr->type < PERF_TYPE_MAX)
		return 0;
	if (attr->probe[0])
		return 1;
	/* A kprobe at an address has no `probe`, and nor has one whose config1 the caller set. */
	for (size_t i = 0; i < PFR_COUNT(names); i++) {
		const int ret = pfr_pmu_load(&pmu, names[i], error);

		if (ret < 0)
			return ret;
		if (ret > 0 && pmu.type == attr->type)
			return 1;
	}
	return 0;
}
