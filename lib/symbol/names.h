/* SPDX-License-Identifier: MIT */
/* Frames to symbols. Each frame is looked up once, and each symbol is made once. */
#ifndef PFR_SYMBOL_NAMES_H
#define PFR_SYMBOL_NAMES_H

#include "base/table.h"
#include "process/module.h"

/* All zeros is an empty one. */
struct pfr_frame_names {
	struct pfr_table by_frame; /* of pointers to symbols */
	struct pfr_table interned; /* the same, by hash */
	uint64_t revision;	   /* of the modules, when `by_frame` was true */
};

void pfr_frame_names_free(struct pfr_frame_names *names);

/* Forgets what it knows of frames if the modules have been revised. The symbols stay. */
void pfr_frame_names_refresh(struct pfr_frame_names *names, const struct pfr_modules *modules);

/* Returns where the symbol is of a frame that has been named before, or NULL. */
static inline const struct perfring_symbol *const *
pfr_frame_names_recall(const struct pfr_frame_names *names, perfring_frame frame)
{
	return pfr_table_find(&names->by_frame, frame);
}

int pfr_frame_names_learn(struct pfr_frame_names *names, const struct pfr_modules *modules,
			  perfring_frame frame, const struct perfring_symbol **symbol);

#endif
