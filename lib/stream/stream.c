// SPDX-License-Identifier: MIT
#include "stream/stream.h"

#include "base/error.h"
#include "base/host.h"

static int old_fill(void *context, uint64_t deadline, struct perfring_error *error)
{
	struct perfring_stream *stream = context;

	return stream->old_source->fill(stream, deadline, error);
}

static bool old_filter(void *context, const struct perfring_record *record)
{
	struct perfring_stream *stream = context;

	return !stream->old_source->screen || stream->old_source->screen(stream, record);
}

static int old_end(void *context, struct perfring_error *error)
{
	struct perfring_stream *stream = context;

	return stream->old_source->end ? stream->old_source->end(stream, error) : 0;
}

static void old_wake(void *context)
{
	struct perfring_stream *stream = context;

	if (stream->old_source->wake)
		stream->old_source->wake(stream);
}

int pfr_stream_init(struct perfring_stream *stream, const struct pfr_source *source,
		    const struct perfring_origin *origin, struct perfring_error *error)
{
	static const struct pfr_stream_source old = { old_fill, old_filter, old_end, old_wake };

	*stream = (struct perfring_stream){
		.old_source = source, .source = &old, .context = stream, .events.origin = origin
	};
	if (pfr_merge_init(&stream->merge, &stream->events) < 0)
		return PFR_NO_MEMORY(error);
	return 0;
}

int pfr_stream_new(struct perfring_stream **stream, const struct pfr_stream_setup *setup,
		   struct perfring_error *error)
{
	struct perfring_stream *made = malloc(sizeof(*made));

	*stream = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);

	const int ret = pfr_stream_init(made, NULL, setup->origin, error);

	if (ret < 0) {
		pfr_stream_free(made);
		return ret;
	}
	made->source = setup->source;
	made->context = setup->context;
	made->merge.keeps_order = setup->keeps_order;
	*stream = made;
	return 0;
}

void pfr_stream_free(struct perfring_stream *stream)
{
	if (stream)
		pfr_stream_release(stream);
	free(stream);
}

struct pfr_events *pfr_stream_events(struct perfring_stream *stream)
{
	return &stream->events;
}

bool pfr_stream_awaits_target(const struct perfring_stream *stream)
{
	return !stream->events.origin && stream->events.by_id.count == 0;
}

ssize_t pfr_stream_add(struct perfring_stream *stream, struct pfr_block *block, const void *bytes,
		       size_t size)
{
	return pfr_merge_add(&stream->merge, block, bytes, size);
}

uint64_t pfr_stream_oldest(struct perfring_stream *stream)
{
	if (stream->merge.built != stream->merge.runs.count)
		pfr_merge_rebuild(&stream->merge);
	return pfr_merge_oldest(&stream->merge);
}

uint64_t pfr_stream_newest_delivered(const struct perfring_stream *stream)
{
	return stream->newest_delivered;
}

void pfr_stream_set_horizon(struct perfring_stream *stream, uint64_t time)
{
	stream->horizon = time;
}

bool pfr_stream_is_due(struct perfring_stream *stream)
{
	return pfr_stream_oldest(stream) <= stream->horizon;
}

void pfr_stream_limit_batch(struct perfring_stream *stream, size_t bytes)
{
	stream->budget = (int64_t)PFR_MIN((uint64_t)bytes, (uint64_t)INT64_MAX);
}

void pfr_stream_end_batch(struct perfring_stream *stream)
{
	stream->budget = -1;
	stream->ended = false;
}

void pfr_stream_filter_samples(struct perfring_stream *stream)
{
	stream->screens_samples = true;
}

bool pfr_stream_is_stopping(const struct perfring_stream *stream)
{
	return pfr_stream_stopping(stream);
}

void pfr_stream_visit_spans(struct perfring_stream *stream,
			    void (*visit)(struct pfr_span *span, void *context), void *context)
{
	PFR_FOR_EACH(run, &stream->merge.runs) {
		struct pfr_span span = { run->block, run->next, (size_t)(run->end - run->next) };

		/* The block of a run that is done may be gone. */
		if (span.size == 0)
			continue;
		visit(&span, context);
		run->block->runs--;
		span.block->runs++;
		run->block = span.block;
		run->next = span.bytes;
		run->end = span.bytes + span.size;
	}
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
			return stream->source->end ? stream->source->end(stream->context, error)
						   : 0;
		}

		const int ret = stream->source->fill(stream->context, *deadline, error);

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
	if (stream->source->filter && !stream->source->filter(stream->context, record))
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
		stream->source->wake(stream->context);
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
