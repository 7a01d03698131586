/* SPDX-License-Identifier: MIT */
/*
 * The memory of a recording's header. A caller may hold any pointer into it, so nothing is freed
 * before the file is. After a failure every call gives an empty result, so check once, afterwards.
 */
#ifndef PFR_FILE_READ_ARENA_H
#define PFR_FILE_READ_ARENA_H

#include <perfring/base.h>

#include "base/cursor.h"
#include "base/vector.h"

/* All zeros is an empty one. */
struct pfr_arena {
	PFR_VECTOR(void *) allocations;
	size_t size;
	int failure; /* EFBIG past the limit, or ENOMEM */
};

/* Returns `count` zeroed items and one more, which ends a string or a list; or NULL. */
void *pfr_arena_array(struct pfr_arena *arena, size_t count, size_t item_size);

/* Copies the text up to its NUL. */
const char *pfr_arena_text(struct pfr_arena *arena, struct pfr_cursor text);

struct pfr_cursor pfr_arena_bytes(struct pfr_arena *arena, struct pfr_cursor bytes);

int pfr_arena_check(const struct pfr_arena *arena, struct perfring_error *error);

void pfr_arena_free(struct pfr_arena *arena);

#endif
