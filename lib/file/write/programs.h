/* SPDX-License-Identifier: MIT */
/* What perf needs to name and unwind the frames of this machine's programs, and no ring holds. */
#ifndef PFR_FILE_WRITE_PROGRAMS_H
#define PFR_FILE_WRITE_PROGRAMS_H

#include "file/write/builder.h"
#include "stream/events.h"

struct pfr_programs;

/* It adds to `records` and `build_ids`, which must outlive it, as must `events`. */
int pfr_programs_new(struct pfr_programs **programs, const struct pfr_events *events,
		     struct pfr_builder *records, struct pfr_builder *build_ids,
		     struct perfring_error *error);
void pfr_programs_free(struct pfr_programs *programs);

/*
 * Adds what goes before an MMAP or MMAP2 record. If its path is listed with another file's build
 * id, this puts the right one into `record` and returns 1.
 */
int pfr_programs_add_mapping(struct pfr_programs *programs, struct perfring_record *record,
			     struct perfring_error *error);

#endif
