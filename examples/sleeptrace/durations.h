/* SPDX-License-Identifier: MIT */
/* A distribution of durations in nanoseconds, and a duration as text. */
#ifndef SLEEPTRACE_DURATIONS_H
#define SLEEPTRACE_DURATIONS_H

#include <perfring/base.h>

/* Octave n is from 2^n nanoseconds up to twice that. */
#define OCTAVES 64U

/* All zeros is an empty one. */
struct durations {
	uint64_t count, longest;
	struct bin *bins; /* only those in use, in order */
	size_t bin_count;
};

/* Adds `count` similar durations, which is not 0. Both return false if memory ran out. */
bool durations_add(struct durations *durations, uint64_t total, uint64_t count, uint64_t longest);
bool durations_merge(struct durations *durations, const struct durations *more);

/* It is within 6%, and exact for a lone value. */
uint64_t durations_median(const struct durations *durations);

/* Counts the durations in each octave. */
void durations_octaves(const struct durations *durations, uint64_t counts[OCTAVES]);

void durations_free(struct durations *durations);

/* Three significant digits, such as "1.25 ms". */
struct time_text {
	char text[24];
};

struct time_text time_text(uint64_t nanoseconds);

/* Returns `part` as a percentage of `whole`, or 0 if that is 0. */
double percent(uint64_t part, uint64_t whole);

/* Returns the "s" that follows a noun after any count but 1. */
const char *plural(uint64_t count);

#endif
