/* SPDX-License-Identifier: MIT */
/*
 * One window's sleeps, added up. While tracing they are counted by stack; for the report, stacks
 * that read the same are merged into sites. Memory follows the number of distinct stacks.
 */
#ifndef SLEEPTRACE_PROFILE_H
#define SLEEPTRACE_PROFILE_H

#include "durations.h"
#include "options.h"
#include "paths.h"

/* Sleeps that agree in thread name, state, stack and waker. */
struct kind {
	struct kind_key {
		const char *thread, *waker_name;
		const struct perfring_stack *stack, *waker_stack;
		enum perfring_state state;
		enum perfring_waker_kind waker_kind;
	} key;
	struct durations durations;
	uint64_t estimated, cpu_wait;
	struct site *site; /* once the profile is resolved */
};

struct waker {
	struct site *site;
	enum perfring_waker_kind kind;
	const char *name; /* for one that is no thread, in brackets */
	const struct path *path;
	uint64_t total, count, cpu_wait;
};

struct site {
	const char *thread;
	const struct path *path;
	enum perfring_state state;
	bool has_stack;
	struct durations durations;
	uint64_t estimated;
	struct waker **wakers; /* the largest total first */
	size_t waker_count;
};

struct row {
	struct perfring_thread totals; /* the ids are 0 if it sums up threads of one name */
	uint64_t threads;
};

struct profile {
	const struct options *options;
	struct perfring_system *system;
	struct tally names, kinds, row_index;

	/* Filled by profile_resolve, each with the most time first. */
	struct perfring_window window;
	struct paths paths;
	struct tally site_index, waker_index;
	struct site **sites;
	struct waker **wakers;
	struct row **rows;
	size_t site_count, row_count;
	uint64_t total, estimated, unattributed, cut;
	uint64_t stateless; /* left out by --state for want of a known state */
};

void row_add(struct row *row, const struct perfring_thread *totals, uint64_t threads);

/* Whether the options select a sleep. */
bool profile_wants_sleep(const struct profile *profile, const struct perfring_sleep *sleep);

/* Gives the sleep's kind, or NULL if the options leave it out. */
int profile_add_sleep(struct profile *profile, const struct perfring_sleep *sleep,
		      const struct kind **added, struct perfring_error *error);
int profile_add_thread(struct profile *profile, const struct perfring_thread *thread,
		       struct perfring_error *error);

int profile_resolve(struct profile *profile, const struct perfring_window *window,
		    struct perfring_error *error);

/* Leaves it empty, for the next window. */
void profile_clear(struct profile *profile);

const char *state_name(enum perfring_state state);

#endif
