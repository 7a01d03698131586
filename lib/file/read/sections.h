/* SPDX-License-Identifier: MIT */
/* The start of a recording, and in file mode the sections that it points to. */
#ifndef PFR_FILE_READ_SECTIONS_H
#define PFR_FILE_READ_SECTIONS_H

#include "file/read/recording.h"

/* Reads all but the records, and leaves `input` at the first of those. */
int pfr_sections_read(const struct pfr_recording *recording, struct pfr_input *input,
		      struct perfring_error *error);

#endif
