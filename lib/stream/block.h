/* SPDX-License-Identifier: MIT */
/* Memory of a source's in which records wait for their turn. */
#ifndef PFR_STREAM_BLOCK_H
#define PFR_STREAM_BLOCK_H

#include <perfring/record.h>

/* The latest time that a horizon can name. */
#define PFR_END_OF_TIME (UINT64_MAX - 2)

/* The most memory that the stream takes for each run. */
#define PFR_RUN_MEMORY ((size_t)240)

/* The source embeds this, zeroed but for `layout`, and may reuse the memory once `runs` is 0. */
struct pfr_block {
	size_t runs;			      /* stretches in time order that still wait in it */
	uint64_t newest;		      /* the latest time that was ever added */
	const struct perfring_layout *layout; /* of all its records, or NULL to go by their ids */
};

/* What is left of one run. */
struct pfr_span {
	struct pfr_block *block;
	const unsigned char *bytes;
	size_t size;
};

#endif
