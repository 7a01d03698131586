/* SPDX-License-Identifier: MIT */
/* The text frames and the stacks that a profile makes itself. All zeros is none. */
#ifndef PFR_PROFILE_STACKS_H
#define PFR_PROFILE_STACKS_H

#include <perfring/stack.h>

#include "profile/set.h"

struct pfr_own_stacks {
	struct pfr_set texts;	  /* each with its symbol */
	struct pfr_table symbols; /* the same symbols, by frame */
	struct pfr_set
		stacks; /* keyed by their frames, and a last word that says if they are cut */
	PFR_VECTOR(perfring_frame) key;
};

/* The system's frames have their mode in the top bits, which is never 0. */
#define PFR_TEXT_FRAME_LIMIT (UINT64_C(1) << 61)

static inline bool pfr_is_text_frame(perfring_frame frame)
{
	return frame < PFR_TEXT_FRAME_LIMIT;
}

/* Returns 0 if memory ran out. */
perfring_frame pfr_own_text_frame(struct pfr_own_stacks *own, const char *text);

/* Returns NULL for a text frame that was not made here. */
const struct perfring_symbol *pfr_own_symbol(const struct pfr_own_stacks *own,
					     perfring_frame frame);

/* Returns NULL if memory ran out. */
const struct perfring_stack *pfr_own_stack(struct pfr_own_stacks *own, const perfring_frame *frames,
					   size_t depth, bool cut);

/* Makes `*stack`, which an entry beside `from` holds, independent of `from`. */
int pfr_own_stack_import(struct pfr_own_stacks *own, const struct pfr_own_stacks *from,
			 const struct perfring_stack **stack, struct perfring_error *error);

/* Leaves none. */
void pfr_own_stacks_free(struct pfr_own_stacks *own);

#endif
