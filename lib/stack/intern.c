// SPDX-License-Identifier: MIT
#include "stack/intern.h"

#include <string.h>

struct interned {
	struct perfring_stack stack;
	perfring_frame frames[];
};

/* The deepest stack fits one. */
#define BLOCK_SIZE PFR_ROUND_UP(sizeof(struct interned) + sizeof(struct pfr_frames), 8)

void pfr_stacks_free(struct pfr_stacks *stacks)
{
	PFR_FOR_EACH(block, &stacks->blocks)
		free(*block);
	PFR_VECTOR_FREE(&stacks->blocks);
	pfr_table_free(&stacks->by_hash);
}

/* Four frames at a time: one chain of multiplications would be most of a callchain's cost. */
static uint64_t hash_frames(const perfring_frame *frames, size_t depth, uint64_t seed)
{
	uint64_t hash = seed;
	size_t at = 0;

	for (; at + 4 <= depth; at += 4) {
		hash = (hash ^ frames[at]) * 0xff51afd7ed558ccdULL +
		       (seed ^ frames[at + 1]) * 0xc4ceb9fe1a85ec53ULL +
		       (seed ^ frames[at + 2]) * 0x9e3779b97f4a7c15ULL +
		       (seed ^ frames[at + 3]) * 0xbf58476d1ce4e5b9ULL;
		hash ^= hash >> 32;
	}
	for (; at < depth; at++) {
		hash = (hash ^ frames[at]) * 0xff51afd7ed558ccdULL;
		hash ^= hash >> 32;
	}
	return hash;
}

static void *allocate(struct pfr_stacks *stacks, size_t size)
{
	if (size > stacks->block_left) {
		char *block = malloc(BLOCK_SIZE);

		if (!block || !PFR_VECTOR_PUSH(&stacks->blocks, block)) {
			free(block);
			return NULL;
		}
		stacks->block_left = BLOCK_SIZE;
	}
	stacks->block_left -= size;
	return stacks->blocks.items[stacks->blocks.count - 1] + stacks->block_left;
}

static PFR_NOINLINE const struct perfring_stack *add(struct pfr_stacks *stacks, uint64_t key,
						     const struct pfr_frames *frames)
{
	const size_t size = frames->depth * sizeof(perfring_frame);
	struct interned *made = allocate(stacks, sizeof(*made) + size);

	if (!made)
		return NULL;
	made->stack = (struct perfring_stack){
		.frames = memcpy(made->frames, frames->items, size),
		.depth = (uint32_t)frames->depth,
		.id = (uint32_t)stacks->by_hash.count,
		.stop = frames->stop,
		.cut = frames->stop >= PERFRING_STOP_MEMORY,
	};

	struct interned **slot = pfr_table_insert(&stacks->by_hash, key, sizeof(*slot));

	if (!slot)
		return NULL;
	*slot = made;
	return &made->stack;
}

const struct perfring_stack *pfr_stacks_intern(struct pfr_stacks *stacks,
					       const struct pfr_frames *frames)
{
	/* The seed is an address, so that a hostile file cannot plan collisions. */
	const uint64_t seed = (uintptr_t)stacks * 0x9e3779b97f4a7c15ULL;
	uint64_t key = hash_frames(frames->items, frames->depth, seed) + frames->stop;
	struct interned **slot;

	for (; (slot = pfr_table_find(&stacks->by_hash, key)); key++) {
		const struct interned *known = *slot;

		if (known->stack.depth == frames->depth && known->stack.stop == frames->stop &&
		    memcmp(known->frames, frames->items, frames->depth * sizeof(perfring_frame)) ==
			    0)
			return &known->stack;
	}
	return add(stacks, key, frames);
}

const char *perfring_stop_text(enum perfring_stop stop)
{
	static const char *const texts[] = {
		[PERFRING_STOP_ROOT] = "it reached the root",
		[PERFRING_STOP_CALLCHAIN] = "the callchain ended",
		[PERFRING_STOP_MEMORY] = "the stack dump ended",
		[PERFRING_STOP_DEPTH] = "it is too deep",
		[PERFRING_STOP_UNMAPPED] = "an address is in no mapping",
		[PERFRING_STOP_NO_FILE] = "a mapped file is missing or has changed",
		[PERFRING_STOP_NO_RULE] = "some code has no unwind information",
		[PERFRING_STOP_REGISTER] = "a register is unknown",
		[PERFRING_STOP_ARCHITECTURE] = "the code is neither x86-64 nor arm64",
	};

	return (size_t)stop < PFR_COUNT(texts) ? texts[stop] : "the reason is unknown";
}
