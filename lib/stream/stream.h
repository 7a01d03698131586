/* SPDX-License-Identifier: MIT */
/*
 * What a source of records plugs into. The source embeds the stream, declares events in `events`,
 * adds records to `merge`, and moves `horizon`; the stream delivers all up to that time.
 */
#ifndef PFR_STREAM_STREAM_H
#define PFR_STREAM_STREAM_H

#include "stream/merge.h"
#include "stream/source.h"
#include "stream/stitch.h"

struct pfr_source {
	/*
	 * Called when no record is due, or when `budget` is spent; the caller holds no record then.
	 * Returns 1 to have the stream look again, 0 if nothing more will come, which makes all
	 * that is left due, or what perfring_stream_next should fail with. It must not block while
	 * a record is due. `deadline` is in CLOCK_MONOTONIC: 0 for no wait, UINT64_MAX for no
	 * limit.
	 */
	int (*fill)(struct perfring_stream *stream, uint64_t deadline,
		    struct perfring_error *error);

	/* Optional. Sees all but samples, and those too if `screens_samples`; false drops one. */
	bool (*screen)(struct perfring_stream *stream, const struct perfring_record *record);

	/* Optional. Gives the result in place of the end, after all that could be delivered. */
	int (*end)(struct perfring_stream *stream, struct perfring_error *error);

	/* Optional, and async-signal-safe. Makes a `fill` that blocks see pfr_stream_stopping. */
	void (*wake)(struct perfring_stream *stream);
};

struct perfring_stream {
	struct pfr_merge merge;
	uint64_t horizon;
	int64_t budget; /* bytes to deliver before `fill` runs again; reset before each `fill` */
	uint64_t newest_delivered;
	bool screens_samples;
	bool ended;
	int stopping;
	struct perfring_stats stats;
	const struct pfr_source *old_source;
	const struct pfr_stream_source *source;
	void *context;
	struct pfr_events events;
	struct pfr_stitcher stitcher;
};

/* Records carry `origin`, which the source may go on filling in. The stream must not move. */
int pfr_stream_init(struct perfring_stream *stream, const struct pfr_source *source,
		    const struct perfring_origin *origin, struct perfring_error *error);

/* Also safe on a stream that is all zeros. */
void pfr_stream_release(struct perfring_stream *stream);

static inline bool pfr_stream_has_due(const struct perfring_stream *stream)
{
	return pfr_merge_oldest(&stream->merge) <= stream->horizon;
}

static inline bool pfr_stream_stopping(const struct perfring_stream *stream)
{
	return __atomic_load_n(&stream->stopping, __ATOMIC_RELAXED);
}

#endif
