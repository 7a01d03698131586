/* SPDX-License-Identifier: MIT */
/* Distinct keys of any size, numbered in order of first use. All zeros is an empty set. */
#ifndef PFR_PROFILE_SET_H
#define PFR_PROFILE_SET_H

#include <stdint.h>

#include "base/table.h"
#include "base/vector.h"

/* A member never moves. */
struct pfr_member {
	uint32_t index;
	uint32_t size;
	_Alignas(8) char key[]; /* followed by a NUL, and then by the value */
};

struct pfr_set {
	PFR_VECTOR(struct pfr_member *) members; /* by index */
	struct pfr_table by_hash;
};

/* Returns a key's member, or NULL if memory ran out. A new one's value is all zeros. */
struct pfr_member *pfr_set_add(struct pfr_set *set, const void *key, size_t size,
			       size_t value_size);

/* Adds a string with no value, and returns the set's copy, or NULL if memory ran out. */
const char *pfr_set_add_string(struct pfr_set *set, const char *text);

static inline size_t pfr_member_value_offset(size_t key_size)
{
	return PFR_ROUND_UP(key_size + 1, sizeof(uint64_t));
}

static inline void *pfr_member_value(struct pfr_member *member)
{
	return member->key + pfr_member_value_offset(member->size);
}

/* Leaves an empty set. */
void pfr_set_free(struct pfr_set *set);

#endif
