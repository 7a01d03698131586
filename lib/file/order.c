// SPDX-License-Identifier: MIT
#include "file/order.h"

#include "base/error.h"
#include "base/host.h"
#include "file/format.h"
#include "file/io.h"

#define DEFAULT_MEMORY (32 * PFR_MIB)
#define LEAST_BLOCK_SIZE ((size_t)16 << 10)
/* A run and its share of the merge's tree, in vectors that may be half empty. */
#define RUN_COST (2 * (sizeof(struct pfr_run) + 4 * sizeof(struct pfr_node)))
/* A CPU can stall between stamping a record and writing it, which breaks a round's promise. */
#define ROUND_SLACK (10 * PFR_MILLISECOND)

void pfr_order_init(struct pfr_order *order, struct perfring_stream *stream, size_t memory)
{
	*order = (struct pfr_order){
		.stream = stream,
		.memory = memory ? PFR_MAX(memory, PFR_MIB) : DEFAULT_MEMORY,
		.block_size = PFR_ORDER_BLOCK_SIZE,
		.spill_fd = -1,
	};
}

void pfr_order_expect(struct pfr_order *order, size_t sources)
{
	/* Each source holds up to two blocks, since a block stays until its last record goes. */
	const size_t share = order->memory / 8 / PFR_MAX(sources, 1) / 8 * 8;

	order->block_size = PFR_MIN(PFR_MAX(share, LEAST_BLOCK_SIZE), PFR_ORDER_BLOCK_SIZE);
}

void pfr_order_free(struct pfr_order *order)
{
	PFR_FOR_EACH(block, &order->blocks)
		free(*block);
	free(order->blocks.items);
	free(order->spills.items);
	pfr_close(order->spill_fd);
}

static bool can_spill(const struct pfr_order *order)
{
	return order->may_spill && !order->spill_failed && order->spilled < PFR_FILE_SPILL_LIMIT;
}

/* If this fails the records stay in memory, and the stream flags those that come out late. */
static bool spill(struct pfr_order *order, const void *bytes, size_t size)
{
	const struct pfr_spill fresh = { .slot = (uint32_t)order->spills.count };

	if (order->spill_fd < 0 && (order->spill_fd = pfr_scratch_file(NULL)) < 0)
		return false;
	if (order->waiting == order->spills.count && !PFR_VECTOR_PUSH(&order->spills, fresh))
		return false;

	struct pfr_spill *next = &order->spills.items[order->waiting];

	if (pfr_write_at(order->spill_fd, bytes, size, next->slot * (uint64_t)PFR_ORDER_BLOCK_SIZE))
		return false;
	*next = (struct pfr_spill){ order->oldest, next->slot, (uint32_t)size };
	order->waiting++;
	order->spilled += PFR_MAX(size, LEAST_BLOCK_SIZE);
	return true;
}

static bool merge(struct pfr_order *order)
{
	if (pfr_merge_add(&order->stream->merge, &order->open->merged,
			  order->open->words + order->merged / 8, order->used - order->merged) < 0)
		return false;
	order->merged = order->used;
	return true;
}

bool pfr_order_commit(struct pfr_order *order)
{
	if (order->used == order->merged)
		return true;
	if (order->held > order->memory / 2 && order->oldest > order->settled && can_spill(order)) {
		if (spill(order, order->open->words + order->merged / 8,
			  order->used - order->merged)) {
			order->used = order->merged;
			return true;
		}
		order->spill_failed = true;
	}
	return merge(order);
}

/* Returns the place of a block that no run points into, which is NULL if the place is new. */
static struct pfr_order_block **unused_block(struct pfr_order *order)
{
	/* Blocks tend to come free in the order in which they were taken. */
	for (size_t tried = 0; tried < order->blocks.count; tried++) {
		order->last_taken = (order->last_taken + 1) % order->blocks.count;

		struct pfr_order_block **block = &order->blocks.items[order->last_taken];

		if (!*block || (*block)->merged.runs == 0)
			return block;
	}
	if (!PFR_VECTOR_PUSH(&order->blocks, NULL))
		return NULL;
	return &order->blocks.items[order->blocks.count - 1];
}

