/* SPDX-License-Identifier: MIT */
/*
 * How a source of records feeds a stream. The source declares its events, adds records where they
 * lie in its own memory, and moves the horizon. The stream delivers, in time order, every record up
 * to the horizon, and then asks the source for more.
 */
#ifndef PFR_STREAM_SOURCE_H
#define PFR_STREAM_SOURCE_H

#include "stream/block.h"
#include "stream/events.h"

/* Each call gets the `context` of the stream's setup. None is made in a forked child. */
struct pfr_stream_source {
	/*
	 * Called when no record is due, or at the end of a batch; the caller holds no record then.
	 * Returns 1 to have the stream look again, 0 if nothing more will come, which makes all
	 * that is left due, or what perfring_stream_next should fail with. It must not block while
	 * a record is due. `deadline` is by pfr_now: 0 for no wait, UINT64_MAX for no limit.
	 */
	int (*fill)(void *context, uint64_t deadline, struct perfring_error *error);

	/* Optional. Returns false to drop a record. It sees samples only on request. */
	bool (*filter)(void *context, const struct perfring_record *record);

	/* Optional. Gives the result in place of the end, after all that could be delivered. */
	int (*end)(void *context, struct perfring_error *error);

	/* Optional, and async-signal-safe. Makes a `fill` that blocks see that it should stop. */
	void (*wake)(void *context);
};

struct pfr_stream_setup {
	const struct pfr_stream_source *source;
	void *context;
	/* Records carry this, and the source may go on filling it in. NULL for a live stream. */
	const struct perfring_origin *origin;
	bool keeps_order; /* deliver in the order of adding: every time counts as 0 */
};

/* In a forked child, perfring_stream_next fails and perfring_stream_stop does nothing. */
int pfr_stream_new(struct perfring_stream **stream, const struct pfr_stream_setup *setup,
		   struct perfring_error *error);
void pfr_stream_free(struct perfring_stream *stream);

/* Where the source declares its events. They live as long as the stream. */
struct pfr_events *pfr_stream_events(struct perfring_stream *stream);

/* Whether this is a live stream that has no target yet, and so may still get more events. */
bool pfr_stream_awaits_target(const struct perfring_stream *stream);

/*
 * Adds the records at the start of 8-byte aligned `bytes`, up to one that is cut off or whose size
 * is 0 or no multiple of 8. A last record that ends exactly at `size` may have any size from 8 up.
 * Returns how many bytes it took, or -ENOMEM, and then it took none.
 */
ssize_t pfr_stream_add(struct perfring_stream *stream, struct pfr_block *block, const void *bytes,
		       size_t size);

/* The time of the oldest record that waits, or a time past PFR_END_OF_TIME if none does. */
uint64_t pfr_stream_oldest(struct perfring_stream *stream);

/* The latest time that a delivered record has had. */
uint64_t pfr_stream_newest_delivered(const struct perfring_stream *stream);

/* Makes every record up to `time` due. */
void pfr_stream_set_horizon(struct perfring_stream *stream, uint64_t time);

bool pfr_stream_is_due(struct perfring_stream *stream);

/* From within `fill`: has it called again after about `bytes` of records, even if more are due. */
void pfr_stream_limit_batch(struct perfring_stream *stream, size_t bytes);

/* After adding from outside `fill`: has that called before the next record, even after the end. */
void pfr_stream_end_batch(struct perfring_stream *stream);

/* Whether `filter` sees samples too. At first it does not. */
void pfr_stream_filter_samples(struct perfring_stream *stream, bool on);

/* Whether perfring_stream_stop has been called. */
bool pfr_stream_is_stopping(const struct perfring_stream *stream);

/* Shows `visit` every span that waits. It may move one: it copies the bytes and changes `span`. */
void pfr_stream_visit_spans(struct perfring_stream *stream,
			    void (*visit)(struct pfr_span *span, void *context), void *context);

#endif
