// SPDX-License-Identifier: MIT
#include "stream/events.h"

#include "base/error.h"

/* From a sample's start, or from the end of another record's trailer. */
#define FARTHEST_ID_WORD 6U

/* For a tool's records in a file that has declared no event yet. */
static const struct perfring_layout no_event = {
	.source = { .attr = &no_event.attr },
	.sample = { .end = sizeof(struct perf_event_header) },
	.trailer = { .end = sizeof(struct perf_event_header) },
};

static void agree_on_id_places(struct pfr_events *events, const struct perfring_layout *layout)
{
	const uint8_t back = layout->trailer.id ? layout->trailer.end - layout->trailer.id : 0;

	if (!events->first) {
		events->first = layout;
		events->sample_id_at = layout->sample.id;
		events->trailer_id_back = back;
	}
	if (events->sample_id_at != layout->sample.id)
		events->sample_id_at = 0;
	if (events->trailer_id_back != back)
		events->trailer_id_back = 0;
}

int pfr_events_add(struct pfr_events *events, const struct perfring_attr *attr, void *context,
		   struct perfring_error *error)
{
	const size_t index = events->all.count;

	if (index == PFR_EVENT_LIMIT)
		return PFR_FAIL(error, E2BIG, "a stream holds at most %u events", PFR_EVENT_LIMIT);

	struct pfr_event *event = calloc(1, sizeof(*event));

	if (!event || !PFR_VECTOR_RESERVE(&events->all, index + 1)) {
		free(event);
		return PFR_NO_MEMORY(error);
	}

	const int ret = pfr_layout_init(&event->layout, attr, context, error);

	if (ret < 0) {
		free(event);
		return ret;
	}
	events->all.items[events->all.count++] = event;
	event->layout.source.event = (uint32_t)index;
	event->layout.source.origin = events->origin;
	event->view.attr = &event->layout.attr;
	events->defers_callchains |= attr->defer_callchain;
	agree_on_id_places(events, &event->layout);
	return (int)index;
}

int pfr_events_add_id(struct pfr_events *events, size_t index, uint64_t id,
		      struct perfring_error *error)
{
	struct pfr_event *event = events->all.items[index];

	if (!PFR_VECTOR_RESERVE(&event->ids, event->ids.count + 1))
		return PFR_NO_MEMORY(error);
	event->view.ids = event->ids.items;

	const struct perfring_layout **slot = pfr_table_insert(&events->by_id, id, sizeof(void *));

	if (!slot)
		return PFR_NO_MEMORY(error);
	*slot = &event->layout;
	event->ids.items[event->ids.count++] = id;
	event->view.id_count = event->ids.count;
	return 0;
}

void pfr_events_free(struct pfr_events *events)
{
	PFR_FOR_EACH(event, &events->all) {
		free((*event)->ids.items);
		free(*event);
	}
	free(events->all.items);
	pfr_table_free(&events->by_id);
}

void pfr_events_claim_foreign_samples(struct pfr_events *events, size_t index)
{
	events->foreign = &events->all.items[index]->layout;
}

/* Tries each word that can hold an id, until one names an event that has its id just there. */
static const struct perfring_layout *search_for_id(const struct pfr_events *events,
						   const struct perf_event_header *header)
{
	const size_t words = header->size / 8U;
	const bool at_end = header->type != PERF_RECORD_SAMPLE && header->type != PERF_RECORD_READ;
	const size_t farthest = header->type == PERF_RECORD_READ ? words : FARTHEST_ID_WORD;
	struct perfring_record record;

	for (size_t word = 1; word < words && word <= farthest; word++) {
		const uint64_t id = pfr_load64(header, at_end ? header->size - 8 * word : 8 * word);
		const struct perfring_layout *layout = pfr_events_with_id(events, id);

		if (layout && pfr_decode(&record, layout, header, NULL) == 0 &&
		    pfr_events_with_id(events, record.id) == layout)
			return layout;
	}
	return NULL;
}

const struct perfring_layout *pfr_events_find_slowly(const struct pfr_events *events,
						     const struct perf_event_header *header)
{
	const bool sample = header->type == PERF_RECORD_SAMPLE;
	const bool id_is_placed = sample ? events->sample_id_at : events->trailer_id_back;

	if (header->type >= PFR_RECORD_TOOL_TYPES)
		return events->first ? events->first : &no_event;
	/* A READ's trailer is not always at its end. */
	if (!id_is_placed || header->type == PERF_RECORD_READ) {
		const struct perfring_layout *found = search_for_id(events, header);

		if (found)
			return found;
	}
	/* Records that a tool made up have the first event's layout, and id 0. */
	if (sample && id_is_placed && header->size >= events->sample_id_at + 8 &&
	    pfr_load64(header, events->sample_id_at) != 0)
		return events->foreign;
	return events->first;
}
