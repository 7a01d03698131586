/* SPDX-License-Identifier: MIT */
/* The sentences at the end of a report: the caller's, then what a profile of samples lacks. */
#ifndef PFR_REPORT_NOTES_H
#define PFR_REPORT_NOTES_H

#include "report/format.h"

#define PFR_NOTE_SIZE 512U

/*
 * Returns note `index`, which may be in `buffer`, or NULL after the last. It is not escaped. Call
 * it after the frames have been named, since that is how missing files are found.
 */
const char *pfr_report_note(const struct pfr_report *report, size_t index,
			    char buffer[static PFR_NOTE_SIZE]);

#endif
