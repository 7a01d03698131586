/* SPDX-License-Identifier: MIT */
/* Tracing data: the formats of a recording's tracepoints, in trace-cmd's old file format. */
#ifndef PFR_FILE_TRACING_H
#define PFR_FILE_TRACING_H

#include <perfring/tracepoint.h>

#include "file/builder.h"
#include "file/cursor.h"
#include "stream/events.h"

/* Of struct perfring_tracepoint *, by id. A slot holds NULL until its format has been found. */
struct pfr_formats {
	struct pfr_table by_id;
};

/* Gives each tracepoint event that has no format the one in `bytes`, if there is one. */
int pfr_formats_read(struct pfr_formats *formats, struct pfr_events *events,
		     struct pfr_cursor bytes, struct perfring_error *error);

/* Gives `event` a copy of `tracepoint`. */
int pfr_formats_copy(struct pfr_formats *formats, struct pfr_event *event,
		     const struct perfring_tracepoint *tracepoint, struct perfring_error *error);

void pfr_formats_write(const struct pfr_formats *formats, struct pfr_builder *out);

void pfr_formats_free(struct pfr_formats *formats);

#endif
