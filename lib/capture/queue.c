// SPDX-License-Identifier: MIT
#include "capture/queue.h"

#include "base/error.h"
#include "ring/ring.h"
#include "stream/source.h"

/* The start of both a feed and a copy, so that a block leads to either. */
struct store {
	struct pfr_block block;
	struct perfring_ring *ring; /* NULL in a copy */
};

struct pfr_feed {
	struct store store;
	size_t largest_record;
	uint64_t oldest_held;  /* a position in the ring */
	uint64_t earlier_tail; /* as of the last collection */
	bool overflowed;
	bool met_loss; /* the kernel's LOST record has followed `overflow_time` */
	uint64_t overflow_time;
};

struct copy {
	struct store store;
	struct copy *next;
	size_t size;
	_Alignas(8) unsigned char bytes[];
};

struct pfr_queue {
	struct perfring_stream *stream;
	const struct pfr_events *events;
	PFR_VECTOR(struct pfr_feed *) feeds;
	struct copy *copies;
	size_t heap_size;
	pfr_preview_fn *preview;
	void *preview_context;
};

int pfr_queue_new(struct pfr_queue **queue, struct perfring_stream *stream,
		  struct perfring_error *error)
{
	*queue = malloc(sizeof(**queue));
	if (!*queue)
		return PFR_NO_MEMORY(error);
	**queue = (struct pfr_queue){ stream, pfr_stream_events(stream) };
	return 0;
}

void pfr_queue_free(struct pfr_queue *queue)
{
	if (!queue)
		return;
	while (queue->copies) {
		struct copy *copy = queue->copies;

		queue->copies = copy->next;
		free(copy);
	}
	PFR_FOR_EACH(feed, &queue->feeds)
		free(*feed);
	free(queue->feeds.items);
	free(queue);
}

struct pfr_feed *pfr_queue_add_ring(struct pfr_queue *queue, struct perfring_ring *ring,
				    const struct perfring_layout *layout, size_t largest_record)
{
	struct pfr_feed *feed = malloc(sizeof(*feed));

	if (!feed || !PFR_VECTOR_PUSH(&queue->feeds, feed)) {
		free(feed);
		return NULL;
	}
	*feed = (struct pfr_feed){ .store = { .block.layout = layout, .ring = ring },
				   .largest_record = largest_record,
				   .earlier_tail = ring->published };
	return feed;
}

void pfr_queue_remove_ring(struct pfr_queue *queue, struct pfr_feed *feed)
{
	size_t kept = 0;

	PFR_FOR_EACH(other, &queue->feeds)
		if (*other != feed)
			queue->feeds.items[kept++] = *other;
	queue->feeds.count = kept;
	free(feed);
}

/* A copy that no run comes to point into is freed at the next batch. */
static struct copy *new_copy(struct pfr_queue *queue, const struct perfring_layout *layout,
			     size_t size)
{
	struct copy *copy = malloc(sizeof(*copy) + size);

	if (!copy)
		return NULL;
	*copy = (struct copy){ .store.block.layout = layout, .next = queue->copies, .size = size };
	queue->copies = copy;
	queue->heap_size += size;
	return copy;
}

size_t pfr_queue_heap_size(const struct pfr_queue *queue)
{
	return queue->heap_size;
}

int pfr_queue_emit(struct pfr_queue *queue, size_t index, const struct perfring_record *given,
		   const struct perfring_detail *detail, struct perfring_error *error)
{
	const struct pfr_event *event = pfr_events_at(queue->events, index);
	struct perfring_record record = *given;

	if (!event || event->view.id_count == 0)
		return PFR_FAIL(error, EINVAL,
				"event %zu is neither open nor configured as emitted", index);
	record.attr = event->view.attr;
	record.id = record.stream_id = event->view.ids[0];

	const int size = perfring_record_encode(&record, detail, NULL, 0, error);

	if (size < 0)
		return size;

	struct copy *copy = new_copy(queue, &event->layout, (size_t)size);

	if (!copy)
		return PFR_NO_MEMORY(error);
	perfring_record_encode(&record, detail, copy->bytes, copy->size, NULL);
	if (pfr_stream_add(queue->stream, &copy->store.block, copy->bytes, copy->size) < 0)
		return PFR_NO_MEMORY(error);
	/* It may be due before the next record. */
	pfr_stream_end_batch(queue->stream);
	return 0;
}

static struct pfr_feed *feed_of(const struct pfr_span *span)
{
	const struct store *store = (const struct store *)span->block;

	return store->ring ? (struct pfr_feed *)span->block : NULL;
}

static void hold_span(struct pfr_span *span, void *context)
{
	struct pfr_feed *feed = feed_of(span);

	(void)context;
	if (!feed)
		return;

	const struct perfring_ring *ring = feed->store.ring;
	const uint64_t offset = (uint64_t)(span->bytes - ring->data.bytes);
	const uint64_t past_tail = (offset - ring->published) & (ring->data.size - 1);

	feed->oldest_held = PFR_MIN(feed->oldest_held, ring->published + past_tail);
}

static void publish_tails(struct pfr_queue *queue)
{
	PFR_FOR_EACH(feed, &queue->feeds)
		(*feed)->oldest_held = (*feed)->store.ring->position;
	pfr_stream_visit_spans(queue->stream, hold_span, NULL);
	PFR_FOR_EACH(feed, &queue->feeds)
		pfr_ring_publish((*feed)->store.ring, (*feed)->oldest_held);
}

