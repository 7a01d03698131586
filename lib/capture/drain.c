// SPDX-License-Identifier: MIT
/*
 * From the rings to the merge, in batches. Records stay where the kernel wrote them until their
 * turn comes. The horizon is the clock, read before the heads, less the slack: whatever was stamped
 * before it has reached its ring, so an idle CPU holds nothing up.
 */
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/host.h"
#include "capture/capture.h"
#include "ring/ring.h"

/* Past this, records go out before their turn. */
#define COPIED_BYTES_LIMIT ((size_t)256 << 20)
/* A batch younger than this is followed by a wait, or a steady trickle would keep us spinning. */
#define SHORTEST_BATCH PFR_MILLISECOND

static struct pfr_copy *new_copy(struct perfring_capture *capture,
				 const struct perfring_layout *layout, size_t size)
{
	struct pfr_copy *copy = malloc(sizeof(*copy) + size);

	if (!copy)
		return NULL;
	*copy = (struct pfr_copy){ .store.block.layout = layout,
				   .next = capture->copies,
				   .size = size };
	capture->copies = copy;
	capture->copied_bytes += size;
	return copy;
}

int pfr_capture_inject(struct perfring_capture *capture, size_t event,
		       struct perfring_record record, const struct perfring_detail *detail,
		       struct perfring_error *error)
{
	const struct perfring_layout *layout = &capture->stream.events.all.items[event]->layout;

	record.attr = &layout->attr;

	const int size = perfring_record_encode(&record, detail, NULL, 0, error);

	if (size < 0)
		return size;

	struct pfr_copy *copy = new_copy(capture, layout, (size_t)size);

	if (!copy || perfring_record_encode(&record, detail, copy->bytes, copy->size, error) < 0 ||
	    pfr_merge_add(&capture->stream.merge, &copy->store.block, copy->bytes, copy->size) < 0)
		return PFR_NO_MEMORY(error);
	/* It may be due before the next record, and it reopens a stream that had ended. */
	capture->stream.budget = -1;
	capture->stream.ended = false;
	return 0;
}

static struct pfr_feed *feed_of(const struct pfr_run *run)
{
	const struct pfr_store *store = (const struct pfr_store *)run->block;

	/* The block of a run that is done may be gone. */
	return run->next != run->end && store->ring ? (struct pfr_feed *)run->block : NULL;
}

/* Hands back the space of every record that has been delivered. */
static void release(struct perfring_capture *capture)
{
	PFR_FOR_EACH(feed, &capture->feeds)
		(*feed)->oldest_held = (*feed)->store.ring->position;
	PFR_FOR_EACH(run, &capture->stream.merge.runs) {
		struct pfr_feed *feed = feed_of(run);

		if (!feed)
			continue;

		const struct perfring_ring *ring = feed->store.ring;
		const uint64_t offset = (uint64_t)(run->next - ring->data.bytes);

		feed->oldest_held =
			PFR_MIN(feed->oldest_held, ring->published + ((offset - ring->published) &
								      (ring->data.size - 1)));
	}
	PFR_FOR_EACH(feed, &capture->feeds)
		pfr_ring_publish((*feed)->store.ring, (*feed)->oldest_held);
	for (struct pfr_copy **link = &capture->copies, *copy; (copy = *link);) {
		if (copy->store.block.runs > 0) {
			link = &copy->next;
			continue;
		}
		*link = copy->next;
		capture->copied_bytes -= copy->size;
		free(copy);
	}
}

/*
 * Before a wait, moves records that take up much of a ring to the heap: the rest of the ring is all
 * that covers a slow wake-up. Without memory they just stay there.
 */
static void relieve(struct perfring_capture *capture)
{
	bool moved = false;

	PFR_FOR_EACH(run, &capture->stream.merge.runs) {
		struct pfr_feed *feed = feed_of(run);
		const struct perfring_ring *ring = feed ? feed->store.ring : NULL;
		const size_t size = (size_t)(run->end - run->next);

		if (!ring || ring->position - ring->published < ring->data.size / 8)
			continue;

		struct pfr_copy *copy = new_copy(capture, run->block->layout, size);

		if (!copy)
			break;
		run->block->runs--;
		run->block = &copy->store.block;
		run->block->runs++;
		run->next = memcpy(copy->bytes, run->next, size);
		run->end = run->next + size;
		moved = true;
	}
	if (moved)
		release(capture);
}

static ssize_t add_stretch(struct perfring_capture *capture, struct pfr_feed *feed,
			   struct perfring_cursor stretch)
{
	const size_t size = (size_t)(stretch.limit - stretch.next);

	if (stretch.next != feed->store.ring->copy)
		return pfr_merge_add(&capture->stream.merge, &feed->store.block, stretch.next,
				     size);

	/* The record that wraps: the ring reuses its copy on the next lap. */
	struct pfr_copy *copy = new_copy(capture, feed->store.block.layout, size);

	if (!copy)
		return -ENOMEM;
	return pfr_merge_add(&capture->stream.merge, &copy->store.block,
			     memcpy(copy->bytes, stretch.next, size), size);
}

