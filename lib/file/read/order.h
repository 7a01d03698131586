/* SPDX-License-Identifier: MIT */
/*
 * Holds a file's records until the stream may deliver them, within a cap on memory.
 *
 * perf drains one ring after another and then writes FINISHED_ROUND, so nothing that comes later is
 * older than the round before. Rounds that do not fit wait in a scratch file. Without rounds the
 * oldest records go out when memory is full, and what turns up older still is late.
 */
#ifndef PFR_FILE_READ_ORDER_H
#define PFR_FILE_READ_ORDER_H

#include <perfring/file.h>

struct pfr_order;

int pfr_order_new(struct pfr_order **order, struct perfring_stream *stream,
		  const struct perfring_file_options *options, struct perfring_error *error);
void pfr_order_free(struct pfr_order *order);

/* Fits the blocks of memory to the number of rings or files whose records interleave. */
void pfr_order_expect_sources(struct pfr_order *order, size_t sources);

/* Says that the records come in rounds, so that even the first round may wait in a file. */
void pfr_order_expect_rounds(struct pfr_order *order);

/* How many bytes pfr_order_reserve() can give without taking another block. */
size_t pfr_order_room(const struct pfr_order *order);

/* Returns aligned room for the next records, or NULL if memory ran out. */
void *pfr_order_reserve(struct pfr_order *order, size_t size);

/* Keeps the records that were put in that room. Times are 0 if they have none. */
void pfr_order_keep(struct pfr_order *order, size_t size, uint64_t oldest, uint64_t newest);

/* Passes on the records that were kept. False if memory ran out. */
bool pfr_order_commit(struct pfr_order *order);

void pfr_order_end_round(struct pfr_order *order);

/* Whether the blocks that have been taken fill half of the memory. */
bool pfr_order_is_half_full(const struct pfr_order *order);

/* Moves the stream's horizon. Returns 1 if a record is due, or 0 if more must be read first. */
int pfr_order_advance(struct pfr_order *order, bool all_read, struct perfring_error *error);

#endif
