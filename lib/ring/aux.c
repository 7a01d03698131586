// SPDX-License-Identifier: MIT
/* The AUX area: a second ring, of bytes rather than records, that tracing hardware fills. */
#include "ring/aux.h"

#include <sys/ioctl.h>

#include "base/error.h"

/* How a PERF_RECORD_AUX starts. */
struct aux_record {
	struct perf_event_header header;
	uint64_t offset;
	uint64_t size;
	uint64_t flags;
};

static bool is_truncation(const struct pfr_area *data, uint64_t position)
{
	const struct perf_event_header *header = pfr_area_header(data, position);
	struct aux_record record;

	if (header->type != PERF_RECORD_AUX || header->size < sizeof(record))
		return false;
	pfr_area_copy(&record, data, position, sizeof(record));
	return record.flags & PERF_AUX_FLAG_TRUNCATED;
}

void pfr_aux_find_truncation(struct perfring_ring *ring, uint64_t head)
{
	/* A producer goes on by itself once there is room. */
	if (ring->kind != PFR_RING_OF_EVENT || head - ring->aux_searched > ring->data.size)
		return;
	while (ring->aux_searched != head) {
		const size_t size = pfr_area_header(&ring->data, ring->aux_searched)->size;

		if (!pfr_is_record_size(size, head - ring->aux_searched))
			return;
		if (is_truncation(&ring->data, ring->aux_searched))
			ring->aux_truncated = true;
		ring->aux_searched += size;
	}
}

/*
 * The kernel disables an event that runs out of room. If that happens while it traces, an AUX
 * record says so. If it finds the area full when it starts, nothing does. It keeps one byte free.
 */
static bool ran_out_of_room(struct perfring_ring *ring, uint64_t old_tail)
{
	if (ring->kind != PFR_RING_OF_EVENT)
		return false;
	/* Orders the store of the new tail before this load: the old one may just have been used.
	 */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (pfr_acquire(&ring->control->aux_head) - old_tail >= ring->aux.size - 1)
		return true;
	pfr_aux_find_truncation(ring, pfr_acquire(&ring->control->data_head));
	return ring->aux_truncated;
}

static ssize_t move_unread(struct perfring_ring *ring, void *buffer, size_t capacity,
			   struct perfring_error *error)
{
	const uint64_t head = pfr_acquire(&ring->control->aux_head);
	const uint64_t tail = ring->control->aux_tail;

	if (head - tail > ring->aux.size)
		return PFR_FAIL_FIXED(error, EBADMSG, "the AUX area's head is not within its data");

	const size_t size = (size_t)PFR_MIN(capacity, head - tail);

	pfr_area_copy(buffer, &ring->aux, tail, size);
	pfr_release(&ring->control->aux_tail, tail + size);
	if (!ran_out_of_room(ring, tail))
		return (ssize_t)size;

	/* The bytes have moved, so a failure must not hide them. The next call tries again. */
	ring->aux_truncated = ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0) < 0;
	if (ring->aux_truncated && size == 0)
		return PFR_FAIL_ERRNO(error, "cannot enable the event after its AUX area was full");
	return (ssize_t)size;
}

/*
 * In an overwrite area, CoreSight's head counts bytes, but that of Intel PT, BTS and Arm SPE is an
 * offset in the area. The area starts as zeros, so anything past the head is from an earlier lap.
 */
static bool has_wrapped(const struct pfr_area *aux, uint64_t head)
{
	if (head >= aux->size)
		return true;
	for (size_t offset = (size_t)head; offset < aux->size; offset++)
		if (aux->bytes[offset] != 0)
			return true;
	return false;
}

static size_t copy_newest(const struct perfring_ring *ring, void *buffer, size_t capacity)
{
	const uint64_t head = pfr_acquire(&ring->control->aux_head);
	size_t size = PFR_MIN(capacity, ring->aux.size);

	if (size > head && !has_wrapped(&ring->aux, head))
		size = (size_t)head;
	pfr_area_copy(buffer, &ring->aux, head - size, size);
	return size;
}

ssize_t perfring_ring_read_aux(struct perfring_ring *ring, void *buffer, size_t capacity,
			       struct perfring_error *error)
{
	const int ret = pfr_ring_check_owner(&ring->owner, error);

	if (ret < 0)
		return ret;
	if (!ring->aux.bytes)
		return PFR_FAIL_FIXED(error, EINVAL, "the ring has no AUX area; set aux_size");
	if (ring->overwrite)
		return (ssize_t)copy_newest(ring, buffer, capacity);
	return move_unread(ring, buffer, capacity, error);
}
