/* SPDX-License-Identifier: MIT */
/* Matches the skipped sleeps of one group's units with specimens, as far as that is sure enough. */
#ifndef PFR_SLEEP_ESTIMATE_MATCH_H
#define PFR_SLEEP_ESTIMATE_MATCH_H

#include "sleep/estimate/population.h"

/* `count` of the bin's sleeps get the stack of `like`. */
struct pfr_match {
	struct pfr_bin *bin;
	const struct pfr_specimen *like;
	uint64_t count;
};

struct pfr_matches {
	const struct pfr_match *items;
	size_t count;
};

struct pfr_matcher;

/* Returns NULL if memory ran out. */
struct pfr_matcher *pfr_matcher_new(void);
void pfr_matcher_free(struct pfr_matcher *matcher);

/*
 * Matches a unit, which has at least one bin, is sorted by length, and must outlive the matcher.
 * False if memory ran out.
 */
bool pfr_matcher_add(struct pfr_matcher *matcher, struct pfr_population unit);

/* Takes back the matches that could give a site too much, and returns the rest. Call it once. */
struct pfr_matches pfr_matcher_finish(struct pfr_matcher *matcher);

#endif
