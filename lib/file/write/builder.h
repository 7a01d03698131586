/* SPDX-License-Identifier: MIT */
/* Bytes under construction. Once memory has run out, `failed` is set and nothing is added. */
#ifndef PFR_FILE_WRITE_BUILDER_H
#define PFR_FILE_WRITE_BUILDER_H

#include <stdint.h>
#include <string.h>

#include "base/compiler.h"
#include "base/vector.h"

struct pfr_builder {
	unsigned char *items;
	size_t count, capacity;
	bool failed;
};

/* Returns room for `size` more bytes, which are not counted yet, or NULL. */
static inline void *pfr_build_room(struct pfr_builder *builder, size_t size)
{
	/* The extra byte keeps the room from being NULL when `size` is 0. */
	if (!builder->failed && !PFR_VECTOR_RESERVE(builder, builder->count + size + 1))
		builder->failed = true;
	return builder->failed ? NULL : builder->items + builder->count;
}

static inline void pfr_build(struct pfr_builder *builder, const void *bytes, size_t size)
{
	void *room = pfr_build_room(builder, size);

	if (!room || size == 0)
		return;
	memcpy(room, bytes, size);
	builder->count += size;
}

static inline void pfr_build_zeros(struct pfr_builder *builder, size_t size)
{
	void *room = pfr_build_room(builder, size);

	if (!room)
		return;
	memset(room, 0, size);
	builder->count += size;
}

/* Adds zeros until the bytes from `start` on are a multiple of `step`. */
static inline void pfr_build_padding(struct pfr_builder *builder, size_t start, size_t step)
{
	const size_t size = builder->count - start;

	pfr_build_zeros(builder, PFR_ROUND_UP(size, step) - size);
}

static inline void pfr_build_u32(struct pfr_builder *builder, size_t number)
{
	pfr_build(builder, &(uint32_t){ (uint32_t)number }, 4);
}

static inline void pfr_build_u64(struct pfr_builder *builder, uint64_t number)
{
	pfr_build(builder, &number, 8);
}

/* Text with its NUL, and zeros up to a multiple of `step`. */
static inline void pfr_build_text(struct pfr_builder *builder, const char *text, size_t step)
{
	const size_t start = builder->count;

	pfr_build(builder, text, strlen(text) + 1);
	pfr_build_padding(builder, start, step);
}

/* A string as features hold it. */
static inline void pfr_build_string(struct pfr_builder *builder, const char *text)
{
	pfr_build_u32(builder, PFR_ROUND_UP(strlen(text) + 1, 4));
	pfr_build_text(builder, text, 4);
}

/* Overwrites what was added earlier. */
static inline void pfr_build_at(struct pfr_builder *builder, size_t at, const void *bytes,
				size_t size)
{
	if (!builder->failed)
		memcpy(builder->items + at, bytes, size);
}

#endif
