/* SPDX-License-Identifier: MIT */
/* The two layouts of perf.data: file mode, which seeks, and pipe mode, which only appends. */
#ifndef PFR_FILE_WRITE_MODE_H
#define PFR_FILE_WRITE_MODE_H

#include "file/write/features.h"
#include "file/write/output.h"

/* What one flush writes. The mode may add to both, and empties what it has written. */
struct pfr_batch {
	struct pfr_builder *records;
	struct pfr_builder *build_ids; /* BUILD_ID records */
	bool is_last;		       /* the recording is to be marked as finished */
};

struct pfr_mode {
	/* The attrs are no shorter than this. */
	size_t least_attr_size;

	/* Writes all that comes before the first record. Even if it fails, `*state` is to be freed.
	 */
	int (*begin)(void **state, struct pfr_output *output,
		     const struct pfr_description *description, struct perfring_error *error);

	int (*append)(void *state, struct pfr_output *output, const struct pfr_batch *batch,
		      struct perfring_error *error);
};

/* The state of each is one allocation, for free(). */
extern const struct pfr_mode pfr_file_mode, pfr_pipe_mode;

#endif
