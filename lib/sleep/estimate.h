/* SPDX-License-Identifier: MIT */
/*
 * Shares out one thread's skipped sleeps among the stacks of its sampled ones. Every duration is
 * known, so only the stack is in doubt, and the duration is the best clue to it.
 */
#ifndef PFR_SLEEP_ESTIMATE_H
#define PFR_SLEEP_ESTIMATE_H

#include <perfring/sleep.h>

#include "base/vector.h"

/* Four to an octave, from a microsecond to a second. */
#define PFR_DURATION_BUCKETS 80U
#define PFR_NAME_SIZE 16U

struct pfr_bucket {
	uint64_t count;
	/* Of those that pass the filters. */
	uint64_t wanted, time, longest;
};

/* A sleep that has its own stack. */
struct pfr_specimen {
	uint64_t duration;
	double weight; /* in proportion to the skipped sleeps that it stands for */
	enum perfring_state state;
	const struct perfring_stack *stack;
	struct perfring_waker waker;
	char waker_name[PFR_NAME_SIZE];
};

struct pfr_estimator {
	struct pfr_bucket skipped[PFR_DURATION_BUCKETS];
	PFR_VECTOR(struct pfr_specimen) specimens;
	size_t burst_start; /* the specimens from here on came without a gap */
	uint64_t gap;	    /* sleeps skipped since then */
	double gap_before;  /* the share of the previous gap that those specimens get */
};

void pfr_estimator_skip(struct pfr_estimator *estimator, uint64_t duration, bool is_wanted);

/* False if memory ran out. A sleep that was read from outside was chosen for its length. */
bool pfr_estimator_observe(struct pfr_estimator *estimator, const struct perfring_sleep *sleep,
			   bool from_outside, bool at_burst_edge);

/*
 * Gives the skipped sleeps to `options->on_sleep`, as `sleep` with the rest filled in. Those like
 * no specimen wait for a later call, unless this is the `last`.
 */
int pfr_estimator_settle(struct pfr_estimator *estimator, struct perfring_sleep sleep, bool last,
			 const struct perfring_sleeps_options *options);

/* Before any sleep is skipped: forgets all but the latest `count` specimens, or twice that. */
void pfr_estimator_keep_latest(struct pfr_estimator *estimator, size_t count);

void pfr_estimator_free(struct pfr_estimator *estimator);

#endif
