/* SPDX-License-Identifier: MIT */
/* Puts records into the layout of the events that a writer has declared. */
#ifndef PFR_FILE_WRITE_ENCODE_H
#define PFR_FILE_WRITE_ENCODE_H

#include "file/write/builder.h"
#include "stream/events.h"

/* Whether a reader would give a record with this id to this event. */
static inline bool pfr_event_owns_id(const struct pfr_events *events, const struct pfr_event *event,
				     uint64_t id)
{
	if (pfr_events_count(events) == 1)
		return true;

	const struct perfring_layout *owner = pfr_events_with_id(events, id);

	/* Records that a tool made up have id 0, and the layout of the first event. */
	if (!owner && id == 0)
		owner = pfr_events_first(events);
	return owner == &event->layout;
}

/* `record->event` must be one of `events`. `detail` may be NULL for zeros. */
int pfr_build_record(struct pfr_builder *out, const struct pfr_events *events,
		     const struct perfring_record *record, const struct perfring_detail *detail,
		     struct perfring_error *error);

#endif