static bool next_block(struct pfr_order *order, size_t least)
{
	const size_t capacity = PFR_MAX(least, order->block_size);
	struct pfr_order_block **place = pfr_order_commit(order) ? unused_block(order) : NULL;

	if (!place)
		return false;
	if (!*place || (*place)->capacity < capacity) {
		struct pfr_order_block *block = realloc(*place, sizeof(*block) + capacity);

		if (!block)
			return false;
		block->capacity = capacity;
		*place = block;
	}
	order->open = *place;
	order->open->merged = (struct pfr_block){ 0 };
	order->capacity = order->open->capacity;
	order->merged = order->used = 0;
	return true;
}

void *pfr_order_room(struct pfr_order *order, size_t size)
{
	if (order->used + size > order->capacity && !next_block(order, size))
		return NULL;
	return order->open->words + order->used / 8;
}

void pfr_order_keep(struct pfr_order *order, size_t size, uint64_t oldest, uint64_t newest)
{
	if (order->used == order->merged || (oldest != 0 && oldest < order->oldest))
		order->oldest = oldest;
	order->newest = PFR_MAX(order->newest, newest);
	order->used += size;
}

void pfr_order_end_round(struct pfr_order *order)
{
	if (order->newest_at_round > ROUND_SLACK)
		order->settled = PFR_MIN(order->newest_at_round - ROUND_SLACK, PFR_END_OF_TIME);
	order->newest_at_round = order->newest;
	order->may_spill = true;
}

static void weigh(struct pfr_order *order)
{
	order->held = 0;
	PFR_FOR_EACH(block, &order->blocks)
		if (*block && (*block)->merged.runs > 0)
			order->held += (*block)->capacity + (*block)->merged.runs * RUN_COST;
}

static struct pfr_spill *oldest_spill(struct pfr_order *order)
{
	struct pfr_spill *oldest = NULL;

	for (size_t i = 0; i < order->waiting; i++)
		if (!oldest || order->spills.items[i].oldest < oldest->oldest)
			oldest = &order->spills.items[i];
	return oldest;
}

static int reload(struct pfr_order *order, struct pfr_spill *spilled, struct perfring_error *error)
{
	const struct pfr_spill taken = *spilled;
	void *room = pfr_order_room(order, taken.size);

	if (!room)
		return PFR_NO_MEMORY(error);
	if (pfr_read_at(order->spill_fd, room, taken.size,
			taken.slot * (uint64_t)PFR_ORDER_BLOCK_SIZE) != (ssize_t)taken.size)
		return PFR_FAIL_FIXED(error, EIO, "cannot read records back from TMPDIR");
	order->used += taken.size;
	if (!merge(order)) {
		order->used = order->merged;
		return PFR_NO_MEMORY(error);
	}
	order->spilled -= PFR_MAX(taken.size, LEAST_BLOCK_SIZE);
	*spilled = order->spills.items[--order->waiting];
	order->spills.items[order->waiting] = taken;
	return 0;
}

int pfr_order_advance(struct pfr_order *order, bool all_read, struct perfring_error *error)
{
	struct perfring_stream *stream = order->stream;

	for (;;) {
		if (stream->merge.built != stream->merge.runs.count)
			pfr_merge_rebuild(&stream->merge);
		weigh(order);
		if (order->held > order->memory) {
			stream->horizon = PFR_END_OF_TIME;
			stream->budget = (int64_t)(order->memory / 16);
			return 1;
		}

		struct pfr_spill *spilled = oldest_spill(order);
		const bool cannot_wait = all_read || (spilled && !can_spill(order));
		const uint64_t limit = cannot_wait ? PFR_END_OF_TIME : order->settled;
		const uint64_t next = pfr_merge_oldest(&stream->merge);

		if (!spilled || spilled->oldest > PFR_MIN(limit, next)) {
			stream->horizon = spilled ? PFR_MIN(limit, spilled->oldest - 1) : limit;
			return next <= stream->horizon;
		}

		const int ret = reload(order, spilled, error);

		if (ret < 0)
			return ret;
	}
}
