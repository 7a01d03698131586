/* SPDX-License-Identifier: MIT */
/* The formats of a recording's tracepoints, and the names that events take from them. */
#ifndef PFR_FILE_TRACEPOINTS_H
#define PFR_FILE_TRACEPOINTS_H

#include <perfring/tracepoint.h>

#include "stream/events.h"

/* Owns one tracepoint for each id, however many events have it. All zeros is an empty set. */
struct pfr_tracepoints {
	PFR_VECTOR(struct perfring_tracepoint *) all;
	struct pfr_table by_id;
};

/* Returns NULL if the set has none with that id. */
const struct perfring_tracepoint *pfr_tracepoints_find(const struct pfr_tracepoints *tracepoints,
						       uint64_t id);

/* Parses `source` as the format of tracepoint `id`, unless the set has that one already. */
int pfr_tracepoints_add(struct pfr_tracepoints *tracepoints, uint64_t id,
			const struct perfring_tracepoint_source *source,
			struct perfring_error *error);

void pfr_tracepoints_free(struct pfr_tracepoints *tracepoints);

/* Names an event that has no name: after its tracepoint, or else after what it counts. */
void pfr_event_name_by_default(struct pfr_event *event);

#endif
