/* SPDX-License-Identifier: MIT */
/*
 * Races between contenders that do the same work. Their runs are interleaved, so that a machine
 * whose speed drifts treats all alike, and ratios are taken within each round.
 */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <perfring/base.h>

#include "base/compiler.h"

#define BENCH_CONTENDERS 8

enum bench_role {
	BENCH_OURS,
	BENCH_PEER,  /* the ratio is its time over ours; the target is a floor */
	BENCH_LIMIT, /* the ratio is our time over its; the target is a ceiling */
};

struct bench_result {
	uint64_t items;	   /* what the time is divided by */
	uint64_t checksum; /* of what was read; must be the same for all, unless it is 0 */
	uint64_t ns;	   /* for a run that times itself; 0 has the whole call timed */
};

struct bench_contender {
	const char *name;
	enum bench_role role;
	struct bench_result (*run)(void *context);
	double target; /* for the ratio to the first contender, which is ours; 0 for none */
	void *context; /* in place of the race's */
};

struct bench_race {
	const char *title;
	const char *item; /* such as "record" */
	int rounds;	  /* by default 15; PERFRING_BENCH_ROUNDS overrides it */
	void *context;
	void (*before_round)(void *context); /* optional and untimed, like the next */
	void (*before_run)(void *context);
	struct bench_contender contenders[BENCH_CONTENDERS];
};

/* Prints each contender's median time, and each ratio with its quartiles. Exits on a wrong sum. */
void bench_run(const struct bench_race *race);

/* Prints a figure that is no race, such as peak memory, against a ceiling, or 0 for none. */
void bench_figure(const char *name, double value, const char *unit, double ceiling);

/* Pass `&bench_error` to a call; this exits with its message if the result is negative. */
extern struct perfring_error bench_error;
int bench_ok(int64_t result);

_Noreturn void bench_fail(const char *format, ...) PFR_PRINTF(1);

/* CLOCK_MONOTONIC in nanoseconds. */
uint64_t bench_now(void);

void bench_pin(int cpu);

/* "shared" or "static": how this program is linked to libperfring. */
const char *bench_linkage(void);

/* A path in the build folder, and one in a folder that is removed at exit. Neither is freed. */
const char *bench_built(const char *path);
const char *bench_scratch(const char *name);

struct bench_usage {
	uint64_t wall_ns;
	uint64_t cpu_ns;
	uint64_t peak_rss_kib; /* of the largest process */
};

/* Runs a shell command, which must succeed. */
struct bench_usage bench_shell(const char *format, ...) PFR_PRINTF(1);

#endif
