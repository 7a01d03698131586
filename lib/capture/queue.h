/* SPDX-License-Identifier: MIT */
/*
 * Records on their way into the stream. Those of a ring stay where they were written until their
 * turn comes. Those that wrap, that would fill their ring or that are made up wait on the heap.
 */
#ifndef PFR_CAPTURE_QUEUE_H
#define PFR_CAPTURE_QUEUE_H

#include <perfring/ring.h>
#include <perfring/stream.h>

struct pfr_queue;
/* A ring that the queue reads. */
struct pfr_feed;

int pfr_queue_new(struct pfr_queue **queue, struct perfring_stream *stream,
		  struct perfring_error *error);
void pfr_queue_free(struct pfr_queue *queue);

/*
 * Starts reading `ring`, which stays the caller's. Its records have `layout`, or go by their ids if
 * that is NULL, and are at most `largest_record` bytes. Returns NULL if memory ran out.
 */
struct pfr_feed *pfr_queue_add_ring(struct pfr_queue *queue, struct perfring_ring *ring,
				    const struct perfring_layout *layout, size_t largest_record);

/* Stops reading a ring, none of whose records may be waiting. */
void pfr_queue_remove_ring(struct pfr_queue *queue, struct pfr_feed *feed);

/* Adds what the rings have gained to the stream. The caller may be holding a record. */
int pfr_queue_collect(struct pfr_queue *queue, struct perfring_error *error);

/* From within the stream's `fill`: gives back the space of delivered records, for a new batch. */
void pfr_queue_start_batch(struct pfr_queue *queue);

/* From within `fill`, before a wait: moves records that take up much of a ring to the heap. */
void pfr_queue_make_room(struct pfr_queue *queue);

size_t pfr_queue_heap_size(const struct pfr_queue *queue);

/* Puts a record into the stream as event `index`, under that event's first id. */
int pfr_queue_emit(struct pfr_queue *queue, size_t index, const struct perfring_record *given,
		   const struct perfring_detail *detail, struct perfring_error *error);

/* Sees the kernel's FORK and EXIT records as they are collected, in no order, before their turn. */
typedef void pfr_preview_fn(const struct perfring_record *record, void *context);

/* NULL ends the preview. */
void pfr_queue_set_preview(struct pfr_queue *queue, pfr_preview_fn *preview, void *context);

/* Whether the ring may have been full since the last reset, and if so a time before that. */
bool pfr_feed_overflowed(const struct pfr_feed *feed, uint64_t *since);
void pfr_feed_reset_overflow(struct pfr_feed *feed);

#endif
