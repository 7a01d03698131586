/* SPDX-License-Identifier: MIT */
/* The fields of a record, under the kernel's names. */
#ifndef DUMP_FIELDS_H
#define DUMP_FIELDS_H

#include <perfring/report.h>
#include <perfring/stream.h>

/* `syntax` is the printer's. What is for people leaves out a few fields. */
void print_fields(struct perfring_printer *out, enum perfring_syntax syntax,
		  const struct perfring_stream *stream, const struct perfring_record *record);

#endif
