/* SPDX-License-Identifier: MIT */
/* What becomes of the records: each is printed, or counted, or added to a profile. */
#ifndef DUMP_OUTPUT_H
#define DUMP_OUTPUT_H

#include <perfring/perfring.h>

#include "options.h"

struct dump {
	struct options options;
	struct perfring_file *file;
	struct perfring_stream *stream;
	struct perfring_system *system; /* NULL unless the format names frames */
	struct perfring_error error;
};

/* The calls that can fail return a negative errno, with a message in the dump's error. */
struct output {
	size_t state_size; /* the state starts as zeros */
	int (*start)(void *state, struct dump *dump);
	int (*take)(void *state, struct dump *dump, const struct perfring_record *record);
	/* Shows what there is so far. NULL if nothing is shown before the end. */
	int (*flush)(void *state, struct dump *dump);
	int (*finish)(void *state, struct dump *dump);
	void (*free)(void *state);
};

extern const struct output text_output, json_output, counts_output, profile_output;

/* Holds "TYPE" and a number. */
#define TYPE_NAME_SIZE 16

static inline const char *type_name(const struct dump *dump, uint32_t type,
				    char buffer[static TYPE_NAME_SIZE])
{
	const char *name = perfring_file_type_name(dump->file, type);

	if (name)
		return name;
	snprintf(buffer, TYPE_NAME_SIZE, "TYPE%u", type);
	return buffer;
}

#endif
