// SPDX-License-Identifier: MIT
/* Delivers what a source has added: in time order, decoded and counted. */
#include "base/clock.h"
#include "base/error.h"
#include "base/owner.h"
#include "stream/merge.h"
#include "stream/source.h"
#include "stream/stitch.h"

struct perfring_stream {
	struct pfr_merge merge;
	uint64_t horizon;
	int64_t batch_left; /* bytes to deliver before `fill` runs again */
	uint64_t newest_delivered;
	struct pfr_owner owner;
	bool filters_samples;
	bool admits_samples; /* they are filtered or stitched, and so go through `admit` */
	bool has_ended;
	bool is_stopping;
	struct perfring_stats stats;
	const struct pfr_stream_source *source;
	void *context;
	struct pfr_events events;
	struct pfr_stitcher stitcher;
};

int pfr_stream_new(struct perfring_stream **stream, const struct pfr_stream_setup *setup,
		   struct perfring_error *error)
{
	struct perfring_stream *made = malloc(sizeof(*made));

	*stream = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	*made = (struct perfring_stream){ .batch_left = -1,
					  .source = setup->source,
					  .context = setup->context,
					  .events.origin = setup->origin };

	const int ret = pfr_merge_init(&made->merge, &made->events, setup->keeps_order) < 0
				? PFR_NO_MEMORY(error)
				: pfr_owner_claim(&made->owner, error);

	if (ret < 0) {
		pfr_stream_free(made);
		return ret;
	}
	*stream = made;
	return 0;
}

void pfr_stream_free(struct perfring_stream *stream)
{
	if (!stream)
		return;
	pfr_stitcher_free(&stream->stitcher);
	pfr_merge_free(&stream->merge);
	pfr_events_free(&stream->events);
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
	pfr_merge_update(&stream->merge);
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
	stream->batch_left = (int64_t)PFR_MIN(bytes, (size_t)PTRDIFF_MAX);
}

void pfr_stream_end_batch(struct perfring_stream *stream)
{
	stream->batch_left = -1;
	stream->has_ended = false;
}

static void choose_path_of_samples(struct perfring_stream *stream)
{
	stream->admits_samples = stream->filters_samples || stream->events.defers_callchains;
}

void pfr_stream_filter_samples(struct perfring_stream *stream, bool on)
{
	stream->filters_samples = on;
	choose_path_of_samples(stream);
}

bool pfr_stream_is_stopping(const struct perfring_stream *stream)
{
	return __atomic_load_n(&stream->is_stopping, __ATOMIC_RELAXED);
}

void pfr_stream_visit_spans(struct perfring_stream *stream,
			    void (*visit)(struct pfr_span *span, void *context), void *context)
{
	pfr_merge_visit_spans(&stream->merge, visit, context);
}

/* What follows the source's last record. Returns 1 while there is still something to deliver. */
static int finish(struct perfring_stream *stream, struct perfring_error *error)
{
	if (pfr_stream_is_due(stream))
		return 1;
	pfr_stitcher_flush(&stream->stitcher);
	if (pfr_stitcher_has_ready(&stream->stitcher))
		return 1;
	return stream->source->end ? stream->source->end(stream->context, error) : 0;
}

static uint64_t deadline_after(int timeout_ms)
{
	if (timeout_ms < 0)
		return UINT64_MAX;
	return timeout_ms == 0 ? 0 : pfr_now() + (uint64_t)timeout_ms * PFR_MILLISECOND;
}

/* Returns 1 once a record is due or a stitched sample is ready. */
static PFR_NOINLINE int refill(struct perfring_stream *stream, int timeout_ms, uint64_t *deadline,
			       struct perfring_error *error)
{
	if (*deadline == 0)
		*deadline = deadline_after(timeout_ms);
	do {
		stream->batch_left = INT64_MAX;
		if (stream->has_ended)
			return finish(stream, error);

		const int ret = stream->source->fill(stream->context, *deadline, error);

		/* The source may have declared an event. */
		choose_path_of_samples(stream);
		pfr_merge_update(&stream->merge);
		if (ret < 0)
			return ret;
		if (ret == 0) {
			stream->has_ended = true;
			stream->horizon = PFR_END_OF_TIME;
		}
	} while (!pfr_stream_is_due(stream));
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

/* Filters, counts and stitches. Returns false if the record is not to be delivered now. */
static PFR_NOINLINE bool admit(struct perfring_stream *stream, const struct perfring_layout *layout,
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

static PFR_ALWAYS_INLINE bool is_ordinary_sample(const struct perfring_stream *stream,
						 const struct perfring_record *record)
{
	return record->type == PERF_RECORD_SAMPLE && !stream->admits_samples;
}

static PFR_ALWAYS_INLINE bool needs_refill(const struct perfring_stream *stream)
{
	return pfr_merge_oldest(&stream->merge) > stream->horizon || stream->batch_left < 0;
}

/* `time` is the record's place in the order, which for one without a time is its predecessor's. */
static PFR_ALWAYS_INLINE void check_order(struct perfring_stream *stream,
					  struct perfring_record *record, uint64_t time)
{
	if (PFR_LIKELY(time >= stream->newest_delivered)) {
		stream->newest_delivered = time;
	} else if (record->time != 0 && record->time < stream->newest_delivered) {
		record->flags |= PERFRING_RECORD_LATE;
		stream->stats.late++;
	}
}

int perfring_stream_next(struct perfring_stream *stream, struct perfring_record *record,
			 int timeout_ms, struct perfring_error *error)
{
	uint64_t deadline = 0;

	if (PFR_UNLIKELY(!pfr_owner_claim_is_callers(&stream->owner)))
		return pfr_owner_refuse("stream", error);
	for (;;) {
		if (PFR_UNLIKELY(pfr_stitcher_has_ready(&stream->stitcher)) &&
		    pfr_stitcher_take(&stream->stitcher, record))
			break;
		if (PFR_UNLIKELY(needs_refill(stream))) {
			const int ret = refill(stream, timeout_ms, &deadline, error);

			if (ret <= 0)
				return ret;
			continue;
		}

		const uint64_t time = pfr_merge_oldest(&stream->merge);
		const struct perfring_layout *layout;
		const struct perf_event_header *header = pfr_merge_pop(&stream->merge, &layout);

		stream->batch_left -= header->size;
		if (PFR_UNLIKELY(!layout || pfr_decode(record, layout, header, error) < 0))
			return reject(layout, header, error);
		if (PFR_UNLIKELY(!is_ordinary_sample(stream, record)) &&
		    !admit(stream, layout, record))
			continue;
		check_order(stream, record, time);
		break;
	}
	stream->stats.records++;
	return 1;
}

void perfring_stream_stop(struct perfring_stream *stream)
{
	if (!pfr_owner_is_caller(&stream->owner))
		return;
	__atomic_store_n(&stream->is_stopping, true, __ATOMIC_RELAXED);
	if (stream->source->wake)
		stream->source->wake(stream->context);
}

size_t perfring_stream_event_count(const struct perfring_stream *stream)
{
	return pfr_events_count(&stream->events);
}

const struct perfring_stream_event *perfring_stream_event_at(const struct perfring_stream *stream,
							     size_t index)
{
	const struct pfr_event *event = pfr_events_at(&stream->events, index);

	return event ? &event->view : NULL;
}

int perfring_stream_find_id(const struct perfring_stream *stream, uint64_t id)
{
	const struct perfring_layout *layout = pfr_events_with_id(&stream->events, id);

	return layout ? (int)layout->source.event : -ENOENT;
}

const struct perfring_stats *perfring_stream_stats(const struct perfring_stream *stream)
{
	return &stream->stats;
}
