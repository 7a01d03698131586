/* SPDX-License-Identifier: MIT */
/* What one window of a trace showed: all that a report is made from. */
#ifndef SLEEPTRACE_FINDINGS_H
#define SLEEPTRACE_FINDINGS_H

#include <perfring/profile.h>
#include <perfring/sleep.h>

#include "durations.h"
#include "paths.h"

/* What ended a sleep. */
enum end {
	END_UNOBSERVED,
	END_THREAD,
	END_INTERRUPT,
	END_STILL_ASLEEP,
	END_EXIT,
};

/* A group's sums, and the values of a site's or waker's entry. All but the first are times. */
enum {
	SUM_SLEEPS,
	SUM_OFF_CPU,
	SUM_ESTIMATED,
	SUM_CPU_WAIT,
	SUM_KERNEL_ESTIMATED, /* the kernel frames are those of a like sleep */
	SUM_WAKER_KERNEL_ESTIMATED,
	SUM_COUNT,
};

/* The values in the entry of a row. */
enum {
	ROW_THREADS,
	ROW_RUNNING,
	ROW_ASLEEP,
	ROW_WAITING,
	ROW_UNKNOWN,
	ROW_SLEEPS,
	ROW_PREEMPTIONS,
	ROW_KNOWN_TIME, /* running, asleep and waiting together */
	ROW_COUNT,
};

/* Sleeps that agree in thread name, state, stack and waker, address for address. */
struct group {
	const struct perfring_entry *entry;
	const char *thread;
	const char *waker_name; /* in brackets, if it is no thread */
	enum perfring_state state;
	enum end end;
	enum perfring_interrupt interrupt;
	const struct perfring_stack *stack, *waker_stack;
	uint64_t sums[SUM_COUNT];
	struct durations durations;
	const struct path *path, *waker_path; /* known when the window has ended */
};

/* Groups that agree in thread name and state, and whose stacks read the same. */
struct site {
	const struct perfring_entry *entry;
	const char *thread;
	enum perfring_state state;
	const struct path *path;
	bool has_stack;
	struct durations durations;
	const struct waker *first_waker; /* the one that ended most time */
};

/* The groups of a site whose wakers read the same. */
struct waker {
	const struct perfring_entry *entry;
	struct site *site;
	enum end end;
	enum perfring_interrupt interrupt;
	const char *name;
	const struct path *path;
	const struct waker *next; /* of the same site, with less time */
};

/* A thread's totals. The ids are 0 if it sums up the threads of one name. */
struct row {
	const struct perfring_entry *entry;
	const char *name;
	int32_t pid, tid;
};

struct findings {
	struct perfring_system *system;
	struct perfring_window window;
	const struct paths *paths;

	/* Sites and rows have the most time first. */
	struct group **groups;
	struct site **sites;
	struct row **rows;
	size_t group_count, site_count, row_count;

	/* Nanoseconds off the CPU: all that is shown, and then four parts of that. */
	uint64_t total, estimated, kernel_estimated, unattributed, cut;
	enum perfring_stop largest_cut_cause;
	uint64_t stateless; /* left out by --state for want of a known state */
};

#endif
