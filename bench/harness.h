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
#define BENCH_MOST_ROUNDS 1001

/* A ratio is taken against the nearest contender above that is ours. The first must be ours. */
enum bench_role {
	BENCH_OURS,
	BENCH_PEER,  /* the ratio is its time over ours */
	BENCH_LIMIT, /* it does less than any tool could, and the ratio is our time over its */
};

struct bench_result {
	uint64_t items;	   /* what the time is divided by */
	uint64_t checksum; /* of the work done; never 0, and the same for all in a round */
	uint64_t ns;	   /* for a run that times itself; 0 has the whole call timed */
};

struct bench_contender {
	const char *name;
	enum bench_role role;
	struct bench_result (*run)(void *context);
	void *context;	     /* in place of the race's */
	const char *differs; /* how its work differs from ours, if it does */
};

struct bench_race {
	const char *title;
	const char *item; /* such as "record" */
	size_t rounds;
	void *context;
	void (*before_round)(void *context); /* optional and untimed, like the next */
	void (*before_run)(void *context);
	struct bench_contender contenders[BENCH_CONTENDERS];
};

/* Prints each contender's median time, and each ratio with its quartiles. Exits on a wrong sum. */
void bench_run(const struct bench_race *race);

/* Prints a figure that is no race, such as peak memory. */
void bench_figure(const char *name, double value, const char *unit);

/* One figure from each of several runs. */
struct bench_series {
	double values[BENCH_MOST_ROUNDS];
	size_t count;
};

void bench_add(struct bench_series *series, double value);

/* From 0 for the least value, over 2 for the median, to 4 for the greatest. */
double bench_quartile(const struct bench_series *series, size_t which);

/* Prints the median and the range. */
void bench_print_series(const char *name, const struct bench_series *series, const char *unit);

/* Returns `usual`, unless PERFRING_BENCH_ROUNDS says otherwise. */
size_t bench_rounds(size_t usual);

/*
 * Whether a loop that began at `start` and has `done` rounds has time for one more. There are at
 * least three, and PERFRING_BENCH_ROUNDS overrides the time.
 */
bool bench_has_time(size_t done, uint64_t start, unsigned int seconds);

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

/* A child's peak RSS starts at its parent's, so call this before measuring one. */
void bench_forget_peak_rss(void);

/* Runs a shell command, which must succeed. */
struct bench_usage bench_shell(const char *format, ...) PFR_PRINTF(1);

/* The same for a command that prints a number, which it returns. */
double bench_shell_number(const char *format, ...) PFR_PRINTF(1);

/* Returns a string that is never freed. */
char *bench_text(const char *format, ...) PFR_PRINTF(1);

#endif
