// SPDX-License-Identifier: MIT
/* The consumer's half of the protocol. */
#include "base/error.h"
#include "ring/aux.h"
#include "ring/ring.h"

#define EMPTY_CURSOR ((struct perfring_cursor){ NULL, NULL })

/* A producer in another process can write any head. */
static bool is_possible_head(const struct perfring_ring *ring, uint64_t head)
{
	if (head % 8 != 0 || ring->position % 8 != 0)
		return false;
	return head - ring->published <= ring->data.size &&
	       head - ring->position <= ring->data.size;
}

void pfr_ring_poll(struct perfring_ring *ring)
{
	const uint64_t head = pfr_acquire(&ring->control->data_head);

	if (is_possible_head(ring, head))
		ring->head = head;
	else
		ring->fault = "the ring's head is not within its data";
}

void pfr_ring_publish(struct perfring_ring *ring, uint64_t position)
{
	/* An idle reader must not keep stealing the cache line that the head is in. */
	if (position == ring->published)
		return;
	ring->published = position;
	pfr_release(&ring->control->data_tail, position);
}

uint64_t pfr_ring_take_losses(struct perfring_ring *ring)
{
	if (ring->kind != PFR_RING_OF_PRODUCER)
		return 0;

	uint64_t *unreported = pfr_unreported_losses(ring->control);

	/* The producer reads this for each record, so leave its cache line alone if possible. */
	if (__atomic_load_n(unreported, __ATOMIC_RELAXED) == 0)
		return 0;
	return __atomic_exchange_n(unreported, 0, __ATOMIC_RELAXED);
}

void pfr_ring_rewind(struct perfring_ring *ring, struct perfring_cursor cursor)
{
	ring->position -= (uintptr_t)cursor.limit - (uintptr_t)cursor.next;
}

struct perfring_cursor pfr_ring_stretch(struct perfring_ring *ring, struct perfring_cursor last,
					size_t longest)
{
	pfr_ring_rewind(ring, last);
	if (ring->position == ring->head || ring->fault)
		return EMPTY_CURSOR;

	const unsigned char *start = pfr_area_at(&ring->data, ring->position);
	const size_t unread = (size_t)(ring->head - ring->position);
	const size_t straight = pfr_area_straight(&ring->data, ring->position);
	size_t size = pfr_area_header(&ring->data, ring->position)->size;

	if (!pfr_is_record_size(size, unread)) {
		ring->fault = "the ring holds a record with an impossible size";
		return EMPTY_CURSOR;
	}
	if (size > straight) {
		/* The kernel allows no second mapping that would make it contiguous. */
		pfr_area_copy(ring->copy, &ring->data, ring->position, size);
		start = ring->copy;
	} else {
		const size_t contiguous = PFR_MIN(unread, straight);

		size = PFR_MAX(size, PFR_MIN(contiguous, longest));
	}
	ring->position += size;
	return (struct perfring_cursor){ start, start + size };
}

/* Short stretches let a long batch hand space back as it goes. */
static struct perfring_cursor next_stretch(struct perfring_ring *ring)
{
	if (ring->position == ring->head)
		return EMPTY_CURSOR;
	return pfr_ring_stretch(ring, EMPTY_CURSOR, ring->data.size / 8);
}

struct perfring_cursor perfring_ring_begin(struct perfring_ring *ring)
{
	if (PFR_UNLIKELY(!pfr_owner_is_caller(&ring->owner)))
		return EMPTY_CURSOR;
	if (PFR_UNLIKELY(ring->overwrite)) {
		ring->fault = "an overwrite ring is read through perfring_ring_snapshot";
		return EMPTY_CURSOR;
	}
	ring->position = ring->published;
	pfr_ring_poll(ring);
	if (PFR_UNLIKELY(ring->aux.bytes))
		pfr_aux_find_truncation(ring, ring->head);
	return next_stretch(ring);
}

static void hand_back(struct perfring_ring *ring, struct perfring_cursor cursor)
{
	if (ring->overwrite)
		return;
	pfr_ring_rewind(ring, cursor);
	pfr_ring_publish(ring, ring->position);
}

struct perfring_cursor perfring_ring_advance(struct perfring_ring *ring,
					     struct perfring_cursor cursor)
{
	if (PFR_UNLIKELY(!pfr_owner_is_caller(&ring->owner)))
		return EMPTY_CURSOR;
	hand_back(ring, cursor);
	return next_stretch(ring);
}

int perfring_ring_end(struct perfring_ring *ring, struct perfring_cursor cursor,
		      struct perfring_error *error)
{
	const int ret = pfr_ring_check_owner(&ring->owner, error);

	if (ret < 0)
		return ret;
	hand_back(ring, cursor);
	return ring->fault ? PFR_FAIL_FIXED(error, EBADMSG, ring->fault) : 0;
}
