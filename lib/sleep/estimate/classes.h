/* SPDX-License-Identifier: MIT */
/*
 * Taking stacks changes a sleep's length by some microseconds, so a skipped sleep is not like the
 * samples of its own length, but like those of its own rank. Ranks alone would let chance move a
 * rare long sleep among the common short ones. So lengths are first cut into classes, at points
 * that few sleeps can have been moved across.
 */
#ifndef PFR_SLEEP_ESTIMATE_CLASSES_H
#define PFR_SLEEP_ESTIMATE_CLASSES_H

#include "sleep/estimate/population.h"

/* Fills `ends` with the bucket just past each class, in order, and returns how many there are. */
size_t pfr_cut_classes(const struct pfr_population *unit, unsigned int ends[PFR_BUCKETS]);

#endif
