/* SPDX-License-Identifier: MIT */
/* Writes tracing data: the formats of a recording's tracepoints, in trace-cmd's old file format. */
#ifndef PFR_FILE_WRITE_TRACING_H
#define PFR_FILE_WRITE_TRACING_H

#include "file/tracepoints.h"
#include "file/write/builder.h"

/* Adds nothing if there are no tracepoints. */
void pfr_tracing_build(struct pfr_builder *out, const struct pfr_tracepoints *tracepoints);

#endif
