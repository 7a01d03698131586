// SPDX-License-Identifier: MIT
/*
 * A group is the threads of one name, and a stack never passes from one group to another. A unit is
 * the sleeps that are matched together: those of one thread, if it has specimens enough, or else
 * those of all such threads in its group. A thread that lives for 20 sleeps seldom has even one.
 */
#include "sleep/estimate/settle.h"

#include "base/error.h"
#include "base/table.h"
#include "base/vector.h"
#include "sleep/estimate/match.h"

#define ENOUGH_SAMPLES 16U
#define ENOUGH_READS 64U
/* Reads say nothing of short sleeps, so they are enough only where few are skipped for each. */
#define MOST_SKIPPED_A_READ 4U

/* A unit's number has its group's in its high bits, so that sorting keeps a group together. */
#define GROUP_SHIFT 40
#define NO_UNIT UINT64_MAX
/* These are in the low bits. A process's first thread seldom does what its others do. */
enum {
	POOL_OF_OTHER_THREADS,
	POOL_OF_FIRST_THREADS,
	FIRST_OWN_UNIT,
};

struct tally {
	uint64_t skipped, samples, reads;
};

struct numbering {
	struct pfr_table groups;  /* by a hash of the name, of uint64_t */
	struct pfr_table tallies; /* by subject */
};

static uint64_t group_key(const struct pfr_name *name, bool is_preemption)
{
	return pfr_hash(name->text, strlen(name->text), is_preemption);
}

/* Numbers the groups that have skipped sleeps, from 1. False if memory ran out. */
static bool tally_bins(struct numbering *numbering, struct pfr_bins bins)
{
	PFR_FOR_EACH(bin, &bins) {
		uint64_t *group =
			pfr_table_insert(&numbering->groups,
					 group_key(&bin->name, bin->is_preemption), sizeof(*group));
		struct tally *tally =
			pfr_table_insert(&numbering->tallies, bin->subject, sizeof(*tally));

		if (!group || !tally)
			return false;
		if (*group == 0)
			*group = numbering->groups.count;
		tally->skipped += bin->count;
	}
	return true;
}

static void tally_specimens(struct numbering *numbering, const struct pfr_population *population)
{
	PFR_FOR_EACH(sample, &population->samples) {
		struct tally *tally = pfr_table_find(&numbering->tallies, sample->subject);

		if (tally)
			tally->samples++;
	}
	PFR_FOR_EACH(read, &population->reads) {
		struct tally *tally = pfr_table_find(&numbering->tallies, read->subject);

		if (tally)
			tally->reads++;
	}
}

static bool stands_alone(const struct tally *tally)
{
	if (tally->samples >= ENOUGH_SAMPLES)
		return true;
	return tally->reads >= ENOUGH_READS && tally->reads * MOST_SKIPPED_A_READ >= tally->skipped;
}

static uint64_t unit_of(const struct numbering *numbering, uint64_t key, uint64_t subject,
			bool is_first_thread)
{
	const uint64_t *group = pfr_table_find(&numbering->groups, key);
	const struct tally *tally = pfr_table_find(&numbering->tallies, subject);

	if (!group)
		return NO_UNIT;
	if (tally && stands_alone(tally))
		return *group << GROUP_SHIFT | (FIRST_OWN_UNIT + subject);
	return *group << GROUP_SHIFT |
	       (is_first_thread ? POOL_OF_FIRST_THREADS : POOL_OF_OTHER_THREADS);
}

static int compare_bins(const void *left, const void *right)
{
	const struct pfr_bin *first = left, *second = right;

	if (first->unit != second->unit)
		return first->unit < second->unit ? -1 : 1;
	if (first->bucket != second->bucket)
		return first->bucket < second->bucket ? -1 : 1;
	return (first->subject > second->subject) - (first->subject < second->subject);
}

static int compare_specimens(const void *left, const void *right)
{
	const struct pfr_specimen *first = left, *second = right;

	if (first->unit != second->unit)
		return first->unit < second->unit ? -1 : 1;
	if (first->length != second->length)
		return first->length < second->length ? -1 : 1;
	return (first->start > second->start) - (first->start < second->start);
}

/* Leaves out those whose group has no skipped sleep. */
static void sort_specimens(const struct numbering *numbering, struct pfr_specimens *specimens)
{
	size_t kept = 0;

	PFR_FOR_EACH(specimen, specimens) {
		specimen->unit =
			unit_of(numbering, group_key(&specimen->name, specimen->is_preemption),
				specimen->subject, specimen->in_first_thread);
		if (specimen->unit != NO_UNIT)
			specimens->items[kept++] = *specimen;
	}
	specimens->count = kept;
	if (kept > 1)
		qsort(specimens->items, kept, sizeof(*specimens->items), compare_specimens);
}

