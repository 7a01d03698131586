/* SPDX-License-Identifier: MIT */
/* Copies a stored record into the form that a stream needs: whole words, in our byte order. */
#ifndef PFR_FILE_READ_REPAIR_H
#define PFR_FILE_READ_REPAIR_H

#include "file/read/input.h"
#include "stream/events.h"

/* A copy may gain padding and a trailer, so it needs this much more room than the stored record. */
#define PFR_REPAIR_GROWTH 56U

/* Copies a record of the kernel's, and decodes the copy. Fails with -EBADMSG if it is damaged. */
int pfr_repair_kernel_record(const struct pfr_events *events,
			     const struct pfr_stored_record *stored, struct perf_event_header *copy,
			     struct perfring_record *record, struct perfring_error *error);

/* Copies a record of the tool's own. Its body stays in the stored byte order. */
void pfr_repair_tool_record(const struct pfr_stored_record *stored, struct perf_event_header *copy);

#endif
