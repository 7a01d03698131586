/* SPDX-License-Identifier: MIT */
/*
 * Finds stacks for the sleeps that were skipped to keep within a budget. Their durations are known,
 * so only their stacks are in doubt. docs/sleeps.md gives the method. Its steps are:
 *
 *   estimator.c  collects skipped sleeps in bins, and sleeps with stacks as specimens
 *   settle.c     sorts both by thread name and by thread, and gives the results
 *   classes.c    cuts the durations of one thread, or of one pool of threads, into classes
 *   match.c      shares out each class among its specimens, and works out how sure that is
 */
#ifndef PFR_SLEEP_ESTIMATE_ESTIMATOR_H
#define PFR_SLEEP_ESTIMATE_ESTIMATOR_H

#include <perfring/sleep.h>

/* How a sleep came to have a stack, or to lack one. */
struct pfr_sampling {
	uint32_t serial; /* of its thread; a thread gets a new one with each name */
	uint64_t length; /* of the whole sleep, of which the window may hold only a part */
	bool passes_filters;
	bool has_ended;
	bool was_sampled; /* at its switch */
	bool was_skipped; /* so a stack, if it has one, is from an outside read */
	bool read_failed;
};

struct pfr_estimator;

/* Returns NULL if memory ran out. Stacks are on at first. */
struct pfr_estimator *pfr_estimator_new(void);
void pfr_estimator_free(struct pfr_estimator *estimator);

/* A burst is any stretch in which stacks are on. */
void pfr_estimator_begin_burst(struct pfr_estimator *estimator, uint64_t time);
void pfr_estimator_end_burst(struct pfr_estimator *estimator);

#define PFR_ESTIMATOR_FULL 1

/* Takes a MEASURED or SKIPPED sleep. Returns PFR_ESTIMATOR_FULL when it is time to settle. */
int pfr_estimator_add(struct pfr_estimator *estimator, const struct perfring_sleep *sleep,
		      const struct pfr_sampling *sampling, struct perfring_error *error);

/* Gives every skipped sleep so far to `options->on_sleep`, as ESTIMATED or UNATTRIBUTED. */
int pfr_estimator_settle(struct pfr_estimator *estimator,
			 const struct perfring_sleeps_options *options,
			 struct perfring_error *error);

#endif
