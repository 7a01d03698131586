// SPDX-License-Identifier: MIT
#include "base/table.h"

#include <stdlib.h>
#include <string.h>

static uint64_t *slot_at(const struct pfr_table *table, size_t at)
{
	return table->slots + at * table->stride;
}

static size_t index_of(const struct pfr_table *table, const uint64_t *value)
{
	return (size_t)(value - 1 - table->slots) / table->stride;
}

static uint64_t *free_slot(const struct pfr_table *table, uint64_t key)
{
	size_t at = pfr_table_home(table, key);

	if (key == 0)
		return slot_at(table, table->capacity);
	while (*slot_at(table, at) != 0)
		at = (at + 1) & (table->capacity - 1);
	return slot_at(table, at);
}

static bool grow(struct pfr_table *table, size_t value_size)
{
	struct pfr_table larger = *table;

	larger.capacity = table->slots ? table->capacity * 2 : 8;
	larger.shift = 64 - (unsigned int)__builtin_ctzll(larger.capacity);
	larger.stride = 1 + (value_size + 7) / 8;
	larger.slots = calloc(larger.capacity + 1, larger.stride * 8);
	if (!larger.slots)
		return false;
	/* Addresses are random, and cost no system call. */
	larger.salt = pfr_hash(NULL, 0, (uintptr_t)larger.slots);
	PFR_TABLE_FOR_EACH(const uint64_t, value, table)
		memcpy(free_slot(&larger, pfr_table_key(value)), value - 1, larger.stride * 8);
	free(table->slots);
	*table = larger;
	return true;
}

void *pfr_table_insert(struct pfr_table *table, uint64_t key, size_t value_size)
{
	uint64_t *slot = pfr_table_find(table, key);

	if (slot)
		return slot;
	if ((!table->slots || table->count * 2 >= table->capacity) && !grow(table, value_size))
		return NULL;
	slot = free_slot(table, key);
	*slot = key;
	table->has_zero |= key == 0;
	table->count++;
	return slot + 1;
}

void pfr_table_remove(struct pfr_table *table, uint64_t key)
{
	const uint64_t *value = pfr_table_find(table, key);
	const size_t mask = table->capacity - 1;

	if (!value)
		return;
	size_t hole = index_of(table, value);

	if (key == 0)
		table->has_zero = false;
	/* Pull later keys of the same probe run back, so that no tombstone is needed. */
	for (size_t at = (hole + 1) & mask; key != 0 && *slot_at(table, at); at = (at + 1) & mask) {
		const size_t home = pfr_table_home(table, *slot_at(table, at));

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			memcpy(slot_at(table, hole), slot_at(table, at), table->stride * 8);
			hole = at;
		}
	}
	memset(slot_at(table, hole), 0, table->stride * 8);
	table->count--;
}

void *pfr_table_next(const struct pfr_table *table, const void *value)
{
	if (!table->slots)
		return NULL;
	size_t at = value ? index_of(table, value) + 1 : 0;

	for (; at < table->capacity; at++)
		if (*slot_at(table, at) != 0)
			return slot_at(table, at) + 1;
	return at == table->capacity && table->has_zero ? slot_at(table, at) + 1 : NULL;
}

void pfr_table_free(struct pfr_table *table)
{
	free(table->slots);
	*table = (struct pfr_table){ 0 };
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0xff51afd7ed558ccdULL;
	return hash ^ hash >> 32;
}

uint64_t pfr_hash(const void *bytes, size_t size, uint64_t seed)
{
	const unsigned char *next = bytes;
	uint64_t hash = mix(seed, size);
	uint64_t word;

	for (; size >= 8; size -= 8, next += 8) {
		memcpy(&word, next, 8);
		hash = mix(hash, word);
	}
	for (word = 0; size > 0; size--)
		word = word << 8 | next[size - 1];
	return mix(hash, word);
}
