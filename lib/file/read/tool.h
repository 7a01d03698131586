/* SPDX-License-Identifier: MIT */
/* The records that a tool adds to the kernel's. In a pipe they hold all of the header. */
#ifndef PFR_FILE_READ_TOOL_H
#define PFR_FILE_READ_TOOL_H

#include "file/read/recording.h"

struct pfr_tool_reader;

int pfr_tool_reader_new(struct pfr_tool_reader **reader, const struct pfr_recording *recording,
			struct perfring_error *error);
void pfr_tool_reader_free(struct pfr_tool_reader *reader);

/* Passes what a record says to the header and the catalog. Other types are ignored. */
int pfr_tool_read(struct pfr_tool_reader *reader, struct pfr_input *input,
		  const struct pfr_stored_record *record, struct perfring_error *error);

/* Returns NULL if `type` is none of perf's own in this input. */
const char *pfr_tool_type_name(const struct pfr_input *input, uint32_t type);

#endif