/* Sorts by unit, and within a unit by length. False if memory ran out. */
static bool sort_into_units(struct pfr_population *population)
{
	struct numbering numbering = { 0 };
	const bool has_memory = tally_bins(&numbering, population->bins);

	if (!has_memory)
		goto out;
	tally_specimens(&numbering, population);
	PFR_FOR_EACH(bin, &population->bins) {
		bin->unit = unit_of(&numbering, group_key(&bin->name, bin->is_preemption),
				    bin->subject, bin->tid == bin->pid);
		bin->unmatched = bin->count;
	}
	qsort(population->bins.items, population->bins.count, sizeof(struct pfr_bin), compare_bins);
	sort_specimens(&numbering, &population->samples);
	sort_specimens(&numbering, &population->reads);
out:
	pfr_table_free(&numbering.groups);
	pfr_table_free(&numbering.tallies);
	return has_memory;
}

static void copy_specimen(struct perfring_sleep *sleep, const struct pfr_specimen *like)
{
	const double waiting_part = (double)like->waker.cpu_wait / ((double)like->length + 1);

	sleep->basis = PERFRING_BASIS_ESTIMATED;
	sleep->state = like->state;
	sleep->stack = like->stack;
	sleep->waker = like->waker;
	sleep->waker.name = pfr_name_get(&like->waker_name);
	sleep->waker.cpu_wait =
		PFR_MIN((uint64_t)((double)sleep->duration * waiting_part), sleep->duration);
}

/* Gives `count` of a bin's sleeps, and takes them out of it. `like` is NULL for no stack. */
static int give(struct pfr_bin *bin, uint64_t count, const struct pfr_specimen *like,
		const struct perfring_sleeps_options *options)
{
	if (count == 0)
		return 0;

	const double part = (double)count / (double)bin->count;
	struct perfring_sleep sleep = {
		.pid = bin->pid,
		.tid = bin->tid,
		.name = pfr_name_get(&bin->name),
		.state = bin->is_preemption ? PERFRING_STATE_RUNNABLE : PERFRING_STATE_UNKNOWN,
		.basis = PERFRING_BASIS_UNATTRIBUTED,
		.count = pfr_round((double)bin->wanted.count * part),
	};

	bin->count -= count;
	if (sleep.count == 0)
		return 0;
	/* The last to leave take all the time that is left, so that the total is exact. */
	if (sleep.count == bin->wanted.count)
		sleep.duration = bin->wanted.time;
	else
		sleep.duration = bin->wanted.time / bin->wanted.count * sleep.count;
	sleep.longest = PFR_MIN(bin->wanted.longest, sleep.duration);
	bin->wanted.count -= sleep.count;
	bin->wanted.time -= sleep.duration;
	if (like)
		copy_specimen(&sleep, like);
	return options->on_sleep(&sleep, options->context);
}

static int give_group(struct pfr_matcher *matcher, struct pfr_bins bins,
		      const struct perfring_sleeps_options *options)
{
	const struct pfr_matches matches = pfr_matcher_finish(matcher);
	int ret;

	PFR_FOR_EACH(match, &matches) {
		ret = give(match->bin, match->count, match->like, options);
		if (ret < 0)
			return ret;
	}
	PFR_FOR_EACH(bin, &bins) {
		ret = give(bin, bin->count, NULL, options);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int settle_group(struct pfr_population group, const struct perfring_sleeps_options *options,
			struct perfring_error *error)
{
	const struct pfr_bins bins = group.bins;
	struct pfr_matcher *matcher = pfr_matcher_new();
	bool has_memory = matcher != NULL;

	while (has_memory && group.bins.count > 0) {
		const uint64_t unit = group.bins.items[0].unit;

		/* A pool can have specimens and no skipped sleep. */
		pfr_take_before(&group, unit, 0);
		has_memory = pfr_matcher_add(matcher, pfr_take_before(&group, unit + 1, 0));
	}

	const int ret = has_memory ? give_group(matcher, bins, options) : PFR_NO_MEMORY(error);

	pfr_matcher_free(matcher);
	return ret;
}

int pfr_settle(const struct pfr_population *population,
	       const struct perfring_sleeps_options *options, struct perfring_error *error)
{
	/* The caller keeps its latest samples, so they are sorted in a copy. */
	struct pfr_specimen *samples = calloc(population->samples.count + 1, sizeof(*samples));
	struct pfr_population rest = *population;
	int ret = 0;

	if (!samples)
		return PFR_NO_MEMORY(error);
	rest.samples = (struct pfr_specimens){ .items = samples };
	PFR_FOR_EACH(sample, &population->samples)
		if (sample->weight > 0)
			samples[rest.samples.count++] = *sample;

	if (!sort_into_units(&rest))
		ret = PFR_NO_MEMORY(error);
	while (ret == 0 && rest.bins.count > 0) {
		const uint64_t group = rest.bins.items[0].unit >> GROUP_SHIFT;

		ret = settle_group(pfr_take_before(&rest, (group + 1) << GROUP_SHIFT, 0), options,
				   error);
	}
	free(samples);
	return ret;
}
