/* SPDX-License-Identifier: MIT */
/* A file's debug information, opened in a way that keeps libdw from harm and from the file system.
 */
#ifndef PFR_IMAGE_DWARF_H
#define PFR_IMAGE_DWARF_H

#include <elfutils/libdw.h>

#include "image/elf.h"
#include "image/search.h"

struct pfr_dwarf;

/*
 * Reads the debug sections of `elf`, which was at `path`, or of its debug file. No file need stay
 * open afterwards. `*dwarf` is NULL if there are none. `search` may be NULL. libdw calls
 * `out_of_memory`, which must not return, in place of exiting. Fails only with a pfr_shortage.
 */
int pfr_dwarf_new(struct pfr_dwarf **dwarf, const struct pfr_search *search,
		  const struct pfr_elf *elf, const char *path, Dwarf_OOM out_of_memory);
void pfr_dwarf_free(struct pfr_dwarf *dwarf);

Dwarf *pfr_dwarf_handle(const struct pfr_dwarf *dwarf);

#endif
