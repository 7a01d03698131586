/* SPDX-License-Identifier: MIT */
/*
 * A thread can have one event twice: where targets overlap, or where it got descriptors of its own
 * in case it had inherited none. For each thread, event and CPU, only the descriptor that is heard
 * first is listened to. Descriptors are known by the kernel's ids.
 */
#ifndef PFR_CAPTURE_REPEATS_H
#define PFR_CAPTURE_REPEATS_H

#include "capture/rings.h"

struct pfr_repeats;

int pfr_repeats_new(struct pfr_repeats **repeats, const struct pfr_plan *plan,
		    const struct pfr_rings *rings, struct perfring_error *error);
void pfr_repeats_free(struct pfr_repeats *repeats);

/* Sees every record in turn, and returns true for one that another descriptor gives too. */
bool pfr_repeats_is_repeat(struct pfr_repeats *repeats, const struct perfring_record *record);

/* After `time`, another descriptor may take this one's place. */
void pfr_repeats_note_closed(struct pfr_repeats *repeats, uint64_t id, uint64_t time);

/* Whether records have shown that an older descriptor counts the same. */
bool pfr_repeats_is_redundant(const struct pfr_repeats *repeats, uint64_t id);

/* Whether the descriptor has given records, and none of them came twice. */
bool pfr_repeats_is_sole_source(const struct pfr_repeats *repeats, uint64_t id);

#endif
