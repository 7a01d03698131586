/* SPDX-License-Identifier: MIT */
/* A mapped ring, and the two ordered accesses that the whole protocol rests on. */
#ifndef PFR_RING_RING_H
#define PFR_RING_RING_H

#include <string.h>

#include <perfring/ring.h>

#include "base/compiler.h"
#include "base/error.h"
#include "base/owner.h"

#define PFR_RING_DEFAULT_SIZE ((size_t)512 << 10)
#define PFR_RING_SIZE_LIMIT ((size_t)1 << 30)

/* Positions count bytes since the ring was made. Only their low bits index `bytes`. */
struct pfr_area {
	unsigned char *bytes;
	size_t size;
};

enum pfr_ring_kind {
	PFR_RING_OF_EVENT,
	PFR_RING_OF_PRODUCER,
	PFR_RING_ADOPTED,
};

struct perfring_ring {
	struct perf_event_mmap_page *control;
	struct pfr_area data;
	struct pfr_area aux;
	size_t mapped_size; /* of the control page and the data area */
	struct pfr_owner owner;
	int fd;
	enum pfr_ring_kind kind;
	bool overwrite;

	uint64_t published;  /* the tail as the writer knows it */
	uint64_t position;   /* where the cursor's stretch ends */
	uint64_t head;	     /* where the batch ends */
	const char *fault;   /* what is wrong with the ring, or NULL */
	unsigned char *copy; /* holds a record that wraps, or a whole snapshot */

	uint64_t aux_searched; /* the records before this were searched for a truncation */
	bool aux_truncated;    /* the kernel has disabled the event for want of room */

	char notice[200];
};

/*
 * A producer's count of the losses that no LOST record has reported yet. It lies in the control
 * page, past the kernel's struct, so that a reader can learn of the losses at the very end.
 */
static inline uint64_t *pfr_unreported_losses(struct perf_event_mmap_page *control)
{
	return __builtin_assume_aligned((unsigned char *)control + 2048, 8);
}

/* As pfr_owner_check, but async-signal-safe. */
static inline int pfr_ring_check_owner(const struct pfr_owner *owner, struct perfring_error *error)
{
	if (PFR_LIKELY(pfr_owner_is_caller(owner)))
		return 0;
	return PFR_FAIL_FIXED(error, EPERM,
			      "this ring was made before a fork, and belongs to the parent; the "
			      "child can only free it");
}

/*
 * Loads the other side's head or tail before any later access. So the bytes before a head have been
 * written, and the bytes before a tail are no longer being read.
 */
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

/* Returns how many bytes follow `position` before the area wraps. */
static inline size_t pfr_area_straight(const struct pfr_area *area, uint64_t position)
{
	return area->size - (size_t)(position & (area->size - 1));
}

/* Positions are multiples of 8, so a header never wraps. */
static inline const struct perf_event_header *pfr_area_header(const struct pfr_area *area,
							      uint64_t position)
{
	return (const void *)pfr_area_at(area, position);
}

/* Whether a record can have `size` bytes, where `room` bytes are left for it. */
static inline bool pfr_is_record_size(size_t size, uint64_t room)
{
	return size != 0 && size % 8 == 0 && size <= room;
}

static inline void pfr_area_copy(void *to, const struct pfr_area *area, uint64_t position,
				 size_t size)
{
	const size_t first = PFR_MIN(size, pfr_area_straight(area, position));

	memcpy(to, pfr_area_at(area, position), first);
	memcpy((unsigned char *)to + first, area->bytes, size - first);
}

/*
 * Makes a ring over memory that stays the caller's, and has no AUX area. Only `data_head` and
 * `data_tail` of the control page are used. `data_size` is a power of two, and at least a page.
 */
int pfr_ring_adopt(struct perfring_ring **ring, void *control_page, void *data, size_t data_size,
		   struct perfring_error *error);

/* Rounds a size up to a power of two of pages. */
int pfr_ring_round(size_t *size, struct perfring_error *error);

/* Describes the limits on locked memory, for a person. */
void pfr_ring_describe_limits(char *text, size_t capacity);

/*
 * The calls below are for a reader that holds records across batches. They do not check the owner.
 *
 * A stretch is a contiguous piece of the data area, up to the head as of the last pfr_ring_poll.
 * This returns the one that starts where `last` has got to, and hands no space back. Its first
 * record is whole and has a valid size. Its last record may be cut off at `longest` bytes or where
 * the area wraps: stop there, and pass the cursor back as `last`.
 */
struct perfring_cursor pfr_ring_stretch(struct perfring_ring *ring, struct perfring_cursor last,
					size_t longest);

/* Leaves the rest of a stretch for the next one. */
void pfr_ring_rewind(struct perfring_ring *ring, struct perfring_cursor cursor);

/* Loads the head. */
void pfr_ring_poll(struct perfring_ring *ring);

/* Hands back everything before `position`. */
void pfr_ring_publish(struct perfring_ring *ring, uint64_t position);

/*
 * Returns the losses that a producer has not reported in a LOST record, which it then never will.
 * Returns 0 for other kinds of ring.
 */
uint64_t pfr_ring_take_losses(struct perfring_ring *ring);

#endif
