// SPDX-License-Identifier: MIT
/*
 * Bursts come at random times, so each switch has the same chance of being sampled as the others
 * around then. That chance changes with the program's pace. So time is cut into epochs of some
 * bursts each, and a sample's weight is the number of sleeps that it stands for in its epoch.
 */
#include "sleep/estimate/estimator.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/table.h"
#include "base/vector.h"
#include "sleep/estimate/settle.h"

/* These bound the memory. Each holds some seconds' worth, unless there are hundreds of threads. */
#define MOST_BINS 16384U
#define MOST_SPECIMENS 16384U

#define SAMPLES_AN_EPOCH 400U
/*
 * Of a long burst, such as the calm before a busy phase, only the end is like the sleeps that are
 * then skipped. From this many samples up to twice as many are kept.
 */
#define SAMPLES_KEPT_OF_A_BURST 128U

/* Turning events on or off lengthens a sleep that is shorter than this by a noticeable part. */
#define DISTURBED_BELOW (100 * PFR_MICROSECOND)
#define SEARCH_FOR_LIKE_SAMPLE 64U

struct epoch {
	size_t first_sample;
	uint64_t unsampled; /* sleeps that were skipped, whether or not they were then read */
};

struct pfr_estimator {
	PFR_VECTOR(struct pfr_bin) bins;
	struct pfr_table bin_indexes; /* by subject and bucket, of size_t */
	PFR_VECTOR(struct pfr_specimen) samples, reads;
	struct epoch previous, current;

	bool in_burst;
	uint64_t burst; /* counts them */
	uint64_t burst_began;
	size_t first_of_burst;
	uint64_t dropped_until; /* samples that began before this are no longer wanted */
};

struct pfr_estimator *pfr_estimator_new(void)
{
	struct pfr_estimator *estimator = calloc(1, sizeof(*estimator));

	if (estimator)
		estimator->in_burst = true;
	return estimator;
}

void pfr_estimator_free(struct pfr_estimator *estimator)
{
	if (!estimator)
		return;
	free(estimator->bins.items);
	pfr_table_free(&estimator->bin_indexes);
	free(estimator->samples.items);
	free(estimator->reads.items);
	free(estimator);
}

/* Weighs the samples from the epoch's first up to `end`. */
static void weigh(struct pfr_estimator *estimator, struct epoch epoch, size_t end)
{
	for (size_t i = epoch.first_sample; i < end; i++)
		estimator->samples.items[i].weight =
			(double)epoch.unsampled / (double)(end - epoch.first_sample);
}

void pfr_estimator_begin_burst(struct pfr_estimator *estimator, uint64_t time)
{
	const size_t count = estimator->samples.count;

	if (count - estimator->current.first_sample >= SAMPLES_AN_EPOCH) {
		weigh(estimator, estimator->current, count);
		estimator->previous = estimator->current;
		estimator->current = (struct epoch){ .first_sample = count };
	}
	estimator->in_burst = true;
	estimator->burst++;
	estimator->burst_began = time;
	estimator->first_of_burst = count;
}

void pfr_estimator_end_burst(struct pfr_estimator *estimator)
{
	estimator->in_burst = false;
}

static uint64_t subject_of(const struct perfring_sleep *sleep, const struct pfr_sampling *sampling)
{
	return (uint64_t)sampling->serial << 1 | (sleep->state == PERFRING_STATE_RUNNABLE);
}

static PFR_NOINLINE struct pfr_bin *add_bin(struct pfr_estimator *estimator, uint64_t key,
					    const struct perfring_sleep *sleep)
{
	struct pfr_bin bin = {
		.subject = key / PFR_BUCKETS,
		.bucket = (unsigned int)(key % PFR_BUCKETS),
		.pid = sleep->pid,
		.tid = sleep->tid,
		.is_preemption = sleep->state == PERFRING_STATE_RUNNABLE,
	};

	if (!PFR_VECTOR_RESERVE(&estimator->bins, estimator->bins.count + 1))
		return NULL;

	size_t *index = pfr_table_insert(&estimator->bin_indexes, key, sizeof(*index));

	if (!index)
		return NULL;
	*index = estimator->bins.count++;
	pfr_name_set(&bin.name, sleep->name);
	estimator->bins.items[*index] = bin;
	return &estimator->bins.items[*index];
}

