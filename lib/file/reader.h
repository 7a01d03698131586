/* SPDX-License-Identifier: MIT */
/* An open recording. open.c finds its parts, and read.c turns them into a stream. */
#ifndef PFR_FILE_READER_H
#define PFR_FILE_READER_H

#include "file/header.h"
#include "file/input.h"
#include "file/order.h"

struct perfring_file {
	struct perfring_stream stream; /* first, so that the one leads to the other */
	struct pfr_header header;
	struct pfr_order order;
	PFR_VECTOR(struct pfr_input) inputs;
	bool tool_records;
	bool started;		     /* a record of the kernel's has been read */
	struct perfring_error fault; /* the first; the stream ends with it */
	uint64_t skipped;	     /* records that could not be used */
};

extern const struct pfr_source pfr_file_source;

/* Remembers what went wrong, and where, for the end of the stream. */
void pfr_file_fault(struct perfring_file *file, const struct pfr_input *input, uint64_t offset,
		    const struct perfring_error *cause);

/* Reads the tool's records that come first, since they may hold the rest of the header. */
void pfr_file_read_preamble(struct perfring_file *file);

#endif
