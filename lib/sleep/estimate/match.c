// SPDX-License-Identifier: MIT
/*
 * A site is a place where the program sleeps: the user frames of a stack. There are two kinds of
 * specimen, and each is a fair draw from something else.
 *
 * An outside read is likelier for a longer sleep, and fails on a thread that only waits for a CPU.
 * So reads stand only for the sleeps of their own bucket, and only for the readable part of those.
 *
 * Samples are a fair draw from all the sleeps of a class. What the reads have shown of each site is
 * taken off its samples' weight, and the other sleeps go to the samples of the same rank.
 *
 * Each draw also adds to a site's variance. A site keeps only so much of its time that it is
 * unlikely to be too high by more than the tolerance.
 */
#include "sleep/estimate/match.h"

#include "base/table.h"
#include "base/vector.h"
#include "sleep/estimate/classes.h"

/* A site should exceed its true time by no more than this part of its group's time. */
#define TOLERANCE 0.04
#define STANDARD_ERRORS 2.5
/* An estimate of nothing that cannot be negative has this mean, in standard errors. */
#define MEAN_OF_POSITIVE_PART 0.4
/* Where fewer sleeps are tried, the chance of a read differs too much across one bucket. */
#define MOST_SLEEPS_A_TRIED_ONE 16U

/* What one draw, which is the specimens of a bucket or of a class, says of a site. */
struct drawn {
	double weight;
	/* Sums over the bursts, of the site's weight times itself and times the whole burst's. */
	double squares, products;
	double burst_weight; /* the site's weight in the burst that is being added up */
	double variance;     /* of its time */
	double time;	     /* that it has been matched with */
	double bias;	     /* by which its time is too high on average */
	double known;	     /* sleeps of the class that reads have shown to be the site's */
};

struct site {
	double time, variance, bias;
	double unsure_part; /* of its matches */
	double owed;	    /* sleeps that are still to be taken back */
	struct drawn drawn;
};

struct pfr_matcher {
	struct pfr_table site_indexes; /* by a hash of the frames, of size_t counting from 1 */
	PFR_VECTOR(struct site) sites;
	PFR_VECTOR(struct pfr_match) matches;
	PFR_VECTOR(const struct pfr_specimen *) by_burst;
	double time; /* of all the group's sleeps */
};

struct pfr_matcher *pfr_matcher_new(void)
{
	return calloc(1, sizeof(struct pfr_matcher));
}

void pfr_matcher_free(struct pfr_matcher *matcher)
{
	if (!matcher)
		return;
	pfr_table_free(&matcher->site_indexes);
	free(matcher->sites.items);
	free(matcher->matches.items);
	free(matcher->by_burst.items);
	free(matcher);
}

/* Samples and reads of one site differ in their kernel frames. A kernel thread has no others. */
static uint64_t site_key(const struct perfring_stack *stack)
{
	uint32_t first = 0;

	while (first < stack->depth &&
	       perfring_frame_mode(stack->frames[first]) == PERFRING_MODE_KERNEL)
		first++;
	if (first == stack->depth)
		return stack->id;
	return pfr_hash(stack->frames + first, (stack->depth - first) * sizeof(*stack->frames), 0);
}

static bool find_sites(struct pfr_matcher *matcher, struct pfr_specimens specimens)
{
	PFR_FOR_EACH(specimen, &specimens) {
		size_t *number = pfr_table_insert(&matcher->site_indexes, site_key(specimen->stack),
						  sizeof(*number));

		if (!number)
			return false;
		if (*number == 0) {
			if (!PFR_VECTOR_PUSH(&matcher->sites, (struct site){ 0 }))
				return false;
			*number = matcher->sites.count;
		}
		specimen->site = *number - 1;
	}
	return true;
}

static struct drawn *drawn_of(const struct pfr_matcher *matcher,
			      const struct pfr_specimen *specimen)
{
	return &matcher->sites.items[specimen->site].drawn;
}

static int compare_bursts(const void *left, const void *right)
{
	const struct pfr_specimen *first = *(const struct pfr_specimen *const *)left;
	const struct pfr_specimen *second = *(const struct pfr_specimen *const *)right;

	if (first->burst != second->burst)
		return first->burst < second->burst ? -1 : 1;
	return (first > second) - (first < second);
}

/* Adds `count` specimens of one burst to their sites' sums. Returns the burst's weight. */
static double add_burst(struct pfr_matcher *matcher, const struct pfr_specimen *const *specimens,
			size_t count)
{
	double weight = 0;

	for (size_t i = 0; i < count; i++) {
		drawn_of(matcher, specimens[i])->burst_weight += specimens[i]->weight;
		weight += specimens[i]->weight;
	}
	for (size_t i = 0; i < count; i++) {
		struct drawn *drawn = drawn_of(matcher, specimens[i]);

		drawn->weight += drawn->burst_weight;
		drawn->squares += drawn->burst_weight * drawn->burst_weight;
		drawn->products += drawn->burst_weight * weight;
		drawn->burst_weight = 0;
	}
	return weight;
}

