// SPDX-License-Identifier: MIT
#include "tally.h"

#include <stdlib.h>
#include <string.h>

struct tally_slot {
	uint64_t hash;
	struct tally_entry *entry;
};

static uint64_t hash_key(const unsigned char *key, size_t size)
{
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = 0;

		if (size - at >= 8)
			memcpy(&word, key + at, 8);
		else
			for (size_t i = at; i < size; i++)
				word = word << 8 | key[i];
		hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return hash;
}

static bool grow(struct tally *tally)
{
	const size_t capacity = tally->capacity ? tally->capacity * 2 : 64;
	struct tally_entry **entries =
		reallocarray(tally->entries, capacity / 2, sizeof(struct tally_entry *));

	if (!entries)
		return false;
	tally->entries = entries;

	struct tally_slot *slots = calloc(capacity, sizeof(*slots));

	if (!slots)
		return false;
	for (size_t i = 0; i < tally->capacity; i++) {
		size_t at = (size_t)tally->slots[i].hash;

		if (!tally->slots[i].entry)
			continue;
		while (slots[at & (capacity - 1)].entry)
			at++;
		slots[at & (capacity - 1)] = tally->slots[i];
	}
	free(tally->slots);
	tally->slots = slots;
	tally->capacity = capacity;
	return true;
}

struct tally_entry *tally_get(struct tally *tally, const void *key, size_t size)
{
	const uint64_t hash = hash_key(key, size);

	if (tally->count * 2 == tally->capacity && !grow(tally))
		return NULL;
	for (size_t at = (size_t)hash;; at++) {
		struct tally_slot *slot = &tally->slots[at & (tally->capacity - 1)];
		struct tally_entry *entry = slot->entry;

		if (entry) {
			if (slot->hash == hash && entry->size == size &&
			    memcmp(entry->key, key, size) == 0)
				return entry;
			continue;
		}
		entry = malloc(sizeof(*entry) + size + 1);
		if (!entry)
			return NULL;
		*entry = (struct tally_entry){ 0, (uint32_t)tally->count, (uint32_t)size };
		*(char *)mempcpy(entry->key, key, size) = '\0';
		*slot = (struct tally_slot){ hash, entry };
		return tally->entries[tally->count++] = entry;
	}
}

void *tally_value(struct tally *tally, const void *key, size_t size, size_t value_size)
{
	struct tally_entry *entry = tally_get(tally, key, size);

	if (entry && !entry->value)
		entry->value = calloc(1, value_size);
	return entry ? entry->value : NULL;
}

void tally_free(struct tally *tally)
{
	for (size_t i = 0; i < tally->count; i++) {
		free(tally->entries[i]->value);
		free(tally->entries[i]);
	}
	free(tally->entries);
	free(tally->slots);
}