static int add_skipped(struct pfr_estimator *estimator, const struct perfring_sleep *sleep,
		       const struct pfr_sampling *sampling, struct perfring_error *error)
{
	const uint64_t key =
		subject_of(sleep, sampling) * PFR_BUCKETS + pfr_bucket_of(sampling->length);
	const size_t *index = pfr_table_find(&estimator->bin_indexes, key);
	struct pfr_bin *bin =
		index ? &estimator->bins.items[*index] : add_bin(estimator, key, sleep);

	if (!bin)
		return PFR_NO_MEMORY(error);
	estimator->current.unsampled++;
	bin->count++;
	bin->time += sleep->duration;
	bin->unreadable += sampling->read_failed;
	if (sampling->passes_filters) {
		bin->wanted.count++;
		bin->wanted.time += sleep->duration;
		bin->wanted.longest = PFR_MAX(bin->wanted.longest, sleep->duration);
	}
	return estimator->bins.count < MOST_BINS ? 0 : PFR_ESTIMATOR_FULL;
}

static void fill_specimen(struct pfr_specimen *specimen, const struct perfring_sleep *sleep,
			  const struct pfr_sampling *sampling)
{
	specimen->subject = subject_of(sleep, sampling);
	specimen->start = sleep->start + sleep->duration - sampling->length;
	specimen->length = sampling->length;
	specimen->weight = 1;
	specimen->in_first_thread = sleep->tid == sleep->pid;
	specimen->is_preemption = sleep->state == PERFRING_STATE_RUNNABLE;
	specimen->state = sleep->state;
	specimen->stack = sleep->stack;
	specimen->waker = sleep->waker;
	pfr_name_set(&specimen->name, sleep->name);
	pfr_name_set(&specimen->waker_name, sleep->waker.name);
}

static int add_read(struct pfr_estimator *estimator, const struct perfring_sleep *sleep,
		    const struct pfr_sampling *sampling, struct perfring_error *error)
{
	if (!PFR_VECTOR_RESERVE(&estimator->reads, estimator->reads.count + 1))
		return PFR_NO_MEMORY(error);

	struct pfr_specimen *read = &estimator->reads.items[estimator->reads.count++];

	fill_specimen(read, sleep, sampling);
	read->burst = estimator->reads.count;
	estimator->current.unsampled++;
	return estimator->reads.count < MOST_SPECIMENS ? 0 : PFR_ESTIMATOR_FULL;
}

/*
 * Turning events on or off lengthens the short sleeps that span it, and can hide any sleep's waker.
 * Such a sample takes both from an earlier one with the same stack.
 */
static void repair_last_sample(struct pfr_estimator *estimator)
{
	const size_t last = estimator->samples.count - 1;
	struct pfr_specimen *sample = &estimator->samples.items[last];

	for (size_t back = 1; back <= PFR_MIN(last, SEARCH_FOR_LIKE_SAMPLE); back++) {
		const struct pfr_specimen *like = &estimator->samples.items[last - back];

		if (like->stack != sample->stack || like->subject != sample->subject)
			continue;
		if (sample->length < DISTURBED_BELOW)
			sample->length = PFR_MIN(sample->length, like->length);
		if (sample->waker.kind == PERFRING_WAKER_UNOBSERVED) {
			sample->waker = like->waker;
			sample->waker_name = like->waker_name;
		}
		sample->waker.cpu_wait = PFR_MIN(sample->waker.cpu_wait, sample->length);
		return;
	}
}