/* The sums over all the sites of a draw. */
struct draw {
	double weight;
	double specimen_squares, burst_squares;
};

static bool add_up_draw(struct pfr_matcher *matcher, struct pfr_specimens specimens,
			struct draw *draw)
{
	*draw = (struct draw){ 0 };
	matcher->by_burst.count = 0;
	PFR_FOR_EACH(specimen, &specimens) {
		if (!PFR_VECTOR_PUSH(&matcher->by_burst, specimen))
			return false;
		draw->specimen_squares += specimen->weight * specimen->weight;
	}

	const struct pfr_specimen **sorted = matcher->by_burst.items;

	if (specimens.count > 1)
		qsort(sorted, specimens.count, sizeof(*sorted), compare_bursts);
	for (size_t first = 0, end = 0; first < specimens.count; first = end) {
		while (end < specimens.count && sorted[end]->burst == sorted[first]->burst)
			end++;

		const double weight = add_burst(matcher, sorted + first, end - first);

		draw->weight += weight;
		draw->burst_squares += weight * weight;
	}
	return true;
}

/*
 * The variance of a site's share of a draw. It is the larger of two. One takes the specimens as
 * independent, with one more for the site and one against, since a few can agree by chance. The
 * other is that of a ratio over the bursts, and is larger if a burst tends to see a single site.
 */
static double variance_of_share(const struct drawn *drawn, const struct draw *draw)
{
	const double share = drawn->weight / draw->weight;
	const double count = draw->weight * draw->weight / draw->specimen_squares;
	const double wary_share = (share * count + 1) / (count + 2);
	const double by_specimen = wary_share * (1 - wary_share) / (count + 2);
	const double residuals =
		drawn->squares - 2 * share * drawn->products + share * share * draw->burst_squares;

	return PFR_MAX(by_specimen, residuals / (draw->weight * draw->weight));
}

/* Works out what the specimens say of each of their sites, if they stand for `time`. */
static bool begin_draw(struct pfr_matcher *matcher, struct pfr_specimens specimens, double time,
		       struct draw *draw)
{
	if (!add_up_draw(matcher, specimens, draw))
		return false;
	PFR_FOR_EACH(specimen, &specimens) {
		struct drawn *drawn = drawn_of(matcher, specimen);

		drawn->variance = variance_of_share(drawn, draw) * time * time;
	}
	return true;
}

/* By Newton's method, since the library does not link with libm. */
static double square_root(double number)
{
	double root = PFR_MAX(number, 1);

	while (root * root > number * 1.001 && root > 1)
		root = (root + number / root) / 2;
	return root;
}

/* Adds the draw to its sites. A site's excess cannot be more than all that it was given. */
static void end_draw(struct pfr_matcher *matcher, struct pfr_specimens specimens)
{
	PFR_FOR_EACH(specimen, &specimens) {
		struct site *site = &matcher->sites.items[specimen->site];
		const double largest_error = site->drawn.time / STANDARD_ERRORS;

		site->time += site->drawn.time;
		site->variance += PFR_MIN(site->drawn.variance, largest_error * largest_error);
		site->bias += PFR_MIN(site->drawn.bias, site->drawn.time);
		site->drawn = (struct drawn){ .known = site->drawn.known };
	}
}

static double mean_length(const struct pfr_bin *bin)
{
	return (double)bin->time / (double)bin->count;
}

/* Matches the next `count` unmatched sleeps of `bins` with `like`, and moves `bins` on. */
static bool match_next(struct pfr_matcher *matcher, struct pfr_bins *bins, uint64_t count,
		       const struct pfr_specimen *like)
{
	while (count > 0 && bins->count > 0) {
		struct pfr_bin *bin = bins->items;
		const struct pfr_match match = { bin, like, PFR_MIN(count, bin->unmatched) };

		if (match.count == 0) {
			bins->items++;
			bins->count--;
			continue;
		}
		if (!PFR_VECTOR_PUSH(&matcher->matches, match))
			return false;
		drawn_of(matcher, like)->time += (double)match.count * mean_length(bin);
		bin->unmatched -= match.count;
		count -= match.count;
	}
	return true;
}

/* Shares `count` sleeps among the specimens by weight, the shortest to the shortest. */
static bool match_ranks(struct pfr_matcher *matcher, struct pfr_bins bins, uint64_t count,
			struct pfr_specimens specimens)
{
	double total = 0, passed = 0;
	uint64_t matched = 0;

	PFR_FOR_EACH(specimen, &specimens)
		total += specimen->weight;
	if (total <= 0)
		return true;
	PFR_FOR_EACH(specimen, &specimens) {
		passed += specimen->weight;

		const uint64_t reach = pfr_round((double)count * passed / total);

		if (!match_next(matcher, &bins, reach - matched, specimen))
			return false;
		matched = reach;
	}
	return true;
}

/* The totals of the sleeps that were skipped or read. */
struct totals {
	uint64_t skipped, unreadable, unmatched;
	double skipped_time, read_time;
};

static struct totals totals_of(const struct pfr_population *population)
{
	struct totals totals = { 0 };

