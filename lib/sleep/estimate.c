// SPDX-License-Identifier: MIT
/*
 * Taking stacks makes a short sleep longer by several microseconds, so a skipped sleep is not like
 * the specimens of its own duration, but like those of its own rank. Ranks alone would let chance
 * move a rare long sleep among the common short ones, so durations are first cut into classes, at
 * points where there are few sleeps, and ranks are matched within each class.
 */
#include "sleep/estimate.h"

#include <stdio.h>
#include <string.h>

#include "base/compiler.h"

#define SHORTEST_OCTAVE 10U
/* No class ends below about 25 microseconds, and one ends in every two octaves above. */
#define FIRST_BOUNDARY 18U
#define BOUNDARY_SPACING 8U
/* Only a stand-in, for a class that has no fresh specimen. */
#define STALE_WEIGHT 1e-9
#define EARLIER_SEARCH 64U
#define DISTURBED_BELOW 100000U

static size_t bucket_of(uint64_t duration)
{
	if (duration >> SHORTEST_OCTAVE == 0)
		return 0;

	const unsigned int octave = 63 - (unsigned int)__builtin_clzll(duration);

	return PFR_MIN((octave - SHORTEST_OCTAVE) * 4 + (size_t)(duration >> (octave - 2) & 3),
		       PFR_DURATION_BUCKETS - 1);
}

void pfr_estimator_skip(struct pfr_estimator *estimator, uint64_t duration, bool is_wanted)
{
	struct pfr_bucket *bucket = &estimator->skipped[bucket_of(duration)];

	bucket->count++;
	estimator->gap++;
	if (!is_wanted)
		return;
	bucket->wanted++;
	bucket->time += duration;
	bucket->longest = PFR_MAX(bucket->longest, duration);
}

/* A burst stands for the nearer half of the gap on each side, however fast the thread was then. */
static void weigh_burst(struct pfr_estimator *estimator)
{
	const size_t count = estimator->specimens.count - estimator->burst_start;
	const double half = (double)estimator->gap / 2;

	for (size_t i = estimator->burst_start; i < estimator->specimens.count; i++)
		estimator->specimens.items[i].weight +=
			(estimator->gap_before + half) / (double)count;
	estimator->gap_before = count ? half : estimator->gap_before + 2 * half;
	estimator->burst_start = estimator->specimens.count;
	estimator->gap = 0;
}

/* Turning events on or off lengthens a short sleep, and can hide any sleep's waker. */
static void mend_from_earlier(const struct pfr_estimator *estimator, struct pfr_specimen *specimen)
{
	for (size_t back = 1; back <= PFR_MIN(estimator->specimens.count, EARLIER_SEARCH); back++) {
		const struct pfr_specimen *other =
			&estimator->specimens.items[estimator->specimens.count - back];

		if (other->stack != specimen->stack)
			continue;
		if (specimen->duration < DISTURBED_BELOW)
			specimen->duration = PFR_MIN(specimen->duration, other->duration);
		if (specimen->waker.kind == PERFRING_WAKER_UNOBSERVED) {
			specimen->waker = other->waker;
			memcpy(specimen->waker_name, other->waker_name, PFR_NAME_SIZE);
		}
		specimen->waker.cpu_wait = PFR_MIN(specimen->waker.cpu_wait, specimen->duration);
		return;
	}
}

bool pfr_estimator_observe(struct pfr_estimator *estimator, const struct perfring_sleep *sleep,
			   bool from_outside, bool at_burst_edge)
{
	struct pfr_specimen specimen = { sleep->duration, 1, sleep->state, sleep->stack,
					 sleep->waker };

	if (!from_outside && estimator->gap > 0)
		weigh_burst(estimator);
	if (sleep->waker.name)
		strncat(specimen.waker_name, sleep->waker.name, PFR_NAME_SIZE - 1);
	if (at_burst_edge)
		mend_from_earlier(estimator, &specimen);
	if (!PFR_VECTOR_PUSH(&estimator->specimens, specimen))
		return false;
	if (from_outside) {
		/* Out of the burst, by changing places with its first. */
		struct pfr_specimen *first = &estimator->specimens.items[estimator->burst_start++];

		estimator->specimens.items[estimator->specimens.count - 1] = *first;
		*first = specimen;
	}
	return true;
}

void pfr_estimator_keep_latest(struct pfr_estimator *estimator, size_t count)
{
	struct pfr_specimen *specimens = estimator->specimens.items;

	if (estimator->specimens.count < 2 * count)
		return;
	memmove(specimens, specimens + estimator->specimens.count - count,
		count * sizeof(*specimens));
	estimator->specimens.count = count;
	estimator->burst_start = 0;
}

static int by_duration(const void *left, const void *right)
{
	const struct pfr_specimen *first = left, *second = right;

	return (first->duration > second->duration) - (first->duration < second->duration);
}

/* Returns the first bucket of the class that starts in the window of buckets from `from` on. */
static size_t find_boundary(const double *crowd, size_t from)
{
	size_t best = from;

	if (from + BOUNDARY_SPACING >= PFR_DURATION_BUCKETS)
		return PFR_DURATION_BUCKETS;
	for (size_t at = from + 1; at < from + BOUNDARY_SPACING; at++)
		if (crowd[at - 1] + crowd[at] <= crowd[best - 1] + crowd[best])
			best = at;
	return best;
}

