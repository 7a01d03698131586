/* SPDX-License-Identifier: MIT */
#ifndef DUMP_PRINT_H
#define DUMP_PRINT_H

#include <perfring/perfring.h>

#include "line.h"

/* On stdout, for people. */
void print_header(struct perfring_file *file);

/* Adds every field of a record to `line`, under the kernel's names. */
void print_fields(struct line *line, const struct perfring_stream *stream,
		  const struct perfring_record *record);

#endif
