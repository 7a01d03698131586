// SPDX-License-Identifier: MIT
#include "profile/set.h"

#include <string.h>

static struct pfr_member *insert(struct pfr_set *set, uint64_t hash, const void *key, size_t size,
				 size_t value_size)
{
	if (size > INT32_MAX || set->members.count == INT32_MAX)
		return NULL;
	if (!PFR_VECTOR_RESERVE(&set->members, set->members.count + 1))
		return NULL;

	struct pfr_member *member =
		malloc(sizeof(*member) + pfr_member_value_offset(size) + value_size);

	if (!member)
		return NULL;

	struct pfr_member **slot = pfr_table_insert(&set->by_hash, hash, sizeof(*slot));

	if (!slot) {
		free(member);
		return NULL;
	}
	member->index = (uint32_t)set->members.count;
	member->size = (uint32_t)size;
	memcpy(member->key, key, size);
	member->key[size] = '\0';
	memset(pfr_member_value(member), 0, value_size);
	set->members.items[set->members.count++] = member;
	*slot = member;
	return member;
}

struct pfr_member *pfr_set_add(struct pfr_set *set, const void *key, size_t size, size_t value_size)
{
	/* The seed is an address, so that a hostile file cannot plan collisions. */
	uint64_t hash = pfr_hash(key, size, (uintptr_t)set);

	for (struct pfr_member **slot; (slot = pfr_table_find(&set->by_hash, hash)); hash++)
		if ((*slot)->size == size && memcmp((*slot)->key, key, size) == 0)
			return *slot;
	return insert(set, hash, key, size, value_size);
}

const char *pfr_set_add_string(struct pfr_set *set, const char *text)
{
	const struct pfr_member *member = pfr_set_add(set, text, strlen(text), 0);

	return member ? member->key : NULL;
}

void pfr_set_free(struct pfr_set *set)
{
	PFR_FOR_EACH(member, &set->members)
		free(*member);
	PFR_VECTOR_FREE(&set->members);
	pfr_table_free(&set->by_hash);
}
