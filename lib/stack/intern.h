/* SPDX-License-Identifier: MIT */
/* Keeps each distinct stack once. */
#ifndef PFR_STACK_INTERN_H
#define PFR_STACK_INTERN_H

#include "base/table.h"
#include "base/vector.h"
#include "process/frame.h"

/* All zeros is an empty one. */
struct pfr_stacks {
	struct pfr_table by_hash;
	PFR_VECTOR(char *) blocks; /* stacks are never freed singly, so they are cut from these */
	size_t block_left;
};

void pfr_stacks_free(struct pfr_stacks *stacks);

/* Returns the stack that has these frames and this stop, or NULL if memory ran out. */
const struct perfring_stack *pfr_stacks_intern(struct pfr_stacks *stacks,
					       const struct pfr_frames *frames);

#endif
