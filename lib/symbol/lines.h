/* SPDX-License-Identifier: MIT */
/* Frames to source lines. Each frame is looked up once. */
#ifndef PFR_SYMBOL_LINES_H
#define PFR_SYMBOL_LINES_H

#include "base/table.h"
#include "process/module.h"

/* All zeros is an empty one. */
struct pfr_frame_lines {
	struct pfr_table by_frame;
};

void pfr_frame_lines_free(struct pfr_frame_lines *known);

/* Gives the lines of `frame`, which live as long as `known`, and returns how many. */
int pfr_frame_lines_get(struct pfr_frame_lines *known, const struct pfr_modules *modules,
			perfring_frame frame, const struct perfring_source **lines);

#endif
