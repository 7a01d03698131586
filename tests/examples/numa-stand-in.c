// SPDX-License-Identifier: MIT
/* Linked with the numa example: nanoseconds stand in for node accesses, and faults for misses. */
#include <errno.h>

#include "event/intercept.h"

static int stand_in(struct perfring_attr *attr, int *cpu __attribute__((unused)))
{
	if (attr->type != PERF_TYPE_HW_CACHE || (uint16_t)attr->config != PERF_COUNT_HW_CACHE_NODE)
		return ENOENT;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config =
		attr->config >> 16 & 1 ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_TASK_CLOCK;
	return 0;
}

static __attribute__((constructor)) void install(void)
{
	intercept_open = stand_in;
}
