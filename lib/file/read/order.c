// SPDX-License-Identifier: MIT
#include "file/read/order.h"

#include "base/clock.h"
#include "base/error.h"
#include "file/format.h"
#include "file/read/spill.h"
#include "stream/source.h"

#define DEFAULT_MEMORY (32 * PFR_MIB)
#define LEAST_MEMORY PFR_MIB
#define LEAST_BLOCK_SIZE ((size_t)16 << 10)
#define MOST_BLOCK_SIZE PFR_SPILL_SLOT_SIZE
/* A CPU can stall between stamping a record and writing it, which breaks a round's promise. */
#define ROUND_SLACK (10 * PFR_MILLISECOND)

struct block {
	struct pfr_block in_stream;
	size_t capacity;
	uint64_t words[];
};

struct pfr_order {
	struct perfring_stream *stream;
	size_t memory;
	bool keeps_stored_order;

	bool has_rounds;
	uint64_t newest;	  /* of all records so far */
	uint64_t newest_at_round; /* what that was when the last round ended */
	uint64_t settled;	  /* no record that is still to be read is this old */

	PFR_VECTOR(struct block *) blocks;
	size_t block_size;
	size_t last_taken; /* an index into `blocks` */
	size_t held;	   /* bytes of the blocks that are in use, and of their runs */

	/* The block that is being filled. Its bytes from `committed` to `used` are the batch. */
	struct block *open;
	size_t committed, used, capacity;
	uint64_t batch_oldest;

	struct pfr_spill *spill;
};

int pfr_order_new(struct pfr_order **order, struct perfring_stream *stream,
		  const struct perfring_file_options *options, struct perfring_error *error)
{
	struct pfr_order *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->spill = pfr_spill_new();
	if (!made->spill) {
		free(made);
		return PFR_NO_MEMORY(error);
	}
	made->stream = stream;
	made->memory = options->order_memory ? PFR_MAX(options->order_memory, LEAST_MEMORY)
					     : DEFAULT_MEMORY;
	made->keeps_stored_order = options->file_order;
	made->block_size = MOST_BLOCK_SIZE;
	*order = made;
	return 0;
}

void pfr_order_free(struct pfr_order *order)
{
	if (!order)
		return;
	PFR_FOR_EACH(block, &order->blocks)
		free(*block);
	free(order->blocks.items);
	pfr_spill_free(order->spill);
	free(order);
}

void pfr_order_expect_sources(struct pfr_order *order, size_t sources)
{
	/*
	 * A block stays until its last record goes, so each source holds up to two. Those of all
	 * sources together get a quarter of the memory.
	 */
	const size_t share = order->memory / 4 / (2 * PFR_MAX(sources, 1));
	const size_t size = PFR_MIN(PFR_MAX(share, LEAST_BLOCK_SIZE), MOST_BLOCK_SIZE);

	order->block_size = size - size % sizeof(uint64_t);
}

void pfr_order_expect_rounds(struct pfr_order *order)
{
	order->has_rounds = true;
}

void pfr_order_end_round(struct pfr_order *order)
{
	if (order->newest_at_round > ROUND_SLACK)
		order->settled = PFR_MIN(order->newest_at_round - ROUND_SLACK, PFR_END_OF_TIME);
	order->newest_at_round = order->newest;
	order->has_rounds = true;
}

bool pfr_order_is_half_full(const struct pfr_order *order)
{
	return order->blocks.count >= order->memory / MOST_BLOCK_SIZE / 2;
}

/* Without rounds nothing would ever settle, and the whole recording would go to the file. */
static bool can_spill(const struct pfr_order *order)
{
	return order->has_rounds && pfr_spill_has_room(order->spill);
}

static bool should_spill_batch(const struct pfr_order *order)
{
	return order->held > order->memory / 2 && order->batch_oldest > order->settled &&
	       can_spill(order);
}

static const void *batch_bytes(const struct pfr_order *order)
{
	return order->open->words + order->committed / 8;
}

static bool give_batch_to_stream(struct pfr_order *order)
{
	if (pfr_stream_add(order->stream, &order->open->in_stream, batch_bytes(order),
			   order->used - order->committed) < 0)
		return false;
	order->committed = order->used;
	return true;
}

bool pfr_order_commit(struct pfr_order *order)
{
	const size_t size = order->used - order->committed;

	if (size == 0)
		return true;
	/* If spilling fails the records stay in memory, and the stream flags any that are late. */
	if (should_spill_batch(order) &&
	    pfr_spill_put(order->spill, batch_bytes(order), size, order->batch_oldest)) {
		order->used = order->committed;
		return true;
	}
	return give_batch_to_stream(order);
}

