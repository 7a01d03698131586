/* SPDX-License-Identifier: MIT */
/* Where a recording goes: a pipe, or a file that is a whole recording after every append. */
#ifndef PFR_FILE_OUTPUT_H
#define PFR_FILE_OUTPUT_H

#include "file/builder.h"
#include "file/format.h"

struct pfr_output {
	int fd;
	bool pipe;
	char *path;		     /* where the file goes; NULL for a descriptor or a device */
	char *temporary;	     /* its name until then */
	struct pfr_disk_header disk; /* as the file has it now */
	size_t list_size;	     /* of the list of features that follows the data now */
};

int pfr_output_open(struct pfr_output *output, const char *path, struct perfring_error *error);
int pfr_output_adopt(struct pfr_output *output, int fd, struct perfring_error *error);

/* These return a negative errno if they fail. */

/* Writes all that comes before the data. */
int pfr_output_begin(struct pfr_output *output, const struct pfr_builder *start);

/*
 * Appends the first `size` bytes of `bytes` to the data. In a file the rest of them, which start
 * with the list for `features`, follow it. The first append puts the file in its place.
 */
int pfr_output_append(struct pfr_output *output, const struct pfr_builder *bytes, size_t size,
		      uint64_t features);

/* Removes a file that never got to its place. */
int pfr_output_close(struct pfr_output *output);

#endif
