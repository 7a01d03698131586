/* SPDX-License-Identifier: MIT */
/* A stream's events, and which of them wrote a record. */
#ifndef PFR_STREAM_EVENTS_H
#define PFR_STREAM_EVENTS_H

#include <perfring/stream.h>

#include "base/table.h"
#include "base/vector.h"
#include "record/layout.h"

#define PFR_EVENT_LIMIT 4096U

/* A source may set `layout.attr.name` and `view.tracepoint`, which stays its own, at any time. */
struct pfr_event {
	struct perfring_layout layout;
	struct perfring_stream_event view;
	PFR_VECTOR(uint64_t) ids;
};

struct pfr_events {
	PFR_VECTOR(struct pfr_event *) all;
	struct pfr_table by_id; /* of const struct perfring_layout * */
	const struct perfring_origin *origin;
	/* Of the first event. It serves for records that name no event, such as a tool's own. */
	const struct perfring_layout *first;
	/* For samples with an id that no event has, or NULL to refuse them. */
	const struct perfring_layout *foreign;
	/* Where every event has its id: from a sample's start, and from another record's end. */
	uint8_t sample_id_at, trailer_id_back;
	bool defers_callchains;
};

/* Returns the new event's index. */
int pfr_events_add(struct pfr_events *events, const struct perfring_attr *attr, void *context,
		   struct perfring_error *error);

int pfr_events_add_id(struct pfr_events *events, size_t index, uint64_t id,
		      struct perfring_error *error);

/* Gives event `index` the samples whose id no event has, which are otherwise refused. */
void pfr_events_claim_foreign_samples(struct pfr_events *events, size_t index);

void pfr_events_free(struct pfr_events *events);

static inline size_t pfr_events_count(const struct pfr_events *events)
{
	return events->all.count;
}

/* Returns event `index`, or NULL if there are not that many. */
static inline struct pfr_event *pfr_events_at(const struct pfr_events *events, size_t index)
{
	return index < events->all.count ? events->all.items[index] : NULL;
}

/* The layout of the first event, or NULL. It serves for records that name no event. */
static inline const struct perfring_layout *pfr_events_first(const struct pfr_events *events)
{
	return events->first;
}

/* The layout of the event with the kernel's `id`, or NULL. Its `owner.event` is the index. */
static inline const struct perfring_layout *pfr_events_with_id(const struct pfr_events *events,
							       uint64_t id)
{
	const struct perfring_layout *const *found = pfr_table_find(&events->by_id, id);

	return found ? *found : NULL;
}

/*
 * Where all events have the id in a record of this type and size, or 0 if there is no such place.
 */
static inline size_t pfr_events_id_offset(const struct pfr_events *events, uint32_t type,
					  size_t size)
{
	const size_t at =
		type == PERF_RECORD_SAMPLE ? events->sample_id_at : size - events->trailer_id_back;

	return at >= 8 && at <= size - 8 ? at : 0;
}

/* Whether a reader can tell which event wrote a sample. */
static inline bool pfr_events_can_tell_samples_apart(const struct pfr_events *events)
{
	return events->all.count <= 1 || events->sample_id_at != 0;
}

static inline bool pfr_events_defer_callchains(const struct pfr_events *events)
{
	return events->defers_callchains;
}

const struct perfring_layout *pfr_events_find_slowly(const struct pfr_events *events,
						     const struct perf_event_header *header);

/* The layout of a record of at least 8 bytes, or NULL for a sample that fits no event. */
static PFR_ALWAYS_INLINE const struct perfring_layout *
pfr_events_find(const struct pfr_events *events, const struct perf_event_header *header)
{
	if (events->all.count == 1)
		return events->first;

	const bool sample = header->type == PERF_RECORD_SAMPLE;
	const size_t at =
		sample ? events->sample_id_at : (size_t)header->size - events->trailer_id_back;

	if (PFR_LIKELY(at >= 8 && at <= (size_t)header->size - 8 &&
		       header->type < PFR_RECORD_TOOL_TYPES && header->type != PERF_RECORD_READ)) {
		const struct perfring_layout *const *found =
			pfr_table_find(&events->by_id, pfr_load64(header, at));

		if (PFR_LIKELY(found))
			return *found;
	}
	return pfr_events_find_slowly(events, header);
}

#endif
