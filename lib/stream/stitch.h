/* SPDX-License-Identifier: MIT */
/* Samples that wait for their deferred user frames, which come when the task leaves the kernel. */
#ifndef PFR_STREAM_STITCH_H
#define PFR_STREAM_STITCH_H

#include "stream/events.h"

struct pfr_parked;

struct pfr_parked_list {
	struct pfr_parked *first, *last;
};

struct pfr_stitcher {
	struct pfr_table waiting; /* by tid, of struct pfr_parked_list */
	struct pfr_parked_list ready;
	struct pfr_parked *delivered; /* the caller may still be reading it */
	size_t bytes;
};

/* Sees every record. Returns true if it keeps this one for later. */
bool pfr_stitcher_offer(struct pfr_stitcher *stitcher, const struct perfring_layout *layout,
			const struct perfring_record *record);

/* Gives up waiting: every sample becomes ready as it is. */
void pfr_stitcher_flush(struct pfr_stitcher *stitcher);

static inline bool pfr_stitcher_has_ready(const struct pfr_stitcher *stitcher)
{
	return stitcher->ready.first != NULL;
}

/* Gives a sample that is ready, or returns false. */
bool pfr_stitcher_take(struct pfr_stitcher *stitcher, struct perfring_record *record);

void pfr_stitcher_free(struct pfr_stitcher *stitcher);

#endif
