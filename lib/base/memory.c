// SPDX-License-Identifier: MIT
#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"

/* One version of the memory controller. */
struct controller {
	const char *entry; /* what comes before the path in /proc/self/cgroup */
	const char *mount;
	const char *limit, *usage;
	const char *idle_cache; /* the line of memory.stat for what is easily reclaimed */
};

static const struct controller controllers[] = {
	{ "0::", "fs/cgroup", "memory.max", "memory.current", "\ninactive_file " },
	{ ":memory:", "fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
	  "\ntotal_inactive_file " },
};

static uint64_t number_after(const char *text, const char *label, uint64_t otherwise)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : otherwise;
}

static uint64_t left_on_machine(void)
{
	char text[512];

	pfr_read_text(text, sizeof(text), "%s/meminfo", pfr_procfs());

	const uint64_t kib = number_after(text, "MemAvailable:", UINT64_MAX);

	return kib == UINT64_MAX ? UINT64_MAX : kib << 10;
}

static uint64_t left_in_cgroup(const struct controller *controller, const char *folder)
{
	char stat[4096];
	int64_t limit, usage = 0;

	/* Without a limit, the file says "max". */
	if (pfr_read_number(&limit, "%s/%s", folder, controller->limit) < 0)
		return UINT64_MAX;
	pfr_read_number(&usage, "%s/%s", folder, controller->usage);
	pfr_read_text(stat, sizeof(stat), "%s/memory.stat", folder);

	const uint64_t cache = number_after(stat, controller->idle_cache, 0);
	const uint64_t used = (uint64_t)usage - PFR_MIN((uint64_t)usage, cache);

	return (uint64_t)limit - PFR_MIN((uint64_t)limit, used);
}

static uint64_t left_in_hierarchy(const struct controller *controller, const char *cgroups)
{
	const char *entry = strstr(cgroups, controller->entry);
	char folder[PATH_MAX];
	uint64_t least = UINT64_MAX;

	if (!entry)
		return least;

	const char *path = entry + strlen(controller->entry);
	const size_t root_length = strlen(pfr_sysfs()) + 1 + strlen(controller->mount);

	snprintf(folder, sizeof(folder), "%s/%s%.*s", pfr_sysfs(), controller->mount,
		 (int)strcspn(path, "\n"), path);
	for (;;) {
		const uint64_t left = left_in_cgroup(controller, folder);
		char *slash = strrchr(folder, '/');

		least = PFR_MIN(least, left);
		if (!slash || (size_t)(slash - folder) < root_length)
			return least;
		*slash = '\0';
	}
}

uint64_t pfr_available_memory(void)
{
	char cgroups[4096];
	uint64_t least = left_on_machine();

	pfr_read_text(cgroups, sizeof(cgroups), "%s/self/cgroup", pfr_procfs());
	for (size_t i = 0; i < PFR_COUNT(controllers); i++) {
		const uint64_t left = left_in_hierarchy(&controllers[i], cgroups);

		least = PFR_MIN(least, left);
	}
	return least;
}
