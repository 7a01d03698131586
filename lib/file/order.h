/* SPDX-License-Identifier: MIT */
/*
 * Holds a file's records until the stream's merge may deliver them, within a cap on memory.
 *
 * perf drains one ring after another and then writes FINISHED_ROUND, so nothing that comes later is
 * older than the round before. Rounds that do not fit wait in a scratch file. Without rounds the
 * oldest records go out when memory is full, and what turns up older still is late.
 */
#ifndef PFR_FILE_ORDER_H
#define PFR_FILE_ORDER_H

#include "stream/stream.h"

#define PFR_ORDER_BLOCK_SIZE ((size_t)128 << 10)

struct pfr_order_block {
	struct pfr_block merged;
	size_t capacity;
	uint64_t words[];
};

/* Records in the scratch file. */
struct pfr_spill {
	uint64_t oldest;
	uint32_t slot, size;
};

struct pfr_order {
	struct perfring_stream *stream;
	size_t memory;
	size_t block_size;
	bool may_spill;
	uint64_t newest, newest_at_round;
	uint64_t settled; /* no record that is still to be read is this old */

	PFR_VECTOR(struct pfr_order_block *) blocks;
	size_t last_taken;
	size_t held; /* bytes of the blocks that are in use, and of their runs */
	struct pfr_order_block *open;
	size_t merged, used, capacity; /* bytes of the open block */
	uint64_t oldest;	       /* of the records between those two */

	int spill_fd;
	bool spill_failed;
	PFR_VECTOR(struct pfr_spill) spills; /* the items after `waiting` are free slots */
	size_t waiting;
	uint64_t spilled; /* bytes, with a minimum for each, so that the list stays short */
};

void pfr_order_init(struct pfr_order *order, struct perfring_stream *stream, size_t memory);

/* Fits the blocks to the number of rings or files whose records interleave. */
void pfr_order_expect(struct pfr_order *order, size_t sources);

void pfr_order_free(struct pfr_order *order);

/* Passes on the records that were kept. False if memory ran out. */
bool pfr_order_commit(struct pfr_order *order);

/* Returns aligned room for the next records, or NULL if memory ran out. */
void *pfr_order_room(struct pfr_order *order, size_t size);

/* Keeps the records that were put in that room. Times are 0 if they have none. */
void pfr_order_keep(struct pfr_order *order, size_t size, uint64_t oldest, uint64_t newest);

void pfr_order_end_round(struct pfr_order *order);

/* Moves the stream's horizon. Returns 1 if a record is due, or 0 if more must be read first. */
int pfr_order_advance(struct pfr_order *order, bool all_read, struct perfring_error *error);

#endif
