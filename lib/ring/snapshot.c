// SPDX-License-Identifier: MIT
/* Overwrite rings. The kernel writes them backwards, so the newest record starts at the head. */
#include <sys/ioctl.h>

#include "base/error.h"
#include "ring/ring.h"

/*
 * Pausing does not wait for a writer that is under way on another CPU. Such a writer has not moved
 * the head yet, and is overwriting the oldest records.
 */
static size_t unsettled_bytes(const struct perfring_ring *ring)
{
	return PFR_MIN(ring->data.size / 4, (size_t)PERFRING_RECORD_SIZE_MAX);
}

/*
 * Copies the records from `head` on to the end of the ring's copy, reversing their order. Returns
 * where the oldest starts.
 */
static unsigned char *copy_oldest_first(const struct perfring_ring *ring, uint64_t head)
{
	/* The head counts down from 0. */
	const uint64_t written = -head;
	const size_t usable = (size_t)PFR_MIN(written, ring->data.size - unsettled_bytes(ring));
	unsigned char *start = ring->copy + ring->data.size;
	size_t used = 0;

	while (used < usable) {
		const size_t size = pfr_area_header(&ring->data, head + used)->size;
		/* The newest record is taken even if it fills most of a small ring. */
		const size_t room = used == 0 ? ring->data.size : usable - used;

		if (!pfr_is_record_size(size, room))
			break;
		start -= size;
		pfr_area_copy(start, &ring->data, head + used, size);
		used += size;
	}
	return start;
}

/* Copies again for as long as a late writer moves the head. */
static unsigned char *copy_once_settled(const struct perfring_ring *ring)
{
	for (;;) {
		const uint64_t head = pfr_acquire(&ring->control->data_head);
		unsigned char *start = copy_oldest_first(ring, head);

		/* Orders the copy before the second load of the head. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (pfr_acquire(&ring->control->data_head) == head)
			return start;
	}
}

static bool is_written_forwards(const struct perfring_ring *ring)
{
	return (int64_t)pfr_acquire(&ring->control->data_head) > 0;
}

int perfring_ring_snapshot(struct perfring_ring *ring, struct perfring_cursor *cursor,
			   struct perfring_error *error)
{
	const int ret = pfr_ring_check_owner(&ring->owner, error);

	*cursor = (struct perfring_cursor){ 0 };
	if (ret < 0)
		return ret;
	if (!ring->overwrite)
		return PFR_FAIL(error, EINVAL, "a snapshot needs a ring with the overwrite option");
	if (ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1) < 0)
		return PFR_FAIL_ERRNO(error, "cannot pause the ring");

	const unsigned char *start = copy_once_settled(ring);

	if (ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0) < 0)
		return PFR_FAIL_ERRNO(error, "cannot resume the ring");
	if (is_written_forwards(ring))
		return PFR_FAIL(error, EINVAL,
				"an overwrite ring needs write_backward in its attr");
	ring->fault = NULL;
	*cursor = (struct perfring_cursor){ start, ring->copy + ring->data.size };
	return 0;
}
