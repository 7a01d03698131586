/* SPDX-License-Identifier: MIT */
/*
 * perf writes its features last, so a file that is cut short, or whose perf was killed, names no
 * machine and no tracepoint. This recovers as much of that as the first records prove.
 */
#ifndef PFR_FILE_READ_SALVAGE_H
#define PFR_FILE_READ_SALVAGE_H

#include "file/read/intake.h"

/* Does nothing for a recording that has its features. It leaves the inputs where they are. */
int pfr_salvage(const struct pfr_recording *recording, const struct pfr_intake *intake,
		struct perfring_error *error);

#endif
