/* SPDX-License-Identifier: MIT */
/* The compressed records of one file. Together they are one zstd stream, which is cut anywhere. */
#ifndef PFR_FILE_READ_DECOMPRESS_H
#define PFR_FILE_READ_DECOMPRESS_H

#include <perfring/base.h>

#include "base/cursor.h"

struct pfr_decompressor;

/* Fails with -EOPNOTSUPP in a build without zstd. */
int pfr_decompressor_check_built(struct perfring_error *error);

int pfr_decompressor_new(struct pfr_decompressor **decompressor, struct perfring_error *error);
void pfr_decompressor_free(struct pfr_decompressor *decompressor);

/* Steps over as much of `compressed` as `room` has space for. Returns how many bytes it gave. */
ssize_t pfr_decompress(struct pfr_decompressor *decompressor, struct pfr_cursor *compressed,
		       void *room, size_t size, struct perfring_error *error);

#endif
