// SPDX-License-Identifier: MIT
#include "base/cpus.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"

#define SPACE " \t\r\n"

static bool take_number(const char **text, unsigned long *number)
{
	char *end;

	*text += strspn(*text, SPACE);
	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoul(*text, &end, 10);
	*text = end + strspn(end, SPACE);
	return true;
}

static bool take_range(const char **text, unsigned long *first, unsigned long *last)
{
	if (!take_number(text, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	++*text;
	return take_number(text, last) && *last >= *first;
}

int pfr_cpus_parse(struct pfr_cpus *cpus, const char *text, struct perfring_error *error)
{
	const char *next = text;
	unsigned long first, last;

	*cpus = (struct pfr_cpus){ 0 };
	do {
		if (!take_range(&next, &first, &last) || (*next != ',' && *next != '\0'))
			return PFR_FAIL(error, EINVAL,
					"\"%s\" is not a list of CPUs; write one like 0,2,16-27",
					text);
		if (last >= PFR_CPU_LIMIT)
			return PFR_FAIL(error, ERANGE, "CPU %lu is past the limit of %d CPUs", last,
					PFR_CPU_LIMIT);
		for (unsigned long cpu = first; cpu <= last; cpu++)
			pfr_cpus_add(cpus, (int)cpu);
	} while (*next++ == ',');
	return 0;
}

int pfr_cpus_choose(struct pfr_cpus *cpus, const char *text, struct perfring_error *error)
{
	char list[4096];
	struct pfr_cpus online;
	const ssize_t length =
		pfr_read_text(list, sizeof(list), "%s/devices/system/cpu/online", pfr_sysfs());

	if (length < 0) {
		errno = (int)-length;
		return PFR_FAIL_ERRNO(error, "cannot read %s/devices/system/cpu/online",
				      pfr_sysfs());
	}

	int ret = pfr_cpus_parse(&online, list, error);

	if (ret < 0)
		return ret;
	ret = pfr_cpus_parse(cpus, text ? text : list, error);
	if (ret < 0)
		return ret;
	PFR_FOR_EACH_CPU(cpu, cpus)
		if (!pfr_cpus_has(&online, cpu))
			return PFR_FAIL(error, ENODEV, "CPU %d is not online; these are: %s", cpu,
					list);
	return 0;
}

void pfr_cpus_intersect(struct pfr_cpus *cpus, const struct pfr_cpus *other)
{
	for (size_t i = 0; i < PFR_COUNT(cpus->bits); i++)
		cpus->bits[i] &= other->bits[i];
}

int pfr_cpus_next(const struct pfr_cpus *cpus, int cpu)
{
	for (cpu++; cpu < PFR_CPU_LIMIT; cpu = (cpu | 63) + 1) {
		const uint64_t rest = cpus->bits[cpu / 64] >> cpu % 64;

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

size_t pfr_cpus_count(const struct pfr_cpus *cpus)
{
	size_t count = 0;

	for (size_t i = 0; i < PFR_COUNT(cpus->bits); i++)
		count += (size_t)__builtin_popcountll(cpus->bits[i]);
	return count;
}