/* It goes by when they began, since to go by when they ended would favour the long ones. */
static void drop_older_half_of_burst(struct pfr_estimator *estimator)
{
	struct pfr_specimen *samples = estimator->samples.items;
	const size_t middle = estimator->first_of_burst + SAMPLES_KEPT_OF_A_BURST;
	size_t kept = estimator->first_of_burst;

	estimator->dropped_until = samples[middle - 1].start + samples[middle - 1].length;
	for (size_t i = middle; i < estimator->samples.count; i++)
		if (samples[i].start >= estimator->dropped_until)
			samples[kept++] = samples[i];
	estimator->samples.count = kept;
}

static int add_sample(struct pfr_estimator *estimator, const struct perfring_sleep *sleep,
		      const struct pfr_sampling *sampling, struct perfring_error *error)
{
	if (!PFR_VECTOR_RESERVE(&estimator->samples, estimator->samples.count + 1))
		return PFR_NO_MEMORY(error);

	struct pfr_specimen *sample = &estimator->samples.items[estimator->samples.count];

	fill_specimen(sample, sleep, sampling);
	if (sample->start < estimator->dropped_until)
		return 0;
	sample->burst = estimator->burst;
	estimator->samples.count++;

	if (!estimator->in_burst || sample->start < estimator->burst_began)
		repair_last_sample(estimator);
	if (estimator->in_burst &&
	    estimator->samples.count - estimator->first_of_burst >= 2 * SAMPLES_KEPT_OF_A_BURST)
		drop_older_half_of_burst(estimator);
	return estimator->samples.count < MOST_SPECIMENS ? 0 : PFR_ESTIMATOR_FULL;
}

int pfr_estimator_add(struct pfr_estimator *estimator, const struct perfring_sleep *sleep,
		      const struct pfr_sampling *sampling, struct perfring_error *error)
{
	if (sleep->basis == PERFRING_BASIS_SKIPPED)
		return add_skipped(estimator, sleep, sampling, error);
	if (!sampling->has_ended)
		return 0;
	if (sampling->was_skipped)
		return add_read(estimator, sleep, sampling, error);
	return sampling->was_sampled ? add_sample(estimator, sleep, sampling, error) : 0;
}

/* An epoch with few samples joins the one before, which may be what the last settling left. */
static void weigh_last_epoch(struct pfr_estimator *estimator, size_t end)
{
	struct epoch epoch = estimator->current;

	if (end - epoch.first_sample < SAMPLES_AN_EPOCH / 2) {
		epoch.first_sample = estimator->previous.first_sample;
		epoch.unsampled += estimator->previous.unsampled;
	}
	weigh(estimator, epoch, end);
}

/* Keeps the samples from `end` on, and an epoch's worth before, for a next window that has few. */
static void start_again(struct pfr_estimator *estimator, size_t end)
{
	const size_t carried = PFR_MIN(end, SAMPLES_AN_EPOCH);
	const size_t dropped = end - carried;

	for (size_t i = dropped; i < estimator->samples.count; i++) {
		estimator->samples.items[i - dropped] = estimator->samples.items[i];
		estimator->samples.items[i - dropped].weight = 0;
	}
	estimator->samples.count -= dropped;
	estimator->previous = (struct epoch){ 0 };
	estimator->current = (struct epoch){ .first_sample = carried };
	estimator->first_of_burst = carried;
	estimator->reads.count = 0;
	estimator->bins.count = 0;
	pfr_table_free(&estimator->bin_indexes);
}

int pfr_estimator_settle(struct pfr_estimator *estimator,
			 const struct perfring_sleeps_options *options,
			 struct perfring_error *error)
{
	/* A burst that is still going on stands for the sleeps that will be skipped after it. */
	const size_t end =
		estimator->in_burst ? estimator->first_of_burst : estimator->samples.count;
	const struct pfr_population population = {
		.bins = { estimator->bins.items, estimator->bins.count },
		.samples = { estimator->samples.items, end },
		.reads = { estimator->reads.items, estimator->reads.count },
	};
	int ret = 0;

	if (population.bins.count > 0 && options->on_sleep) {
		weigh_last_epoch(estimator, end);
		ret = pfr_settle(&population, options, error);
	}
	start_again(estimator, end);
	return ret;
}
