/* SPDX-License-Identifier: MIT */
/* Turns all that the estimator has collected into ESTIMATED and UNATTRIBUTED sleeps. */
#ifndef PFR_SLEEP_ESTIMATE_SETTLE_H
#define PFR_SLEEP_ESTIMATE_SETTLE_H

#include "sleep/estimate/population.h"

/* Gives all the bins' sleeps to `options->on_sleep`. It uses up the bins and reorders the reads. */
int pfr_settle(const struct pfr_population *population,
	       const struct perfring_sleeps_options *options, struct perfring_error *error);

#endif
