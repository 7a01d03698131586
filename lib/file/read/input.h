/* SPDX-License-Identifier: MIT */
/*
 * One file or pipe of a recording, cut into records. A compressed record is followed by those that
 * it holds. Offsets count from the start of the recording, wherever in the file that is. A file is
 * read with pread, so its position, which other processes may share, never moves.
 */
#ifndef PFR_FILE_READ_INPUT_H
#define PFR_FILE_READ_INPUT_H

#include <perfring/file.h>

#include "base/cursor.h"

#define PFR_INPUT_UNTIL_EOF UINT64_MAX

struct pfr_input;

/* One record as it is stored, at any alignment. It is valid until the input is next used. */
struct pfr_stored_record {
	struct perf_event_header header; /* in our byte order */
	struct pfr_cursor body;		 /* with the tracing data that may follow the record */
	uint64_t offset;		 /* its own, or that of the compressed record around it */
};

/* Takes over `fd`, even if it fails. `name` is "" for the main file, or else such as "data.3". */
int pfr_input_new(struct pfr_input **input, int fd, const char *name, struct perfring_error *error);

/* A second reader of the records of a file that can seek, from where `original` is. */
int pfr_input_new_twin(struct pfr_input **twin, const struct pfr_input *original,
		       struct perfring_error *error);

void pfr_input_free(struct pfr_input *input);

const char *pfr_input_name(const struct pfr_input *input);
bool pfr_input_can_seek(const struct pfr_input *input);

/* Of the file when it was opened; 0 for a pipe. */
uint64_t pfr_input_size(const struct pfr_input *input);

/* Where the record that comes next is stored. */
uint64_t pfr_input_position(const struct pfr_input *input);

struct perfring_progress pfr_input_progress(const struct pfr_input *input);

/* The header */

/* Waits for `size` bytes from `offset`, which a pipe ignores. Returns fewer only at the end. */
ssize_t pfr_input_read(struct pfr_input *input, uint64_t offset, void *bytes, size_t size,
		       struct perfring_error *error);

/* Swaps a pipe for a file that holds `start`, which was read already, and all the rest. */
int pfr_input_spool(struct pfr_input *input, const void *start, size_t size,
		    struct perfring_error *error);

/* Whether the input is in the other byte order. */
void pfr_input_set_swapped(struct pfr_input *input, bool swapped);
bool pfr_input_is_swapped(const struct pfr_input *input);

/* Says where the records are. They fill the whole input by default. */
void pfr_input_set_range(struct pfr_input *input, uint64_t start, uint64_t end);

/* One vendor's perf 3 stored features as the record types from 69 on. */
void pfr_input_set_vendor_types(struct pfr_input *input);
bool pfr_input_has_vendor_types(const struct pfr_input *input);

/* The records */

/* Reads once. Returns 1, 0 at a clean end, -EAGAIN, -EINTR, or an error that ends the input. */
int pfr_input_fill(struct pfr_input *input, int timeout_ms, struct perfring_error *error);

/* Returns 1 and a record, 0 if the input must be filled first, or an error that ends the input. */
int pfr_input_next(struct pfr_input *input, struct pfr_stored_record *record,
		   struct perfring_error *error);

/*
 * For a caller that steps over whole records of the kernel's by itself: the bytes that have been
 * read from the next record on. There are none unless they are aligned and in our byte order.
 */
struct pfr_cursor pfr_input_peek(struct pfr_input *input);
void pfr_input_consume(struct pfr_input *input, size_t size);

#endif
