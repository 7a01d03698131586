// SPDX-License-Identifier: MIT
#include "durations.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The bits after a duration's highest one choose its bin within its octave. */
#define BIN_BITS 4U
#define BINS_AN_OCTAVE (1U << BIN_BITS)

struct bin {
	uint32_t number; /* its octave, times BINS_AN_OCTAVE, plus its place in that */
	uint64_t count, total;
};

static uint32_t bin_number(uint64_t duration)
{
	const uint32_t leading_zeros = (uint32_t)__builtin_clzll(duration | 1);
	const uint32_t octave = OCTAVES - 1 - leading_zeros;
	const uint64_t after_highest_bit = duration << leading_zeros << 1;

	return octave * BINS_AN_OCTAVE + (uint32_t)(after_highest_bit >> (64 - BIN_BITS));
}

/* Returns where the bin is, or where it belongs. */
static size_t find_bin(const struct durations *durations, uint32_t number)
{
	size_t low = 0, high = durations->bin_count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (durations->bins[middle].number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool insert_bin(struct durations *durations, size_t at, uint32_t number)
{
	struct bin *bins = reallocarray(durations->bins, durations->bin_count + 1, sizeof(*bins));

	if (!bins)
		return false;
	memmove(bins + at + 1, bins + at, (durations->bin_count - at) * sizeof(*bins));
	bins[at] = (struct bin){ .number = number };
	durations->bins = bins;
	durations->bin_count++;
	return true;
}

bool durations_add(struct durations *durations, uint64_t total, uint64_t count, uint64_t longest)
{
	const uint32_t number = bin_number(total / count);
	const size_t at = find_bin(durations, number);
	const bool exists = at < durations->bin_count && durations->bins[at].number == number;

	if (!exists && !insert_bin(durations, at, number))
		return false;
	durations->bins[at].count += count;
	durations->bins[at].total += total;
	durations->count += count;
	if (longest > durations->longest)
		durations->longest = longest;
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

	for (size_t i = 0; i < durations->bin_count; i++) {
		const struct bin *bin = &durations->bins[i];

		passed += bin->count;
		if (passed * 2 >= durations->count)
			return bin->total / bin->count;
	}
	return 0;
}

void durations_octaves(const struct durations *durations, uint64_t counts[OCTAVES])
{
	memset(counts, 0, OCTAVES * sizeof(*counts));
	for (size_t i = 0; i < durations->bin_count; i++)
		counts[durations->bins[i].number / BINS_AN_OCTAVE] += durations->bins[i].count;
}

void durations_free(struct durations *durations)
{
	free(durations->bins);
}

/* The limits are where rounding would add a digit. */
static int decimals_for(double value)
{
	if (value >= 99.95)
		return 0;
	return value >= 9.995 ? 1 : 2;
}

struct time_text time_text(uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	const size_t largest_unit = sizeof(units) / sizeof(*units) - 1;
	double value = (double)nanoseconds;
	struct time_text result;
	size_t unit = 0;

	for (; unit < largest_unit && value >= 999.5; unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.*f %s", unit == 0 ? 0 : decimals_for(value),
		 value, units[unit]);
	return result;
}

double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
