// SPDX-License-Identifier: MIT
#include "durations.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t bin_number(uint64_t duration)
{
	const uint32_t octave = 63 - (uint32_t)__builtin_clzll(duration | 1);

	return octave * BINS_AN_OCTAVE + (uint32_t)(duration << (63 - octave) << 1 >> 60);
}

bool durations_add(struct durations *durations, uint64_t total, uint64_t count, uint64_t longest)
{
	const uint32_t number = bin_number(total / count);
	size_t at = 0;

	while (at < durations->bin_count && durations->bins[at].number < number)
		at++;
	if (at == durations->bin_count || durations->bins[at].number != number) {
		struct bin *bins =
			reallocarray(durations->bins, durations->bin_count + 1, sizeof(*bins));

		if (!bins)
			return false;
		memmove(bins + at + 1, bins + at, (durations->bin_count++ - at) * sizeof(*bins));
		bins[at] = (struct bin){ number, 0, 0 };
		durations->bins = bins;
	}
	durations->bins[at].count += count;
	durations->bins[at].total += total;
	durations->count += count;
	durations->total += total;
	durations->longest = longest > durations->longest ? longest : durations->longest;
	return true;
}

bool durations_merge(struct durations *durations, const struct durations *more)
{
	for (size_t i = 0; i < more->bin_count; i++)
		if (!durations_add(durations, more->bins[i].total, more->bins[i].count,
				   more->longest))
			return false;
	return true;
}

uint64_t durations_median(const struct durations *durations)
{
	uint64_t passed = 0;

	for (size_t i = 0; i < durations->bin_count; i++)
		if ((passed += durations->bins[i].count) * 2 >= durations->count)
			return durations->bins[i].total / durations->bins[i].count;
	return 0;
}

void durations_octaves(const struct durations *durations, uint64_t counts[64])
{
	memset(counts, 0, 64 * sizeof(*counts));
	for (size_t i = 0; i < durations->bin_count; i++)
		counts[durations->bins[i].number / BINS_AN_OCTAVE] += durations->bins[i].count;
}

void durations_free(struct durations *durations)
{
	free(durations->bins);
}

struct time_text time_text(uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)nanoseconds;
	struct time_text result;
	size_t unit = 0;

	for (; unit < 3 && value >= 999.5; unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.*f %s",
		 unit == 0 || value >= 99.95 ? 0
		 : value >= 9.995	     ? 1
					     : 2,
		 value, units[unit]);
	return result;
}
