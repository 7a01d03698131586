// SPDX-License-Identifier: MIT
#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "base/owner.h"

static _Atomic int64_t monotonic_offset;
static _Atomic int64_t boottime_offset;
/* The process that looked the offsets up. A forked child may be in another namespace. */
static _Atomic uint64_t known_to;

/* Identifies one of the namespaces of the process `name`, or returns 0. */
static uint64_t namespace_of(const char *name, const char *kind)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/%s/ns/%s", pfr_procfs(), name, kind);
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* A line is a clock's name, then seconds, then nanoseconds. */
static int64_t parse_offset(const char *text, const char *clock)
{
	const char *line = strstr(text, clock);
	char *rest;

	if (!line)
		return 0;

	const int64_t seconds = strtoll(line + strlen(clock), &rest, 10);

	return seconds * (int64_t)PFR_SECOND + strtoll(rest, NULL, 10);
}

/*
 * /proc shows only the offsets that a process's children get. Those are the caller's own unless it
 * has made a new namespace for its children, and then its parent's may serve.
 */
static void read_offsets(char *text, size_t capacity)
{
	const uint64_t ours = namespace_of("self", "time");
	char name[16] = "self";

	text[0] = '\0';
	if (ours == 0)
		return;
	if (namespace_of(name, "time_for_children") != ours) {
		snprintf(name, sizeof(name), "%d", getppid());
		if (namespace_of(name, "time_for_children") != ours)
			return;
	}
	pfr_read_text(text, capacity, "%s/%s/timens_offsets", pfr_procfs(), name);
}

void pfr_clock_refresh(void)
{
	const int saved = errno;
	struct pfr_owner caller = { 0 };
	char text[256];

	read_offsets(text, sizeof(text));
	monotonic_offset = parse_offset(text, "monotonic");
	boottime_offset = parse_offset(text, "boottime");
	if (pfr_owner_claim(&caller, NULL) == 0)
		known_to = caller.claimed;
	errno = saved;
}

static int64_t offset_of(clockid_t clock)
{
	const uint64_t process = pfr_owner_current();

	if (PFR_UNLIKELY(process == 0 || process != known_to))
		pfr_clock_refresh();
	switch (clock) {
	case CLOCK_MONOTONIC:
	case CLOCK_MONOTONIC_RAW:
	case CLOCK_MONOTONIC_COARSE:
		return monotonic_offset;
	case CLOCK_BOOTTIME:
		return boottime_offset;
	default:
		return 0;
	}
}

uint64_t pfr_clock_read(clockid_t clock)
{
	const int64_t offset = offset_of(clock);
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * PFR_SECOND + (uint64_t)now.tv_nsec - (uint64_t)offset;
}

uint64_t pfr_now(void)
{
	return pfr_clock_read(CLOCK_MONOTONIC);
}

uint64_t perfring_now(void)
{
	return pfr_now();
}
