/* SPDX-License-Identifier: MIT */
/* libelf, kept from the allocations and the inflating that a hostile file could ask of it. */
#ifndef PFR_IMAGE_LIBELF_H
#define PFR_IMAGE_LIBELF_H

#include <gelf.h>
#include <stdbool.h>

/* A handle that reads with pread, or NULL. libelf's calls fail quietly on NULL, and so do these. */
Elf *pfr_libelf_begin(int fd);

/* Ends `handle`, and returns `result`. libelf hides why a call failed, so errno may make it
 * -ENOMEM. */
int pfr_libelf_end(Elf *handle, int result);

/* All zeros stands before the first section. */
struct pfr_libelf_section {
	Elf_Scn *scn;
	GElf_Shdr header;
	const char *name;
};

/* Steps to the next section that has a name, contents and a sane size. False at the end. */
bool pfr_libelf_next(Elf *handle, struct pfr_libelf_section *section);

/* Each gives the first such section. Its `scn` is NULL if there is none. */
struct pfr_libelf_section pfr_libelf_find_name(Elf *handle, const char *name);
struct pfr_libelf_section pfr_libelf_find_type(Elf *handle, GElf_Word type);

#endif
