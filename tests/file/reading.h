/* SPDX-License-Identifier: MIT */
/* Reads a recording to its end, and keeps a summary. */
#ifndef TESTS_FILE_READING_H
#define TESTS_FILE_READING_H

#include <perfring/perfring.h>

#include "file/forge.h"
#include "guest/guest.h"
#include "harness/harness.h"

struct reading {
	int result; /* of the last call; `test_error` has its message */
	uint64_t records, samples, late;
	uint64_t backwards; /* steps back in time that were not flagged */
	uint64_t sum;	    /* of the kernel's records as decoded, whatever their order */
};

/* Saves and frees `forge`. The path is that of `name` in the test's scratch folder. */
const char *save_forged(const char *name, struct forge forge);

struct perfring_file *open_forged(struct forge_recording *recording,
				  struct perfring_file_options options);

/* Frees the file. */
struct reading read_to_end(struct perfring_file *file);

struct reading read_path(const char *path, struct perfring_file_options options);

/* Writes all of `file` to `path`, and frees it. */
void copy_recording(struct perfring_file *file, const char *path, bool pipe);

/* Requires one more record. */
struct perfring_record next_record(struct perfring_file *file);

/* Returns the reading end of a pipe that a child fills from `path`, `step` bytes at a time. */
int pipe_from(const char *path, size_t step);

#define DEFAULTS ((struct perfring_file_options){ 0 })

#endif
