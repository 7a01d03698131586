// SPDX-License-Identifier: MIT
#include "event/pmu.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/host.h"
#include "event/names.h"

#define DEVICES "%s/bus/event_source/devices"

char *pfr_trim(char *text)
{
	text += strspn(text, PFR_SPACE);
	for (size_t length = strlen(text); length > 0 && strchr(PFR_SPACE, text[length - 1]);)
		text[--length] = '\0';
	return text;
}

bool pfr_parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return isdigit((unsigned char)*text) && *end == '\0' && errno == 0;
}

int pfr_pmu_list(pfr_names *names, const char *pmu, const char *folder, const char *pattern,
		 struct perfring_error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICES "/%s/%s", pfr_sysfs(), pmu, folder);
	return pfr_folder_list(names, AT_FDCWD, path, pattern, error);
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
	pmu->is_core = ret > 0 || type == PERF_TYPE_RAW || strcmp(name, "cpum_cf") == 0;
	return ret < 0 ? ret : 1;
}

int pfr_pmu_adopt(struct perfring_attr *attr, const struct pfr_pmu *pmu,
		  struct perfring_error *error)
{
	attr->exclude_guest |= pmu->is_core;
	memcpy(attr->cpus, pmu->cpus, sizeof(attr->cpus));

	const int ret = pmu->is_core ? 0
				     : pfr_pmu_read(attr->cpus, sizeof(attr->cpus), pmu->name, "",
						    "cpumask", error);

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

int pfr_pmu_set(struct perfring_attr *attr, const char *pmu, const char *term, uint64_t value,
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
	for (int bit = -1; (bit = pfr_cpus_next(&places, bit)) >= 0; value >>= 1)
		*word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
	return 1;
}
