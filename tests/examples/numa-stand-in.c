// SPDX-License-Identifier: MIT
/*
 * Linked with the numa example. The PMU has only the two events whose configs NUMA_FIRST and
 * NUMA_REMOTE give. Nanoseconds stand in for the first, and page faults for the second.
 */
#include <errno.h>
#include <stdlib.h>

#include "event/intercept.h"

static bool is_event(const struct perfring_attr *attr, const char *variable)
{
	const char *config = getenv(variable);

	return config && strtoull(config, NULL, 16) == attr->config;
}

static int stand_in(struct perfring_attr *attr, int *cpu __attribute__((unused)))
{
	if (is_event(attr, "NUMA_FIRST"))
		attr->config = PERF_COUNT_SW_TASK_CLOCK;
	else if (is_event(attr, "NUMA_REMOTE"))
		attr->config = PERF_COUNT_SW_PAGE_FAULTS;
	else
		return ENOENT;
	attr->type = PERF_TYPE_SOFTWARE;
	return 0;
}

static __attribute__((constructor)) void install(void)
{
	intercept_open = stand_in;
}
