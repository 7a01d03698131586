/* SPDX-License-Identifier: MIT */
/* The bytes of one data file or pipe, cut into records, with those inside compressed ones. */
#ifndef PFR_FILE_INPUT_H
#define PFR_FILE_INPUT_H

#include "base/compiler.h"
#include "file/cursor.h"
#include "file/format.h"

#define PFR_INPUT_UNTIL_EOF UINT64_MAX

/* Bytes that have been read, and are unused from `at` on. */
struct pfr_window {
	unsigned char *bytes;
	size_t at, size, capacity;
};

struct pfr_input {
	int fd;
	bool seekable;
	bool swapped;
	bool old_types; /* 69 to 80 are features, as in one vendor's perf 3 */
	bool ended;
	unsigned int part; /* 1 + N for the file data.N of a folder, or else 0 */
	size_t read_size;
	uint64_t base;	 /* where the recording starts in the file; the others count from there */
	uint64_t offset; /* of the next byte to read */
	uint64_t end;	 /* of the records */
	uint64_t size;	 /* of the file when it was opened; 0 for a pipe */
	uint64_t skip;	 /* what is left of a trace that follows its record */
	uint64_t latest_time;
	struct pfr_window stored;

	struct ZSTD_DCtx_s *zstd;
	bool unpacking;		  /* `packed` may give more, so `stored` must not move */
	struct pfr_cursor packed; /* inside `stored` */
	uint64_t packed_offset;
	uint64_t unpack_budget;
	struct pfr_window unpacked;
};

/* One record as it is stored, at any alignment. It is valid until the input is next used. */
struct pfr_frame {
	struct perf_event_header header; /* in our byte order */
	struct pfr_cursor body;		 /* with the tracing data that may follow the record */
	uint64_t offset;		 /* its own, or that of the compressed record around it */
};

/* Where the next record starts, for a caller that steps over whole records itself; or NULL. */
static inline struct pfr_window *pfr_input_window(struct pfr_input *input)
{
	if (input->unpacking || input->unpacked.at < input->unpacked.size)
		return &input->unpacked;
	return input->skip ? NULL : &input->stored;
}

/* Returns 1 and a record, 0 if the input must be filled first, or an error that ends the input. */
int pfr_input_frame(struct pfr_input *input, struct pfr_frame *frame, struct perfring_error *error);

/* Reads once. Returns 1, 0 at a clean end, -EAGAIN, -EINTR, or an error that ends the input. */
int pfr_input_fill(struct pfr_input *input, int timeout_ms, struct perfring_error *error);

/* Waits for `size` bytes from `offset`, which a pipe ignores. Returns fewer only at the end. */
ssize_t pfr_input_read(struct pfr_input *input, uint64_t offset, void *bytes, size_t size,
		       struct perfring_error *error);

/* Swaps a pipe for a file that holds `start`, which was read already, and all the rest. */
int pfr_input_spool(struct pfr_input *input, const void *start, size_t size,
		    struct perfring_error *error);

/* Where the record that comes next is stored. */
uint64_t pfr_input_position(const struct pfr_input *input);

void pfr_input_close(struct pfr_input *input);

#endif