/* Gives `count` of a bucket's sleeps, with their share of its time, and takes them out of it. */
static int give(struct pfr_bucket *bucket, uint64_t count, const struct pfr_specimen *like,
		struct perfring_sleep sleep, const struct perfring_sleeps_options *options)
{
	sleep.count =
		(uint64_t)((double)bucket->wanted * (double)count / (double)bucket->count + 0.5);
	bucket->count -= count;
	if (sleep.count == 0)
		return 0;
	sleep.duration = sleep.count == bucket->wanted
				 ? bucket->time
				 : bucket->time / bucket->wanted * sleep.count;
	sleep.longest = PFR_MIN(bucket->longest, sleep.duration);
	sleep.basis = like ? PERFRING_BASIS_ESTIMATED : PERFRING_BASIS_UNATTRIBUTED;
	if (like) {
		sleep.state = like->state;
		sleep.stack = like->stack;
		sleep.waker = like->waker;
		sleep.waker.name = like->waker.name ? like->waker_name : NULL;
		sleep.waker.cpu_wait =
			(uint64_t)((double)sleep.duration * (double)like->waker.cpu_wait /
				   ((double)like->duration + 1));
	}
	bucket->time -= sleep.duration;
	bucket->wanted -= sleep.count;
	if (bucket->wanted == 0)
		bucket->longest = 0;
	return options->on_sleep ? options->on_sleep(&sleep, options->context) : 0;
}

struct class
{
	struct pfr_bucket *buckets, *buckets_end;
	const struct pfr_specimen *specimens;
	size_t specimen_count;
};

static int match_ranks(struct class class, const struct perfring_sleep *sleep,
		       const struct perfring_sleeps_options *options)
{
	uint64_t skipped = 0, given = 0;
	double total = 0, passed = 0;

	for (const struct pfr_bucket *bucket = class.buckets; bucket < class.buckets_end; bucket++)
		skipped += bucket->count;
	for (size_t i = 0; i < class.specimen_count; i++)
		total += class.specimens[i].weight;
	for (size_t i = 0; given < skipped; i++) {
		const struct pfr_specimen *like = class.specimen_count ? &class.specimens[i] : NULL;
		uint64_t reach = skipped;

		if (i + 1 < class.specimen_count) {
			passed += like->weight;
			reach = PFR_MIN((uint64_t)((double)skipped * passed / total + 0.5),
					skipped);
		}
		while (given < reach) {
			while (class.buckets->count == 0)
				class.buckets++;

			const uint64_t count = PFR_MIN(reach - given, class.buckets->count);
			const int ret = give(class.buckets, count, like, *sleep, options);

			if (ret < 0)
				return ret;
			given += count;
		}
	}
	return 0;
}

/* Keeps one specimen of each bucket. */
static void retire_specimens(struct pfr_estimator *estimator)
{
	struct pfr_specimen *specimens = estimator->specimens.items;
	size_t kept = 0;

	for (size_t i = 0; i < estimator->specimens.count; i++) {
		const bool is_same = kept > 0 && bucket_of(specimens[kept - 1].duration) ==
							 bucket_of(specimens[i].duration);

		if (!is_same || specimens[i].weight > specimens[kept - 1].weight)
			specimens[(kept += !is_same) - 1] = specimens[i];
	}
	for (size_t i = 0; i < kept; i++)
		specimens[i].weight = STALE_WEIGHT;
	estimator->specimens.count = estimator->burst_start = kept;
	estimator->gap_before = 0;
}

int pfr_estimator_settle(struct pfr_estimator *estimator, struct perfring_sleep sleep, bool last,
			 const struct perfring_sleeps_options *options)
{
	struct class class = { .buckets_end = estimator->skipped };
	double crowd[PFR_DURATION_BUCKETS];
	size_t next = 0;
	int ret = 0;

	weigh_burst(estimator);
	if (estimator->specimens.count > 1)
		qsort(estimator->specimens.items, estimator->specimens.count,
		      sizeof(struct pfr_specimen), by_duration);
	for (size_t i = 0; i < PFR_DURATION_BUCKETS; i++)
		crowd[i] = (double)estimator->skipped[i].count;
	PFR_FOR_EACH(specimen, &estimator->specimens)
		crowd[bucket_of(specimen->duration)] += specimen->weight;

	for (size_t from = FIRST_BOUNDARY, end = 0; ret == 0 && end < PFR_DURATION_BUCKETS;
	     from += BOUNDARY_SPACING) {
		const size_t first = next;

		end = find_boundary(crowd, from);
		while (next < estimator->specimens.count &&
		       bucket_of(estimator->specimens.items[next].duration) < end)
			next++;
		class = (struct class){ class.buckets_end, estimator->skipped + end,
					next > first ? &estimator->specimens.items[first] : NULL,
					next - first };
		if (class.specimen_count > 0 || last)
			ret = match_ranks(class, &sleep, options);
	}
	retire_specimens(estimator);
	return ret;
}

void pfr_estimator_free(struct pfr_estimator *estimator)
{
	if (estimator)
		free(estimator->specimens.items);
	free(estimator);
}