static int collect_feed(struct perfring_capture *capture, struct pfr_feed *feed,
			struct perfring_error *error)
{
	struct perfring_ring *ring = feed->store.ring;
	struct perfring_cursor stretch = { 0 };

	pfr_ring_poll(ring);
	while ((stretch = pfr_ring_stretch(ring, stretch, SIZE_MAX)).next) {
		const ssize_t taken = add_stretch(capture, feed, stretch);

		if (taken < 0) {
			pfr_ring_rewind(ring, stretch);
			return PFR_NO_MEMORY(error);
		}
		stretch.next += taken;
	}
	return ring->fault ? PFR_FAIL_FIXED(error, EBADMSG, ring->fault) : 0;
}

static int collect(struct perfring_capture *capture, uint64_t now, struct perfring_error *error)
{
	PFR_FOR_EACH(feed, &capture->feeds) {
		const int ret = collect_feed(capture, *feed, error);

		if (ret < 0)
			return ret;
	}
	pfr_merge_rebuild(&capture->stream.merge);
	capture->collected_at = now;
	capture->horizon = now - PFR_MIN(now, capture->options.slack_ns);
	capture->stream.horizon =
		capture->copied_bytes > COPIED_BYTES_LIMIT ? PFR_END_OF_TIME : capture->horizon;
	return 0;
}

static void note_readiness(struct perfring_capture *capture, const struct epoll_event *ready)
{
	const enum pfr_watch kind = (enum pfr_watch)(ready->data.u64 >> 32);
	const int fd = (int)(uint32_t)ready->data.u64;
	eventfd_t ignored;

	if (kind == PFR_WATCH_COUNTER) {
		eventfd_read(fd, &ignored);
		return;
	}
	/* A thread's event stands in for a pidfd, and is also readable when its ring is. */
	if ((kind == PFR_WATCH_RING || kind == PFR_WATCH_THREAD) && !(ready->events & EPOLLHUP))
		return;
	/* A hang-up stays set, and would wake us for ever. */
	epoll_ctl(capture->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
	if (kind == PFR_WATCH_COMMAND)
		capture->finished = true;
	else if (kind != PFR_WATCH_RING)
		capture->finished |=
			--capture->live_targets == 0 && !capture->endless && !capture->command;
}

static int await(struct perfring_capture *capture, uint64_t now, uint64_t deadline,
		 struct perfring_error *error)
{
	const uint64_t left = deadline - PFR_MIN(now, deadline);
	const int timeout_ms =
		(int)PFR_MIN(left / PFR_MILLISECOND + (left % PFR_MILLISECOND > 0), INT_MAX);
	struct epoll_event ready[64];
	const int count = epoll_wait(capture->epoll_fd, ready, PFR_COUNT(ready), timeout_ms);

	if (count < 0)
		return PFR_FAIL_ERRNO(error, "cannot wait for records");
	for (int i = 0; i < count; i++)
		note_readiness(capture, &ready[i]);
	return 0;
}

/* Stops the events, after which nothing more can arrive and all is due. */
static int start_draining(struct perfring_capture *capture, struct perfring_error *error)
{
	int ret = pfr_descriptors_disable_all(capture, error);

	if (ret == 0)
		ret = collect(capture, pfr_now(), error);
	if (ret < 0)
		return ret;
	capture->horizon = capture->collected_at;
	capture->stream.horizon = PFR_END_OF_TIME;
	capture->phase = PFR_CAPTURE_DRAINING;
	return 1;
}

int pfr_capture_fill(struct perfring_stream *stream, uint64_t deadline,
		     struct perfring_error *error)
{
	struct perfring_capture *capture = (struct perfring_capture *)stream;

	release(capture);
	stream->budget = capture->batch_bytes;
	if (stream->merge.built != stream->merge.runs.count)
		pfr_merge_rebuild(&stream->merge);
	if (pfr_stream_has_due(stream))
		return 1;
	if (capture->phase == PFR_CAPTURE_ENDED)
		return 0;
	if (capture->phase == PFR_CAPTURE_DRAINING) {
		capture->phase = PFR_CAPTURE_ENDED;
		return pfr_descriptors_report_losses(capture, error);
	}
	if (stream->events.by_id.count == 0 && !capture->sealed)
		return PFR_FAIL(error, EINVAL, "the capture has no target; spawn or attach first");
	relieve(capture);

	const uint64_t now = pfr_now();
	const bool is_fresh = now - capture->collected_at < SHORTEST_BATCH;
	const bool is_over = capture->finished || pfr_stream_stopping(stream);

	if (is_fresh && now >= deadline && !is_over) {
		capture->collected_at = 0;
		return PFR_FAIL_FIXED(error, EAGAIN, "no record is ready yet");
	}

	int ret = is_over ? 0 : await(capture, now, is_fresh ? deadline : 0, error);

	if (ret == 0 && (capture->finished || pfr_stream_stopping(stream)))
		return start_draining(capture, error);
	if (ret == 0)
		ret = collect(capture, pfr_now(), error);
	return ret < 0 ? ret : 1;
}
