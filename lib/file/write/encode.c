// SPDX-License-Identifier: MIT
#include "file/write/encode.h"

#include "base/error.h"

int pfr_build_record(struct pfr_builder *out, const struct pfr_events *events,
		     const struct perfring_record *record, const struct perfring_detail *detail,
		     struct perfring_error *error)
{
	const struct pfr_event *event = pfr_events_at(events, record->event);
	void *room = pfr_build_room(out, PERFRING_RECORD_SIZE_MAX);
	struct perfring_record copy = *record;

	if (!room)
		return PFR_NO_MEMORY(error);
	copy.attr = event->view.attr;
	if (!pfr_event_owns_id(events, event, copy.id)) {
		if (event->view.id_count == 0 && record->event > 0)
			return PFR_FAIL(error, EINVAL, "event %u needs an id, as one of several",
					record->event);
		copy.id = event->view.id_count > 0 ? event->view.ids[0] : 0;
	}

	const int size =
		perfring_record_encode(&copy, detail, room, PERFRING_RECORD_SIZE_MAX, error);

	if (size < 0)
		return size;
	out->count += (size_t)size;
	return 0;
}
