/* SPDX-License-Identifier: MIT */
/*
 * A hash table from 64-bit keys to values of one size, stored in line. All zeros is an empty one.
 * Inserting or removing moves the values.
 */
#ifndef PFR_BASE_TABLE_H
#define PFR_BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

struct pfr_table {
	uint64_t *slots; /* each a key, then its value; key 0 marks a free one */
	size_t capacity; /* a power of two; one more slot, after these, is for key 0 itself */
	size_t stride;	 /* words in a slot */
	size_t count;
	uint64_t salt; /* keeps a hostile file from choosing keys that collide */
	unsigned int shift;
	bool has_zero;
};

static inline size_t pfr_table_home(const struct pfr_table *table, uint64_t key)
{
	return (size_t)((key ^ table->salt) * 0x9e3779b97f4a7c15ULL >> table->shift);
}

/* Returns the value of `key`, or NULL. */
static inline void *pfr_table_find(const struct pfr_table *table, uint64_t key)
{
	if (PFR_UNLIKELY(key == 0))
		return table->has_zero ? table->slots + table->capacity * table->stride + 1 : NULL;
	if (PFR_UNLIKELY(!table->slots))
		return NULL;
	for (size_t at = pfr_table_home(table, key);; at = (at + 1) & (table->capacity - 1)) {
		uint64_t *slot = table->slots + at * table->stride;

		if (PFR_LIKELY(*slot == key))
			return slot + 1;
		if (*slot == 0)
			return NULL;
	}
}

/* Returns the value of `key`, all zeros if it is new, or NULL if memory ran out. */
void *pfr_table_insert(struct pfr_table *table, uint64_t key, size_t value_size);

void pfr_table_remove(struct pfr_table *table, uint64_t key);

/* Returns the value after `value`, or the first for NULL, in no useful order. */
void *pfr_table_next(const struct pfr_table *table, const void *value);

static inline uint64_t pfr_table_key(const void *value)
{
	return ((const uint64_t *)value)[-1];
}

/* Leaves an empty table. */
void pfr_table_free(struct pfr_table *table);

/* A key for some bytes. Equal keys do not prove equal bytes: compare them, then try key + 1. */
uint64_t pfr_hash(const void *bytes, size_t size, uint64_t seed);

/* Declares `value`, a `type *` to each value in turn. The table must not change meanwhile. */
#define PFR_TABLE_FOR_EACH(type, value, table)                                                     \
	for (__typeof__(type) *value = pfr_table_next(table, NULL); (value);                       \
	     (value) = pfr_table_next(table, value))

#endif
