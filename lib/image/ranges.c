// SPDX-License-Identifier: MIT
#include "image/ranges.h"

#include <string.h>

#include "base/compiler.h"

#define DIGIT_BITS 11
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)
/* How far a lookup goes back among nested ranges, so that a hostile table cannot stall it. */
#define NESTING_LIMIT 4096

/* A radix sort: qsort would be most of the time to the first name from a large binary. */
static bool sort_by_start(pfr_ranges *ranges)
{
	uint64_t varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < ranges->count; i++) {
		varying |= ranges->items[i].start ^ ranges->items[0].start;
		sorted &= ranges->items[i].start >= ranges->items[i - 1].start;
	}
	if (sorted)
		return true;

	struct pfr_range *spare = calloc(ranges->count, sizeof(*spare));

	if (!spare)
		return false;
	for (unsigned int shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct pfr_range *const from = ranges->items;
		uint32_t next[DIGIT_MASK + 2] = { 0 };

		if (!(varying >> shift & DIGIT_MASK))
			continue;
		for (size_t i = 0; i < ranges->count; i++)
			next[(from[i].start >> shift & DIGIT_MASK) + 1]++;
		for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
			next[digit] += next[digit - 1];
		for (size_t i = 0; i < ranges->count; i++)
			spare[next[from[i].start >> shift & DIGIT_MASK]++] = from[i];
		ranges->items = spare;
		spare = from;
	}
	ranges->capacity = ranges->count;
	free(spare);
	return true;
}

bool pfr_ranges_sort(pfr_ranges *ranges)
{
	uint64_t next = UINT64_MAX, end = 0;

	if (!sort_by_start(ranges))
		return false;
	for (size_t i = ranges->count; i-- > 0;) {
		struct pfr_range *range = &ranges->items[i];

		if (i + 1 < ranges->count && range[1].start > range->start)
			next = range[1].start;
		if (range->open_ended)
			range->size = (uint32_t)PFR_MIN(range->size, next - range->start);
	}
	PFR_FOR_EACH(range, ranges) {
		end = PFR_MAX(end, range->start + range->size);
		range->reach = (uint32_t)(end - range->start);
	}
	return true;
}

const struct pfr_range *pfr_ranges_find(const pfr_ranges *ranges, uint64_t address,
					const struct pfr_range *after)
{
	size_t low = after ? (size_t)(after - ranges->items) : 0;

	for (size_t high = after ? low : ranges->count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= low && back <= NESTING_LIMIT; back++) {
		const struct pfr_range *range = &ranges->items[low - back];

		if (address - range->start < range->size)
			return range;
		if (address - range->start >= range->reach)
			break;
	}
	return NULL;
}
