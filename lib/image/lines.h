/* SPDX-License-Identifier: MIT */
/* Source lines and inlined calls, through libdw. Calls fail only with a pfr_shortage. */
#ifndef PFR_IMAGE_LINES_H
#define PFR_IMAGE_LINES_H

#include "image/elf.h"
#include "image/search.h"

#define PFR_INLINE_LIMIT 64

struct pfr_line {
	const char *function, *file;
	uint32_t line, column;
};

struct pfr_lines;

/* For `elf`, which was at `path`. It succeeds without debug information too. `search` may be NULL.
 */
int pfr_lines_new(struct pfr_lines **lines, const struct pfr_search *search,
		  const struct pfr_elf *elf, const char *path);
void pfr_lines_free(struct pfr_lines *lines);

/*
 * Returns how many lines it found, innermost first. Their strings are not demangled, and live as
 * long as `lines`. libdw remembers a failure as a lack of lines, so start afresh after one.
 */
int pfr_lines_find(struct pfr_lines *lines, uint64_t address,
		   struct pfr_line found[PFR_INLINE_LIMIT]);

#endif
