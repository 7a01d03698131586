/* SPDX-License-Identifier: MIT */
/*
 * Notices a process that leaves the capture's view. An exec that raises privileges drops the task's
 * events, which reads as an EXIT before any MMAP2. All zeros is the start.
 */
#ifndef PFR_CAPTURE_EXECS_H
#define PFR_CAPTURE_EXECS_H

#include <perfring/record.h>

#include "base/table.h"
#include "capture/notices.h"

struct pfr_execs {
	struct pfr_table names; /* of the processes between an exec and its first mapping */
};

/* Sees the side band's records in turn. */
void pfr_execs_watch(struct pfr_execs *execs, const struct perfring_record *record,
		     struct pfr_notices *notices);

/* Starts afresh, as after a loss that may hold the mapping that an exec waits for. */
void pfr_execs_reset(struct pfr_execs *execs);

#endif
