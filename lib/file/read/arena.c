// SPDX-License-Identifier: MIT
#include "file/read/arena.h"

#include "file/read/fields.h"
#include "file/read/limits.h"

/* What malloc and our own list take for each allocation. */
#define ALLOCATION_OVERHEAD 32U

void *pfr_arena_array(struct pfr_arena *arena, size_t count, size_t item_size)
{
	const uint64_t cost = (uint64_t)count * item_size + ALLOCATION_OVERHEAD;

	if (arena->failure)
		return NULL;
	if (cost > PFR_FILE_HEADER_LIMIT - arena->size) {
		arena->failure = EFBIG;
		return NULL;
	}

	void *memory = calloc(count + 1, item_size);

	if (!memory || !PFR_VECTOR_PUSH(&arena->allocations, memory)) {
		free(memory);
		arena->failure = ENOMEM;
		return NULL;
	}
	arena->size += (size_t)cost;
	return memory;
}

const char *pfr_arena_text(struct pfr_arena *arena, struct pfr_cursor text)
{
	const size_t length = pfr_cursor_text_length(&text);
	char *copy = pfr_arena_array(arena, length, 1);

	return copy ? memcpy(copy, text.at, length) : "";
}

struct pfr_cursor pfr_arena_bytes(struct pfr_arena *arena, struct pfr_cursor bytes)
{
	const size_t size = pfr_cursor_left(&bytes);
	void *copy = pfr_arena_array(arena, size, 1);

	if (!copy)
		return (struct pfr_cursor){ 0 };
	memcpy(copy, bytes.at, size);
	return pfr_stored_bytes(copy, size, bytes.swapped);
}

int pfr_arena_check(const struct pfr_arena *arena, struct perfring_error *error)
{
	if (arena->failure == EFBIG)
		return PFR_FAIL(error, EFBIG, "the header is over the limit of %zu MiB",
				PFR_FILE_HEADER_LIMIT / PFR_MIB);
	return arena->failure ? PFR_NO_MEMORY(error) : 0;
}

void pfr_arena_free(struct pfr_arena *arena)
{
	PFR_FOR_EACH(memory, &arena->allocations)
		free(*memory);
	PFR_VECTOR_FREE(&arena->allocations);
}
