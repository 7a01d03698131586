/* SPDX-License-Identifier: MIT */
/*
 * The way out of the join. It names sleeps and threads, filters them, and calls the user. Skipped
 * sleeps wait in the estimator, and the totals of a thread that exits wait for its skipped sleeps.
 */
#ifndef PFR_SLEEP_RESULTS_H
#define PFR_SLEEP_RESULTS_H

#include "sleep/estimate/estimator.h"

struct pfr_results;

/* Returns NULL if memory ran out. The arguments must outlive it. */
struct pfr_results *pfr_results_new(const struct perfring_system *system,
				    const struct perfring_sleeps_options *options,
				    struct pfr_estimator *estimator);
void pfr_results_free(struct pfr_results *results);

/* Gives a sleep, after filling in its own name and its waker's. */
int pfr_results_sleep(struct pfr_results *results, struct perfring_sleep *sleep,
		      const struct pfr_sampling *sampling, struct perfring_error *error);

/* Gives a thread's totals. With `after_settling`, they wait for the sleeps in the estimator. */
int pfr_results_thread(struct pfr_results *results, const struct perfring_thread *totals,
		       bool after_settling, struct perfring_error *error);

/* Gives all that waits. */
int pfr_results_settle(struct pfr_results *results, struct perfring_error *error);

#endif
