/* SPDX-License-Identifier: MIT */
/* Frames to the public struct perfring_module, which is one segment of one of our modules. */
#ifndef PFR_SYMBOL_SEGMENTS_H
#define PFR_SYMBOL_SEGMENTS_H

#include "base/table.h"
#include "process/module.h"

/* All zeros is an empty one. */
struct pfr_segments {
	struct pfr_table interned; /* of pointers, by hash */
};

void pfr_segments_free(struct pfr_segments *segments);

/* Gives the segment of `frame`, which lives as long as `segments`, and the frame's address in it.
 */
int pfr_segments_get(struct pfr_segments *segments, const struct pfr_modules *modules,
		     perfring_frame frame, const struct perfring_module **segment,
		     uint64_t *address);

#endif
