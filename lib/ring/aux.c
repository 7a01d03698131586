// SPDX-License-Identifier: MIT
/* The AUX area: a second ring, of bytes rather than records, that tracing hardware fills. */
#include "base/error.h"
#include "ring/ring.h"

ssize_t perfring_ring_read_aux(struct perfring_ring *ring, void *buffer, size_t capacity,
			       struct perfring_error *error)
{
	if (!ring->aux.bytes)
		return PFR_FAIL_FIXED(error, EINVAL, "the ring has no AUX area; set aux_size");

	const uint64_t head = pfr_acquire(&ring->control->aux_head);

	if (ring->overwrite) {
		const size_t size = (size_t)PFR_MIN(PFR_MIN(capacity, ring->aux.size), head);

		pfr_area_copy(buffer, &ring->aux, head - size, size);
		return (ssize_t)size;
	}

	const uint64_t tail = ring->control->aux_tail;

	if (head - tail > ring->aux.size)
		return PFR_FAIL_FIXED(error, EBADMSG, "the AUX area's head is not within its data");

	const size_t size = (size_t)PFR_MIN(capacity, head - tail);

	pfr_area_copy(buffer, &ring->aux, tail, size);
	pfr_release(&ring->control->aux_tail, tail + size);
	return (ssize_t)size;
}
