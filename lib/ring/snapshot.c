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

/* Copies the records from `head` on to the end of the copy, reversing their order. */
static unsigned char *copy_oldest_first(const struct perfring_ring *ring, uint64_t head)
{
	const uint64_t written = -head;
	const size_t usable = (size_t)PFR_MIN(written, ring->data.size - unsettled_bytes(ring));
	unsigned char *start = ring->copy + ring->data.size;

	for (size_t used = 0; used < usable;) {
		const struct perf_event_header *header =
			(const void *)pfr_area_at(&ring->data, head + used);
		const size_t size = header->size;

		if (size == 0 || size % 8 != 0 || size > (used ? usable - used : ring->data.size))
			break;
		start -= size;
		pfr_area_copy(start, &ring->data, head + used, size);
		used += size;
	}
	return start;
}

int perfring_ring_snapshot(struct perfring_ring *ring, struct perfring_cursor *cursor,
			   struct perfring_error *error)
{
	uint64_t head, settled;

	*cursor = (struct perfring_cursor){ 0 };
	if (!ring->overwrite)
		return PFR_FAIL(error, EINVAL, "a snapshot needs a ring with the overwrite option");
	if (ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1) < 0)
		return PFR_FAIL_ERRNO(error, "cannot pause the ring");
	settled = pfr_acquire(&ring->control->data_head);
	do {
		head = settled;
		cursor->next = copy_oldest_first(ring, head);
		/* Orders the copy before the second look at the head. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		settled = pfr_acquire(&ring->control->data_head);
	} while (settled != head);
	cursor->limit = ring->copy + ring->data.size;
	ring->fault = NULL;
	if (ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0) < 0)
		return PFR_FAIL_ERRNO(error, "cannot resume the ring");
	if ((int64_t)head > 0) {
		*cursor = (struct perfring_cursor){ 0 };
		return PFR_FAIL(error, EINVAL,
				"an overwrite ring needs write_backward in its attr");
	}
	return 0;
}
