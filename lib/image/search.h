/* SPDX-License-Identifier: MIT */
/* The places that hold copies of a traced machine's files, and their separate debug files. */
#ifndef PFR_IMAGE_SEARCH_H
#define PFR_IMAGE_SEARCH_H

#include <perfring/record.h>

struct pfr_search;

/*
 * Takes the sysroot and the folders that a user named, either of which may be NULL, and adds the
 * usual ones: /usr/lib/debug and perf's build-id cache, under the sysroot and on this machine.
 */
int pfr_search_new(struct pfr_search **search, const char *sysroot, const char *debug_folders,
		   struct perfring_error *error);
void pfr_search_free(struct pfr_search *search);

/* Returns "" if there is none. */
const char *pfr_search_sysroot(const struct pfr_search *search);

/* Returns a folder like /usr/lib/debug or perf's ~/.debug, or NULL if there are not that many. */
const char *pfr_search_folder(const struct pfr_search *search, size_t index);

/* Opens FOLDER/.build-id/12/3456, with `suffix` after it. */
int pfr_search_open_build_id(const char *folder, const struct perfring_build_id *id,
			     const char *suffix);

/*
 * Reads the copy of kallsyms that perf keeps for the kernel with `id`. Its addresses are those of
 * the boot in which it was made. Returns its length, 0 if there is none, or a pfr_shortage.
 */
ssize_t pfr_search_kallsyms(const struct pfr_search *search, const struct perfring_build_id *id,
			    char **text);

#endif
