// SPDX-License-Identifier: MIT
#include "sleep/estimate/population.h"

static bool is_before(uint64_t unit, unsigned int bucket, uint64_t end_unit,
		      unsigned int end_bucket)
{
	return unit < end_unit || (unit == end_unit && bucket < end_bucket);
}

static struct pfr_bins take_bins(struct pfr_bins *rest, uint64_t unit, unsigned int bucket)
{
	struct pfr_bins taken = { .items = rest->items };

	while (rest->count > 0 && is_before(rest->items->unit, rest->items->bucket, unit, bucket)) {
		rest->items++;
		rest->count--;
		taken.count++;
	}
	return taken;
}

static struct pfr_specimens take_specimens(struct pfr_specimens *rest, uint64_t unit,
					   unsigned int bucket)
{
	struct pfr_specimens taken = { .items = rest->items };

	while (rest->count > 0 &&
	       is_before(rest->items->unit, pfr_bucket_of(rest->items->length), unit, bucket)) {
		rest->items++;
		rest->count--;
		taken.count++;
	}
	return taken;
}

struct pfr_population pfr_take_before(struct pfr_population *rest, uint64_t unit,
				      unsigned int bucket)
{
	return (struct pfr_population){
		.bins = take_bins(&rest->bins, unit, bucket),
		.samples = take_specimens(&rest->samples, unit, bucket),
		.reads = take_specimens(&rest->reads, unit, bucket),
	};
}
