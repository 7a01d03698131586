/* SPDX-License-Identifier: MIT */
/* BUILD_ID records, which are also the entries of a file's table of build ids. */
#ifndef PFR_FILE_WRITE_BUILD_IDS_H
#define PFR_FILE_WRITE_BUILD_IDS_H

#include <perfring/record.h>

#include "file/write/builder.h"

/* Adds nothing for a file that has no build id. */
void pfr_build_id_record(struct pfr_builder *out, const struct perfring_origin_file *file);

/* Passes on a pfr_shortage that was met while reading the build id of `what`. */
int pfr_build_id_failure(int shortage, const char *what, struct perfring_error *error);

#endif
