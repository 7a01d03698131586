/* SPDX-License-Identifier: MIT */
/* Telling paths and symbols by how they start. */
#ifndef PFR_PROCESS_TEXT_H
#define PFR_PROCESS_TEXT_H

#include <stdbool.h>
#include <string.h>

static inline bool pfr_starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

#endif
