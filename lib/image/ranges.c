// SPDX-License-Identifier: MIT
#include "image/ranges.h"

#include "base/compiler.h"

#define DIGIT_BITS 11
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)
/* How far a lookup goes back among nested ranges, so that a hostile table cannot stall it. */
#define NESTING_LIMIT 4096

static bool is_sorted(const pfr_ranges *ranges)
{
	for (size_t i = 1; i < ranges->count; i++)
		if (ranges->items[i].start < ranges->items[i - 1].start)
			return false;
	return true;
}

/* The bits in which the starts are not all alike. */
static uint64_t varying_bits(const pfr_ranges *ranges)
{
	uint64_t varying = 0;

	for (size_t i = 1; i < ranges->count; i++)
		varying |= ranges->items[i].start ^ ranges->items[0].start;
	return varying;
}

static size_t digit_of(uint64_t start, unsigned int shift)
{
	return (size_t)(start >> shift & DIGIT_MASK);
}

/* A counting sort by one digit of the start, which keeps the order of equal digits. */
static void sort_by_digit(struct pfr_range *to, const struct pfr_range *from, size_t count,
			  unsigned int shift)
{
	uint32_t places[DIGIT_MASK + 2] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[digit_of(from[i].start, shift) + 1]++;
	for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[digit_of(from[i].start, shift)]++] = from[i];
}

/* A radix sort: qsort would be most of the time to the first name from a large binary. */
static bool sort_by_start(pfr_ranges *ranges)
{
	const uint64_t varying = varying_bits(ranges);
	struct pfr_range *spare = calloc(ranges->count, sizeof(*spare));

	if (!spare)
		return false;
	for (unsigned int shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct pfr_range *const from = ranges->items;

		if (digit_of(varying, shift) == 0)
			continue;
		sort_by_digit(spare, from, ranges->count, shift);
		ranges->items = spare;
		spare = from;
	}
	ranges->capacity = ranges->count;
	free(spare);
	return true;
}

static void close_open_ends(pfr_ranges *ranges)
{
	uint64_t next_start = UINT64_MAX;

	for (size_t i = ranges->count; i-- > 0;) {
		struct pfr_range *range = &ranges->items[i];

		if (i + 1 < ranges->count && range[1].start > range->start)
			next_start = range[1].start;
		if (range->open_ended)
			range->size = (uint32_t)PFR_MIN(range->size, next_start - range->start);
	}
}

static void set_reaches(pfr_ranges *ranges)
{
	uint64_t furthest_end = 0;

	PFR_FOR_EACH(range, ranges) {
		furthest_end = PFR_MAX(furthest_end, range->start + range->size);
		range->reach = (uint32_t)(furthest_end - range->start);
	}
}

bool pfr_ranges_sort(pfr_ranges *ranges)
{
	if (!is_sorted(ranges) && !sort_by_start(ranges))
		return false;
	close_open_ends(ranges);
	set_reaches(ranges);
	return true;
}

static size_t count_starts_up_to(const pfr_ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct pfr_range *pfr_ranges_find(const pfr_ranges *ranges, uint64_t address,
					const struct pfr_range *after)
{
	const size_t candidates =
		after ? (size_t)(after - ranges->items) : count_starts_up_to(ranges, address);

	for (size_t back = 1; back <= candidates && back <= NESTING_LIMIT; back++) {
		const struct pfr_range *range = &ranges->items[candidates - back];

		if (address - range->start < range->size)
			return range;
		if (address - range->start >= range->reach)
			break;
	}
	return NULL;
}
