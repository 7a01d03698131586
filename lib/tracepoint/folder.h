/* SPDX-License-Identifier: MIT */
/* The names in a folder of tracefs or sysfs. */
#ifndef PFR_TRACEPOINT_FOLDER_H
#define PFR_TRACEPOINT_FOLDER_H

#include <perfring/base.h>

#include "base/vector.h"

typedef PFR_VECTOR(char *) pfr_names;

/*
 * Lists the names that match `pattern` in any letter case, sorted with numbers in order. A missing
 * folder has none, and a failure leaves none.
 */
int pfr_folder_list(pfr_names *names, int at, const char *path, const char *pattern,
		    struct perfring_error *error);

void pfr_names_free(pfr_names *names);

#endif
