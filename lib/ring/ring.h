/* SPDX-License-Identifier: MIT */
/* A mapped ring, and the two ordered accesses that the whole protocol rests on. */
#ifndef PFR_RING_RING_H
#define PFR_RING_RING_H

#include <string.h>

#include <perfring/ring.h>

#include "base/compiler.h"

#define PFR_RING_DEFAULT_SIZE ((size_t)512 << 10)
#define PFR_RING_SIZE_LIMIT ((size_t)1 << 30)

/* Positions count bytes since the ring was made. Only their low bits index `bytes`. */
struct pfr_area {
	unsigned char *bytes;
	size_t size;
};

struct perfring_ring {
	struct perf_event_mmap_page *control;
	struct pfr_area data;
	struct pfr_area aux;
	size_t mapped_size;
	int fd;
	bool overwrite;
	char notice[200];

	/* The batch: the stretch that the cursor is in ends at `position`, the batch at `head`. */
	uint64_t position;
	uint64_t head;
	uint64_t published;
	const char *fault;
	/* A record that wraps, or a whole snapshot. */
	unsigned char *copy;
};

/* Orders this load before every later access: bytes before a head are written, and bytes before a
 * tail are no longer read. */
static inline uint64_t pfr_acquire(const __u64 *position)
{
	return __atomic_load_n(position, __ATOMIC_ACQUIRE);
}

/* Orders every earlier access before this store, for the pfr_acquire of the other side. */
// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
static inline void pfr_release(__u64 *position, uint64_t value)
{
	__atomic_store_n(position, value, __ATOMIC_RELEASE);
}

static inline unsigned char *pfr_area_at(const struct pfr_area *area, uint64_t position)
{
	return area->bytes + (position & (area->size - 1));
}

/* How many bytes follow `position` before the area wraps. */
static inline size_t pfr_area_straight(const struct pfr_area *area, uint64_t position)
{
	return area->size - (size_t)(position & (area->size - 1));
}

static inline void pfr_area_copy(void *to, const struct pfr_area *area, uint64_t position,
				 size_t size)
{
	const size_t first = PFR_MIN(size, pfr_area_straight(area, position));

	memcpy(to, pfr_area_at(area, position), first);
	memcpy((unsigned char *)to + first, area->bytes, size - first);
}

/* Rounds a size up to a power of two of pages. */
int pfr_ring_round(size_t *size, struct perfring_error *error);

/* The limits that refuse a larger ring, for a person. */
void pfr_ring_describe_limits(char *text, size_t capacity);

/*
 * For a reader that holds records across batches. Gives the next stretch of whole, checked-size
 * headers after the last one, up to the head as of the last pfr_ring_poll, and hands nothing back.
 * A stretch may end in a record that is cut off: pass the cursor back to go on from there.
 */
struct perfring_cursor pfr_ring_stretch(struct perfring_ring *ring, struct perfring_cursor last,
					size_t longest);

/* Leaves the rest of a stretch for the next one. */
void pfr_ring_rewind(struct perfring_ring *ring, struct perfring_cursor cursor);

/* Loads the head. */
void pfr_ring_poll(struct perfring_ring *ring);

/* Hands back everything before `position`. */
void pfr_ring_publish(struct perfring_ring *ring, uint64_t position);

#endif