	PFR_FOR_EACH(bin, &population->bins) {
		totals.skipped += bin->count;
		totals.unreadable += bin->unreadable;
		totals.unmatched += bin->unmatched;
		totals.skipped_time += (double)bin->time;
	}
	PFR_FOR_EACH(read, &population->reads)
		totals.read_time += (double)read->length;
	return totals;
}

/* How many of a bucket's skipped sleeps would have been read, had they been tried. */
static uint64_t count_readable(const struct totals *totals, size_t reads)
{
	const uint64_t tried = reads + totals->unreadable;
	const uint64_t untried = totals->skipped - totals->unreadable;

	if (reads == 0 || tried * MOST_SLEEPS_A_TRIED_ONE < tried + untried)
		return 0;
	return pfr_round((double)untried * (double)reads / (double)tried);
}

static bool match_reads(struct pfr_matcher *matcher, const struct pfr_population *bucket)
{
	const struct totals totals = totals_of(bucket);
	const uint64_t count = count_readable(&totals, bucket->reads.count);
	struct draw draw;

	PFR_FOR_EACH(read, &bucket->reads)
		drawn_of(matcher, read)->known += 1 + (double)count / (double)bucket->reads.count;
	if (count == 0)
		return true;

	const double time = totals.skipped_time * (double)count / (double)totals.skipped;

	if (!begin_draw(matcher, bucket->reads, time, &draw) ||
	    !match_ranks(matcher, bucket->bins, count, bucket->reads))
		return false;
	end_draw(matcher, bucket->reads);
	return true;
}

static bool match_samples(struct pfr_matcher *matcher, const struct pfr_population *class)
{
	const struct totals totals = totals_of(class);
	const double unsampled = (double)(totals.skipped + class->reads.count);
	struct draw draw;

	if (totals.unmatched == 0 || class->samples.count == 0)
		return true;
	if (!begin_draw(matcher, class->samples, totals.skipped_time + totals.read_time, &draw))
		return false;
	PFR_FOR_EACH(sample, &class->samples) {
		struct drawn *drawn = drawn_of(matcher, sample);
		const double expected = unsampled * drawn->weight / draw.weight;
		const double known_part = PFR_MIN(drawn->known / expected, 1);

		sample->weight *= 1 - known_part;
		/* If the reads have shown all of a site, chance can only add to it. */
		if (known_part > 0 && drawn->bias == 0)
			drawn->bias =
				known_part * MEAN_OF_POSITIVE_PART * square_root(drawn->variance);
	}
	if (!match_ranks(matcher, class->bins, totals.unmatched, class->samples))
		return false;
	end_draw(matcher, class->samples);
	return true;
}

static bool match_class(struct pfr_matcher *matcher, const struct pfr_population *class)
{
	struct pfr_population rest = *class;

	while (rest.reads.count > 0) {
		const uint64_t unit = rest.reads.items[0].unit;
		const unsigned int bucket = pfr_bucket_of(rest.reads.items[0].length);

		pfr_take_before(&rest, unit, bucket);

		const struct pfr_population one_bucket = pfr_take_before(&rest, unit, bucket + 1);

		if (!match_reads(matcher, &one_bucket))
			return false;
	}
	if (!match_samples(matcher, class))
		return false;
	PFR_FOR_EACH(read, &class->reads)
		drawn_of(matcher, read)->known = 0;
	return true;
}

bool pfr_matcher_add(struct pfr_matcher *matcher, struct pfr_population unit)
{
	const struct totals totals = totals_of(&unit);
	const uint64_t number = unit.bins.items[0].unit;
	unsigned int ends[PFR_BUCKETS];
	const size_t class_count = pfr_cut_classes(&unit, ends);

	matcher->time += totals.skipped_time + totals.read_time;
	PFR_FOR_EACH(sample, &unit.samples)
		matcher->time += (double)sample->length;
	if (!find_sites(matcher, unit.samples) || !find_sites(matcher, unit.reads))
		return false;
	for (size_t i = 0; i < class_count; i++) {
		const struct pfr_population class = pfr_take_before(&unit, number, ends[i]);

		if (!match_class(matcher, &class))
			return false;
	}
	return true;
}

struct pfr_matches pfr_matcher_finish(struct pfr_matcher *matcher)
{
	PFR_FOR_EACH(site, &matcher->sites) {
		const double error = STANDARD_ERRORS * square_root(site->variance);
		const double unsure_time =
			site->bias + PFR_MAX(error - TOLERANCE * matcher->time, 0);

		if (unsure_time > 0 && site->time > 0)
			site->unsure_part = PFR_MIN(unsure_time / site->time, 1);
	}
	PFR_FOR_EACH(match, &matcher->matches) {
		struct site *site = &matcher->sites.items[match->like->site];

		site->owed += (double)match->count * site->unsure_part;

		const uint64_t taken_back =
			PFR_MIN(pfr_round(PFR_MAX(site->owed, 0)), match->count);

		site->owed -= (double)taken_back;
		match->count -= taken_back;
	}
	return (struct pfr_matches){ matcher->matches.items, matcher->matches.count };
}