static bool is_in_use(const struct block *block)
{
	return block && block->in_stream.runs > 0;
}

/* Returns a place in the list that holds an unused block or NULL; or NULL if memory ran out. */
static struct block **find_unused_block(struct pfr_order *order)
{
	/* Blocks tend to come free in the order in which they were taken. */
	for (size_t tried = 0; tried < order->blocks.count; tried++) {
		order->last_taken = (order->last_taken + 1) % order->blocks.count;
		if (!is_in_use(order->blocks.items[order->last_taken]))
			return &order->blocks.items[order->last_taken];
	}
	if (!PFR_VECTOR_PUSH(&order->blocks, NULL))
		return NULL;
	return &order->blocks.items[order->blocks.count - 1];
}

static bool open_next_block(struct pfr_order *order, size_t least_size)
{
	const size_t capacity = PFR_MAX(least_size, order->block_size);

	if (!pfr_order_commit(order))
		return false;

	struct block **place = find_unused_block(order);

	if (!place)
		return false;
	if (!*place || (*place)->capacity < capacity) {
		struct block *block = realloc(*place, sizeof(*block) + capacity);

		if (!block)
			return false;
		block->capacity = capacity;
		*place = block;
	}
	order->open = *place;
	order->open->in_stream = (struct pfr_block){ 0 };
	order->capacity = order->open->capacity;
	order->committed = 0;
	order->used = 0;
	return true;
}

size_t pfr_order_room(const struct pfr_order *order)
{
	return order->capacity - order->used;
}

void *pfr_order_reserve(struct pfr_order *order, size_t size)
{
	if (size > pfr_order_room(order) && !open_next_block(order, size))
		return NULL;
	return order->open->words + order->used / 8;
}

void pfr_order_keep(struct pfr_order *order, size_t size, uint64_t oldest, uint64_t newest)
{
	const bool starts_batch = order->used == order->committed;

	/* Such records are all due at once, so none of them may go to the file. */
	if (order->keeps_stored_order)
		oldest = 0;
	if (starts_batch || (oldest != 0 && oldest < order->batch_oldest))
		order->batch_oldest = oldest;
	order->newest = PFR_MAX(order->newest, newest);
	order->used += size;
}

static size_t count_held_bytes(const struct pfr_order *order)
{
	size_t held = 0;

	PFR_FOR_EACH(block, &order->blocks)
		if (is_in_use(*block))
			held += (*block)->capacity + (*block)->in_stream.runs * PFR_RUN_MEMORY;
	return held;
}

/* The open block has no batch of its own at this point, so nothing else is spilled meanwhile. */
static int reload(struct pfr_order *order, const struct pfr_spilled_batch *batch,
		  struct perfring_error *error)
{
	void *room = pfr_order_reserve(order, batch->size);

	if (!room)
		return PFR_NO_MEMORY(error);

	const int ret = pfr_spill_read(order->spill, batch, room, error);

	if (ret < 0)
		return ret;
	order->used += batch->size;
	if (!give_batch_to_stream(order)) {
		order->used = order->committed;
		return PFR_NO_MEMORY(error);
	}
	pfr_spill_remove(order->spill, batch);
	return 0;
}

int pfr_order_advance(struct pfr_order *order, bool all_read, struct perfring_error *error)
{
	if (!pfr_order_commit(order))
		return PFR_NO_MEMORY(error);
	for (;;) {
		const uint64_t oldest_in_memory = pfr_stream_oldest(order->stream);

		order->held = count_held_bytes(order);
		/* Memory is full, so the oldest records go out whether they are settled or not. */
		if (order->held > order->memory) {
			pfr_stream_set_horizon(order->stream, PFR_END_OF_TIME);
			pfr_stream_limit_batch(order->stream, order->memory / 16);
			return 1;
		}

		const struct pfr_spilled_batch *spilled = pfr_spill_oldest(order->spill);
		const bool cannot_wait = all_read || (spilled && !can_spill(order));
		uint64_t horizon = cannot_wait ? PFR_END_OF_TIME : order->settled;

		if (spilled && spilled->oldest <= PFR_MIN(horizon, oldest_in_memory)) {
			const int ret = reload(order, spilled, error);

			if (ret < 0)
				return ret;
			continue;
		}
		/* Nothing may overtake the records in the file. */
		if (spilled)
			horizon = PFR_MIN(horizon, spilled->oldest - 1);
		pfr_stream_set_horizon(order->stream, horizon);
		return oldest_in_memory <= horizon;
	}
}
