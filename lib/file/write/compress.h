/* SPDX-License-Identifier: MIT */
/* Turns records into COMPRESSED records, all of which together are one zstd stream. */
#ifndef PFR_FILE_WRITE_COMPRESS_H
#define PFR_FILE_WRITE_COMPRESS_H

#include <perfring/base.h>

#include "file/write/builder.h"

/* Records are compressed this much at a time, so that each piece fits one record of its own. */
#define PFR_COMPRESS_PIECE_SIZE ((size_t)60 << 10)

struct pfr_compressor;

int pfr_compressor_new(struct pfr_compressor **compressor, int level, struct perfring_error *error);
void pfr_compressor_free(struct pfr_compressor *compressor);

void pfr_compress(struct pfr_compressor *compressor, const struct pfr_builder *records,
		  struct pfr_builder *out);

#endif