static void free_delivered_copies(struct pfr_queue *queue)
{
	struct copy **link = &queue->copies;

	while (*link) {
		struct copy *copy = *link;

		if (copy->store.block.runs > 0) {
			link = &copy->next;
			continue;
		}
		*link = copy->next;
		queue->heap_size -= copy->size;
		free(copy);
	}
}

void pfr_queue_start_batch(struct pfr_queue *queue)
{
	size_t smallest_ring = SIZE_MAX;

	publish_tails(queue);
	free_delivered_copies(queue);
	PFR_FOR_EACH(feed, &queue->feeds)
		smallest_ring = PFR_MIN(smallest_ring, (*feed)->store.ring->data.size);
	pfr_stream_limit_batch(queue->stream, smallest_ring / 4);
}

/* The rest of a ring is all that covers a slow wake-up. */
static bool holds_much(const struct pfr_feed *feed)
{
	const struct perfring_ring *ring = feed->store.ring;

	return ring->position - ring->published >= ring->data.size / 8;
}

/* Without memory, the records just stay in their ring. */
static void move_span_to_heap(struct pfr_span *span, void *queue)
{
	const struct pfr_feed *feed = feed_of(span);

	if (!feed || !holds_much(feed))
		return;

	struct copy *copy = new_copy(queue, span->block->layout, span->size);

	if (!copy)
		return;
	span->block = &copy->store.block;
	span->bytes = memcpy(copy->bytes, span->bytes, span->size);
}

void pfr_queue_make_room(struct pfr_queue *queue)
{
	const size_t heap_size = queue->heap_size;

	pfr_stream_visit_spans(queue->stream, move_span_to_heap, queue);
	if (queue->heap_size != heap_size)
		publish_tails(queue);
}

void pfr_queue_set_preview(struct pfr_queue *queue, pfr_preview_fn *preview, void *context)
{
	queue->preview = preview;
	queue->preview_context = context;
}

bool pfr_feed_overflowed(const struct pfr_feed *feed, uint64_t *since)
{
	*since = feed->overflow_time;
	return feed->overflowed;
}

void pfr_feed_reset_overflow(struct pfr_feed *feed)
{
	feed->overflowed = false;
	feed->met_loss = false;
}

/* A loss starts after the last record that comes before the kernel's LOST record. */
static void inspect_record(const struct pfr_queue *queue, struct pfr_feed *feed,
			   const struct perf_event_header *header)
{
	const bool is_task = header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT;
	const struct perfring_layout *layout = feed->store.block.layout;
	struct perfring_record record;

	if (!layout)
		layout = pfr_events_find(queue->events, header);
	if (!layout)
		return;
	if (feed->overflowed && header->type == PERF_RECORD_LOST)
		feed->met_loss = true;
	if (feed->overflowed && !feed->met_loss)
		feed->overflow_time = pfr_peek_time(layout, header);
	if (is_task && queue->preview && !feed->store.block.layout &&
	    perfring_record_decode(&record, layout, header, NULL) == 0)
		queue->preview(&record, queue->preview_context);
}

static void inspect_records(const struct pfr_queue *queue, struct pfr_feed *feed,
			    const unsigned char *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		const struct perf_event_header *header = (const void *)(bytes + at);

		/* A producer can change a size after the stream has checked it. */
		if (header->size < sizeof(*header) || header->size > size - at)
			return;
		inspect_record(queue, feed, header);
		at += header->size;
	}
}

static ssize_t add_stretch(struct pfr_queue *queue, struct pfr_feed *feed,
			   struct perfring_cursor stretch)
{
	const size_t size = (size_t)(stretch.limit - stretch.next);

	if (stretch.next != feed->store.ring->copy)
		return pfr_stream_add(queue->stream, &feed->store.block, stretch.next, size);

	/* This record wraps, and the ring reuses its copy on the next lap. */
	struct copy *copy = new_copy(queue, feed->store.block.layout, size);

	if (!copy)
		return -ENOMEM;
	memcpy(copy->bytes, stretch.next, size);
	return pfr_stream_add(queue->stream, &copy->store.block, copy->bytes, size);
}

static int collect_feed(struct pfr_queue *queue, struct pfr_feed *feed,
			struct perfring_error *error)
{
	struct perfring_ring *ring = feed->store.ring;
	struct perfring_cursor stretch = { 0 };

	pfr_ring_poll(ring);
	if (ring->head - feed->earlier_tail + feed->largest_record > ring->data.size)
		feed->overflowed = true;
	feed->earlier_tail = ring->published;
	while ((stretch = pfr_ring_stretch(ring, stretch, SIZE_MAX)).next) {
		const ssize_t taken = add_stretch(queue, feed, stretch);

		if (taken < 0) {
			pfr_ring_rewind(ring, stretch);
			return PFR_NO_MEMORY(error);
		}
		if (queue->preview || (feed->overflowed && !feed->met_loss))
			inspect_records(queue, feed, stretch.next, (size_t)taken);
		stretch.next += taken;
	}
	return ring->fault ? PFR_FAIL_FIXED(error, EBADMSG, ring->fault) : 0;
}

int pfr_queue_collect(struct pfr_queue *queue, struct perfring_error *error)
{
	PFR_FOR_EACH(feed, &queue->feeds) {
		const int ret = collect_feed(queue, *feed, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}
