// SPDX-License-Identifier: MIT
#include "stream/stream.h"

#include "base/error.h"
#include "base/host.h"

int pfr_stream_init(struct perfring_stream *stream, const struct pfr_source *source,
		    const struct perfring_origin *origin, struct perfring_error *error)
{
	*stream = (struct perfring_stream){ .source = source, .events.origin = origin };
	return pfr_merge_init(&stream->merge, &stream->events) < 0 ? PFR_NO_MEMORY(error) : 0;
}

void pfr_stream_release(struct perfring_stream *stream)
{
	pfr_stitcher_free(&stream->stitcher);
	pfr_merge_free(&stream->merge);
	pfr_events_free(&stream->events);
}

/* Returns 1 once a record is due or a stitched sample is ready. */
static PFR_NOINLINE int refill(struct perfring_stream *stream, int timeout_ms, uint64_t *deadline,
			       struct perfring_error *error)
{
	if (timeout_ms != 0 && *deadline == 0)
		*deadline = timeout_ms < 0 ? UINT64_MAX
					   : pfr_now() + (uint64_t)timeout_ms * PFR_MILLISECOND;
	do {
		stream->budget = INT64_MAX;
		if (stream->ended && pfr_stream_has_due(stream))
			return 1;
		if (stream->ended) {
			pfr_stitcher_flush(&stream->stitcher);
			if (stream->stitcher.ready.first)
				return 1;
			return stream->source->end ? stream->source->end(stream, error) : 0;
		}

		const int ret = stream->source->fill(stream, *deadline, error);

		if (stream->merge.built != stream->merge.runs.count)
			pfr_merge_rebuild(&stream->merge);
		if (ret < 0)
			return ret;
		if (ret == 0) {
			stream->ended = true;
			stream->horizon = PFR_END_OF_TIME;
		}
	} while (!pfr_stream_has_due(stream));
	return 1;
}

static PFR_NOINLINE int reject(const struct perfring_layout *layout,
			       const struct perf_event_header *header, struct perfring_error *error)
{
	const char *type = perfring_record_type_name(header->type);

	if (!layout)
		pfr_error_set(error, EBADMSG, "it belongs to no known event");
	pfr_error_prefix(error, "bad %s record of %u bytes", type ? type : "unknown", header->size);
	return -EBADMSG;
}

static bool stitches(const struct perfring_stream *stream)
{
	return stream->events.defers_callchains && !stream->merge.keeps_order;
}

/* All that an ordinary sample is spared. Returns false if the record is not to be delivered now. */
static PFR_NOINLINE bool attend(struct perfring_stream *stream,
				const struct perfring_layout *layout,
				const struct perfring_record *record)
{
	if (stream->source->screen && !stream->source->screen(stream, record))
		return false;
	if (record->type == PERF_RECORD_LOST)
		stream->stats.lost += record->lost.lost;
	else if (record->type == PERF_RECORD_LOST_SAMPLES)
		stream->stats.lost_samples += record->lost.lost;
	return !stitches(stream) || !pfr_stitcher_offer(&stream->stitcher, layout, record);
}

int perfring_stream_next(struct perfring_stream *stream, struct perfring_record *record,
			 int timeout_ms, struct perfring_error *error)
{
	uint64_t deadline = 0;

	for (;;) {
		if (PFR_UNLIKELY(stream->stitcher.ready.first) &&
		    pfr_stitcher_take(&stream->stitcher, record))
			break;
		if (PFR_UNLIKELY(!pfr_stream_has_due(stream) || stream->budget < 0)) {
			const int ret = refill(stream, timeout_ms, &deadline, error);

			if (ret <= 0)
				return ret;
			continue;
		}

		const uint64_t time = pfr_merge_oldest(&stream->merge);
		const struct perfring_layout *layout;
		const struct perf_event_header *header = pfr_merge_pop(&stream->merge, &layout);

		stream->budget -= header->size;
		if (PFR_UNLIKELY(!layout || pfr_decode(record, layout, header, error) < 0))
			return reject(layout, header, error);
		if (PFR_UNLIKELY(record->type != PERF_RECORD_SAMPLE || stream->screens_samples ||
				 stream->events.defers_callchains) &&
		    !attend(stream, layout, record))
			continue;
		if (PFR_LIKELY(time >= stream->newest_delivered)) {
			stream->newest_delivered = time;
		} else if (record->time != 0 && record->time < stream->newest_delivered) {
			record->flags |= PERFRING_RECORD_LATE;
			stream->stats.late++;
		}
		break;
	}
	stream->stats.records++;
	return 1;
}

void perfring_stream_stop(struct perfring_stream *stream)
{
	__atomic_store_n(&stream->stopping, 1, __ATOMIC_RELAXED);
	if (stream->source->wake)
		stream->source->wake(stream);
}

size_t perfring_stream_event_count(const struct perfring_stream *stream)
{
	return stream->events.all.count;
}

const struct perfring_stream_event *perfring_stream_event_at(const struct perfring_stream *stream,
							     size_t index)
{
	return index < stream->events.all.count ? &stream->events.all.items[index]->view : NULL;
}

int perfring_stream_find_id(const struct perfring_stream *stream, uint64_t id)
{
	const struct perfring_layout *const *found = pfr_table_find(&stream->events.by_id, id);

	return found ? (int)(*found)->owner.event : -ENOENT;
}

const struct perfring_stats *perfring_stream_stats(const struct perfring_stream *stream)
{
	return &stream->stats;
}
