/* SPDX-License-Identifier: MIT */
/* What a recording says of itself, on standard output, for people. */
#ifndef DUMP_HEADER_H
#define DUMP_HEADER_H

#include <perfring/file.h>

void print_header(struct perfring_file *file);

#endif
