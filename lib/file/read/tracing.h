/* SPDX-License-Identifier: MIT */
/* Reads tracing data: the formats of a recording's tracepoints, in trace-cmd's old file format. */
#ifndef PFR_FILE_READ_TRACING_H
#define PFR_FILE_READ_TRACING_H

#include "base/cursor.h"
#include "file/tracepoints.h"

/* Adds the formats that `events` need to `tracepoints`. One that cannot be parsed is left out. */
int pfr_tracing_read(struct pfr_tracepoints *tracepoints, const struct pfr_events *events,
		     struct pfr_cursor bytes, struct perfring_error *error);

#endif
