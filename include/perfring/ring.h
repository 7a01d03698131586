/* SPDX-License-Identifier: MIT */
/**
 * ring - both halves of the mmap ring protocol
 *
 * A ring is read in batches, in place and without a lock or a system call:
 *
 *     struct perfring_cursor cursor = perfring_ring_begin(ring);
 *
 *     while ((header = perfring_ring_next(ring, &cursor)))
 *             use(header);
 *     ret = perfring_ring_end(ring, cursor, &error);
 *
 * Those calls are async-signal-safe. Readiness of the fd is only a hint, so read a ring whenever
 * poll(2) returns, also on POLLHUP.
 *
 * A producer is the kernel's half in user space: it lets a program emit records of its own into
 * shared memory, for the same reader.
 *
 * Rings and producers belong to the process that made them. A forked child can free its copies,
 * which does not affect the parent. Reading or writing there gives no record, and -EPERM from the
 * calls that take an error. A child can make a ring of its own from a producer's descriptor.
 */
#ifndef PERFRING_RING_H
#define PERFRING_RING_H

#include <perfring/record.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_ring;

/** How to map a ring. Sizes are in bytes, and rounded up to a power of two of pages. */
struct perfring_ring_options {
	size_t size;
	size_t data_size; /* by default 512 KiB, or less if the memlock limit demands it */
	size_t aux_size;  /* by default there is no AUX area */
	bool overwrite;	  /* a flight recorder: needs `write_backward` in the attr */
};

/** Maps the ring of a perf event or of a producer. `fd` stays yours, and must outlive the ring. */
PERFRING_API int perfring_ring_new(struct perfring_ring **ring, int fd,
				   const struct perfring_ring_options *options,
				   struct perfring_error *error);

/** Unmaps a ring. */
PERFRING_API void perfring_ring_free(struct perfring_ring *ring);

/** Returns the size of the data area in bytes. */
PERFRING_API size_t perfring_ring_size(const struct perfring_ring *ring);

/** Returns why the ring is smaller than the default, for a person, or NULL if it is not. */
PERFRING_API const char *perfring_ring_notice(const struct perfring_ring *ring);

/** A position in a batch. It is only two words, so that it stays in registers. */
struct perfring_cursor {
	const unsigned char *next;
	const unsigned char *limit;
};

/** Starts a batch: the records that are in the ring now. */
PERFRING_API struct perfring_cursor perfring_ring_begin(struct perfring_ring *ring);

/**
 * The slow path of `perfring_ring_next`, which calls it for you. Hands back the space of the
 * records that were read, and returns a cursor on the next contiguous piece of the batch. That
 * piece starts with a whole record. At the end of the batch, `next` is NULL.
 */
PERFRING_API struct perfring_cursor perfring_ring_advance(struct perfring_ring *ring,
							  struct perfring_cursor cursor);

/**
 * Returns the batch's next record, or NULL after the last or at a malformed one. The record is
 * whole, 8-byte aligned and unchanged until the next call on this ring.
 */
PERFRING_INLINE const struct perf_event_header *perfring_ring_next(struct perfring_ring *ring,
								   struct perfring_cursor *cursor)
{
	for (;;) {
		if (__builtin_expect(cursor->next != cursor->limit, 1)) {
			const struct perf_event_header *header =
				(const struct perf_event_header *)(const void *)cursor->next;
			const size_t size = header->size;

			/* 0 - 1 is huge, so one comparison rejects both size 0 and an overrun. */
			if (__builtin_expect(size - 1 < (size_t)(cursor->limit - cursor->next) &&
						     size % 8 == 0,
					     1)) {
				__builtin_prefetch((const void *)((uintptr_t)header + 1024));
				cursor->next += size;
				return header;
			}
		}
		*cursor = perfring_ring_advance(ring, *cursor);
		if (!cursor->next)
			return NULL;
	}
}

/**
 * Ends a batch, and hands back the space of the records that were returned. The others come again
 * in the next batch. Returns 0, or -EBADMSG if the ring is corrupt.
 */
PERFRING_API int perfring_ring_end(struct perfring_ring *ring, struct perfring_cursor cursor,
				   struct perfring_error *error);

/**
 * Starts a batch on an overwrite ring: a copy of the newest whole records, oldest first. The event
 * writes nothing while the copy is made. Read it with `perfring_ring_next`.
 */
PERFRING_API int perfring_ring_snapshot(struct perfring_ring *ring, struct perfring_cursor *cursor,
					struct perfring_error *error);

/**
 * Moves up to `capacity` unread bytes of the AUX area into `buffer`, and returns how many. The
 * kernel disables an event whose area is full. This call makes room and then enables it again, so
 * to stop tracing for good, disable the event after your last read.
 *
 * In an overwrite ring it copies the newest bytes, oldest first, and leaves them there. Disable the
 * event first, since only then does the hardware say where it has got to.
 */
PERFRING_API ssize_t perfring_ring_read_aux(struct perfring_ring *ring, void *buffer,
					    size_t capacity, struct perfring_error *error);

struct perfring_producer;

/** How to make a producer's ring. */
struct perfring_producer_options {
	size_t size;
	size_t data_size; /* by default 512 KiB */
	size_t aux_size;  /* by default there is no AUX area */
	size_t watermark; /* wake the reader after this many bytes; by default half the ring */
};

/**
 * Makes a ring in shared memory for records in the layout of `attr`. One thread writes to it,
 * together with its signal handlers: reserving, committing and emitting are async-signal-safe.
 * Stamp records with `perfring_now` to have them in order among the kernel's.
 */
PERFRING_API int perfring_producer_new(struct perfring_producer **producer,
				       const struct perfring_attr *attr,
				       const struct perfring_producer_options *options,
				       struct perfring_error *error);

/** Frees a producer. A reader keeps what it has mapped. */
PERFRING_API void perfring_producer_free(struct perfring_producer *producer);

/** Returns the memory's descriptor, for `perfring_ring_new` in this process or another. */
PERFRING_API int perfring_producer_fd(const struct perfring_producer *producer);

/** Returns an eventfd that becomes readable at each watermark. The reader reads it to clear it. */
PERFRING_API int perfring_producer_wakeup_fd(const struct perfring_producer *producer);

/**
 * Reserves a record of `size` bytes, a multiple of 8, and fills in `header->size`. Write the rest
 * and commit it. If the ring is full it returns NULL and counts a loss, which a LOST record
 * reports ahead of the next record that fits.
 */
PERFRING_API struct perf_event_header *perfring_producer_reserve(struct perfring_producer *producer,
								 size_t size);

/** Commits the latest reservation. Nested ones reach the reader with the outermost. */
PERFRING_API void perfring_producer_commit(struct perfring_producer *producer);

/**
 * Encodes `record` in the producer's layout, straight into the ring. Returns 0, -ENOSPC if it was
 * counted as lost, or an error of `perfring_record_encode`.
 */
PERFRING_API int perfring_producer_emit(struct perfring_producer *producer,
					const struct perfring_record *record,
					const struct perfring_detail *detail,
					struct perfring_error *error);

/** Appends to the AUX area, and emits an AUX record. Returns the bytes that fitted. */
PERFRING_API size_t perfring_producer_write_aux(struct perfring_producer *producer,
						const void *data, size_t size);

/** Returns how many records did not fit so far, whether or not a LOST record has reported them. */
PERFRING_API uint64_t perfring_producer_lost(const struct perfring_producer *producer);

#ifdef __cplusplus
}
#endif

#endif
