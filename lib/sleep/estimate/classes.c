// SPDX-License-Identifier: MIT
#include "sleep/estimate/classes.h"

#include "base/clock.h"
#include "base/vector.h"

/* How far taking stacks moves a sleep's length, unless the machine is emulated. */
#define USUAL_SHIFT (10 * PFR_MICROSECOND)
/* Below this, that shift is too large a part of the length for any cut. */
#define LOWEST_CUT (32 * PFR_MICROSECOND)
/* A valley has this many times fewer sleeps than the peak before it. */
#define VALLEY_DEPTH 16
#define FEWEST_SAMPLES_BEFORE_A_VALLEY 8

/* Each array holds the sum over all the buckets below its index. */
struct sums {
	double unsampled[PFR_BUCKETS + 1]; /* sleeps that were skipped or read */
	double weight[PFR_BUCKETS + 1];	   /* of samples, scaled to the same total */
	double samples[PFR_BUCKETS + 1];
};

static void accumulate(double *sums)
{
	for (size_t i = 1; i <= PFR_BUCKETS; i++)
		sums[i] += sums[i - 1];
}

static void add_up(struct sums *sums, const struct pfr_population *unit)
{
	memset(sums, 0, sizeof(*sums));
	PFR_FOR_EACH(bin, &unit->bins)
		sums->unsampled[bin->bucket + 1] += (double)bin->count;
	PFR_FOR_EACH(read, &unit->reads)
		sums->unsampled[pfr_bucket_of(read->length) + 1]++;
	PFR_FOR_EACH(sample, &unit->samples) {
		sums->weight[pfr_bucket_of(sample->length) + 1] += sample->weight;
		sums->samples[pfr_bucket_of(sample->length) + 1]++;
	}
	accumulate(sums->unsampled);
	accumulate(sums->weight);
	accumulate(sums->samples);

	const double scale = sums->unsampled[PFR_BUCKETS] / sums->weight[PFR_BUCKETS];

	for (size_t i = 1; i <= PFR_BUCKETS; i++)
		sums->weight[i] *= scale;
}

static double between(const double *sums, unsigned int first, unsigned int end)
{
	return sums[PFR_MIN(end, PFR_BUCKETS)] - sums[first];
}

/* How many sleeps are so near a cut before `bucket` that they could have moved across it. */
static double crowd_at(const struct sums *sums, unsigned int bucket)
{
	const uint64_t length = pfr_bucket_start(bucket);
	const unsigned int first = pfr_bucket_of(length - USUAL_SHIFT);
	const unsigned int end = pfr_bucket_of(length + USUAL_SHIFT) + 1;

	return between(sums->unsampled, first, end) + between(sums->weight, first, end);
}

/* Returns the place with the smallest crowd in the octave from `first` on. */
static unsigned int emptiest_place(const struct sums *sums, unsigned int first)
{
	const unsigned int end = PFR_MIN(first + PFR_BUCKETS_AN_OCTAVE, PFR_BUCKETS);
	unsigned int best = first;
	double least = crowd_at(sums, first);

	for (unsigned int bucket = first + 1; bucket < end; bucket++) {
		const double crowd = crowd_at(sums, bucket);

		if (crowd <= least) {
			best = bucket;
			least = crowd;
		}
	}
	return best;
}

/* Whether a count of samples is above another by half, and by more than chance would explain. */
static bool is_far_above(double count, double other)
{
	const double excess = count - 1.5 * other - 2;

	return excess > 0 && excess * excess > 9 * other;
}

/*
 * Whether the samples of the class from `first` have moved across `cut` after all, as they do where
 * a stack costs much. Then too many lie above the cut, and too few below or many just past it.
 */
static bool samples_have_crossed(const struct sums *sums, unsigned int first, unsigned int cut)
{
	const double unsampled = between(sums->unsampled, first, PFR_BUCKETS);
	const double weight = between(sums->weight, first, PFR_BUCKETS);
	const double samples = between(sums->samples, first, PFR_BUCKETS);

	if (unsampled <= 0 || weight <= 0)
		return false;

	const double due_below = samples * between(sums->unsampled, first, cut) / unsampled;
	const double found_below = samples * between(sums->weight, first, cut) / weight;

	if (is_far_above(due_below, found_below))
		return true;
	return is_far_above(samples - found_below, samples - due_below) &&
	       between(sums->samples, cut, cut + PFR_BUCKETS_AN_OCTAVE / 2) > 0;
}

size_t pfr_cut_classes(const struct pfr_population *unit, unsigned int ends[PFR_BUCKETS])
{
	const unsigned int lowest = pfr_bucket_of(LOWEST_CUT);
	unsigned int first = 0, emptiest = 0;
	struct sums sums;
	size_t count = 0;
	double peak = 0;

	if (unit->samples.count == 0) {
		ends[0] = PFR_BUCKETS;
		return 1;
	}
	add_up(&sums, unit);
	for (unsigned int cut = lowest; cut < PFR_BUCKETS; cut++) {
		const double crowd = crowd_at(&sums, cut);

		if ((cut - lowest) % PFR_BUCKETS_AN_OCTAVE == 0)
			emptiest = emptiest_place(&sums, cut);
		peak = PFR_MAX(peak, crowd);

		const bool is_valley =
			crowd * VALLEY_DEPTH < peak &&
			between(sums.samples, first, cut) >= FEWEST_SAMPLES_BEFORE_A_VALLEY;

		if ((cut == emptiest || is_valley) && !samples_have_crossed(&sums, first, cut)) {
			ends[count++] = cut;
			first = cut;
			peak = 0;
		}
	}
	ends[count++] = PFR_BUCKETS;
	return count;
}
