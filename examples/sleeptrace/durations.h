/* SPDX-License-Identifier: MIT */
/* A distribution of durations in nanoseconds. All zeros is an empty one. */
#ifndef SLEEPTRACE_DURATIONS_H
#define SLEEPTRACE_DURATIONS_H

#include <perfring/base.h>

/* So a median is within 5%, and exact for a lone value. */
#define BINS_AN_OCTAVE 16U

struct bin {
	uint32_t number; /* its octave, times BINS_AN_OCTAVE, plus its place in that */
	uint64_t count, total;
};

struct durations {
	uint64_t total, count, longest;
	struct bin *bins; /* only those in use, in order */
	size_t bin_count;
};

/* Adds `count` similar durations. Both return false if memory ran out. */
bool durations_add(struct durations *durations, uint64_t total, uint64_t count, uint64_t longest);
bool durations_merge(struct durations *durations, const struct durations *more);

uint64_t durations_median(const struct durations *durations);

/* How many fall in each of the 64 octaves: `counts[n]` is from 2^n up to 2^(n+1). */
void durations_octaves(const struct durations *durations, uint64_t counts[64]);

void durations_free(struct durations *durations);

/* Such as "1.25 ms". */
struct time_text {
	char text[24];
};

struct time_text time_text(uint64_t nanoseconds);

#endif
