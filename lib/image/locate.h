/* SPDX-License-Identifier: MIT */
/*
 * Finds the other files that belong to an ELF file, on this machine only. Each call leaves `*found`
 * NULL if there is no such file, and fails only with a pfr_shortage.
 */
#ifndef PFR_IMAGE_LOCATE_H
#define PFR_IMAGE_LOCATE_H

#include "image/elf.h"
#include "image/search.h"

/*
 * A copy of the file that was at `path` and had `id`: in the sysroot, or by its build id. If `id`
 * has size 0, only the sysroot is tried, and its file is believed.
 */
int pfr_locate_copy(struct pfr_elf **found, const struct pfr_search *search, const char *path,
		    const struct perfring_build_id *id);

/* The separate debug file of `elf`, which was at `path`, or else a copy that is not stripped. */
int pfr_locate_debug_file(struct pfr_elf **found, const struct pfr_search *search,
			  const struct pfr_elf *elf, const char *path);

/* The file that dwz made for several debug files. `link` is .gnu_debugaltlink of `holder`. */
int pfr_locate_shared_debug_file(struct pfr_elf **found, const struct pfr_search *search,
				 const struct pfr_elf *holder, const struct pfr_section *link);

#endif
