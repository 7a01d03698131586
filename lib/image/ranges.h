/* SPDX-License-Identifier: MIT */
/* Address ranges that may overlap, sorted once: symbols, unwind entries, compilation units. */
#ifndef PFR_IMAGE_RANGES_H
#define PFR_IMAGE_RANGES_H

#include <stdint.h>

#include "base/vector.h"

struct pfr_range {
	uint64_t start;
	uint32_t size;
	uint32_t value;	 /* the owner's, such as the offset of a name */
	uint32_t reach;	 /* how far past `start` this range or an earlier one goes */
	uint8_t kind;	 /* the owner's */
	bool open_ended; /* its true size is unknown, so it ends where the next range starts */
};

typedef PFR_VECTOR(struct pfr_range) pfr_ranges;

/* Readies the ranges for lookups. Equal starts keep their order. False if memory ran out. */
bool pfr_ranges_sort(pfr_ranges *ranges);

/* The range that covers `address` and starts last, or with `after` the one that comes next. */
const struct pfr_range *pfr_ranges_find(const pfr_ranges *ranges, uint64_t address,
					const struct pfr_range *after);

/* Declares `range`, a pointer to each range that covers `address`, the latest start first. */
#define PFR_RANGES_FOR_EACH_AT(range, ranges, address)                                             \
	for (const struct pfr_range *range = pfr_ranges_find(ranges, address, NULL); (range);      \
	     (range) = pfr_ranges_find(ranges, address, range))

#endif
