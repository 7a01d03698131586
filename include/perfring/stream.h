/* SPDX-License-Identifier: MIT */
/**
 * stream - decoded records in time order, live or from a file
 *
 * A capture and a file each own a stream, so code that reads one works on both.
 *
 * A sample whose user frames were deferred waits for them, without holding up other records, and
 * is delivered once, whole, with PERFRING_RECORD_STITCHED. If they never come, it is delivered as
 * it is.
 */
#ifndef PERFRING_STREAM_H
#define PERFRING_STREAM_H

#include <perfring/record.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_stream;
struct perfring_tracepoint;

/**
 * Gives the next record, valid until the next call. Waits up to `timeout_ms`, or without limit if
 * that is negative. Returns 1 for a record, 0 at the end, -EAGAIN if none came in time, -EINTR if
 * a signal came first, or another error. Nothing is lost by -EAGAIN or -EINTR.
 */
PERFRING_API int perfring_stream_next(struct perfring_stream *stream,
				      struct perfring_record *record, int timeout_ms,
				      struct perfring_error *error);

/**
 * Asks the stream to end: a capture stops its events and delivers what it has. Unlike other calls
 * it is async-signal-safe, and any thread may make it.
 */
PERFRING_API void perfring_stream_stop(struct perfring_stream *stream);

/** One event of a stream. Only the library makes one; it lives as long as the stream. */
struct perfring_stream_event {
	const struct perfring_attr *attr;
	const struct perfring_tracepoint *tracepoint; /* its format, or NULL */
	const uint64_t *ids;			      /* the kernel's, one for each descriptor */
	size_t id_count;
};

/** Returns how many events there are. In a pipe, more can appear as it is read. */
PERFRING_API size_t perfring_stream_event_count(const struct perfring_stream *stream);

/** Returns event `index`, as in a record's `event`, or NULL if there are not that many. */
PERFRING_API const struct perfring_stream_event *
perfring_stream_event_at(const struct perfring_stream *stream, size_t index);

/** Returns the index of the event with the kernel's `id`, or -ENOENT. */
PERFRING_API int perfring_stream_find_id(const struct perfring_stream *stream, uint64_t id);

/** A stream's account so far. Only the library makes one. */
struct perfring_stats {
	uint64_t records;      /* delivered */
	uint64_t late;	       /* delivered with PERFRING_RECORD_LATE */
	uint64_t lost;	       /* the sum of the LOST records: no room in a ring */
	uint64_t lost_samples; /* the sum of the LOST_SAMPLES records: dropped by the PMU */
};

/** Returns the account, which lives as long as the stream and stays current. */
PERFRING_API const struct perfring_stats *
perfring_stream_stats(const struct perfring_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
