/* SPDX-License-Identifier: MIT */
/*
 * Time order without moving a record. Each stretch of records is cut into runs wherever time steps
 * back, and a tournament tree picks the oldest head of all runs. On a tie the run that was added
 * first wins, and a record without a time stays behind the one before it, so the order is stable.
 */
#ifndef PFR_STREAM_MERGE_H
#define PFR_STREAM_MERGE_H

#include "stream/block.h"
#include "stream/events.h"

#define PFR_RUN_DONE (UINT64_MAX - 1)

struct pfr_run {
	const unsigned char *next, *end;
	const struct perfring_layout *layout; /* of the record at `next` */
	struct pfr_block *block;
	uint64_t time; /* of the record at `next`, as of the last rebuild */
	/* Of the record after that, found a turn early so that picking a winner need not wait. */
	uint64_t following_time;
	const struct perfring_layout *following_layout;
};

struct pfr_node {
	uint64_t time;
	size_t run;
};

struct pfr_merge {
	const struct pfr_events *events;
	bool keeps_order; /* deliver in the order of adding: every time counts as 0 */
	PFR_VECTOR(struct pfr_run) runs;
	PFR_VECTOR(struct pfr_node) tree; /* the root is item 1; the leaves are the second half */
	size_t leaves;
	size_t built; /* how many runs the tree knows */
};

int pfr_merge_init(struct pfr_merge *merge, const struct pfr_events *events, bool keeps_order);
void pfr_merge_free(struct pfr_merge *merge);

/* As pfr_stream_add. */
ssize_t pfr_merge_add(struct pfr_merge *merge, struct pfr_block *block, const void *bytes,
		      size_t size);

/* Makes what was added poppable, and forgets the runs that are done. */
void pfr_merge_update(struct pfr_merge *merge);

/* As pfr_stream_visit_spans. */
void pfr_merge_visit_spans(struct pfr_merge *merge,
			   void (*visit)(struct pfr_span *span, void *context), void *context);

/* The time of the next record, or PFR_RUN_DONE, as of the last update or pop. */
static inline uint64_t pfr_merge_oldest(const struct pfr_merge *merge)
{
	return merge->tree.items[1].time;
}

/* Finds a record's layout, and returns its time, or 0 if it has none. */
static PFR_ALWAYS_INLINE uint64_t pfr_merge_peek(const struct pfr_merge *merge,
						 const struct pfr_block *block, const void *header,
						 const struct perfring_layout **layout)
{
	*layout = block->layout ? block->layout : pfr_events_find(merge->events, header);
	if (PFR_UNLIKELY(!*layout || merge->keeps_order))
		return 0;

	const uint64_t time = pfr_peek_time(*layout, header);

	return time > PFR_END_OF_TIME ? 0 : time;
}

static PFR_ALWAYS_INLINE void pfr_merge_look_ahead(const struct pfr_merge *merge,
						   struct pfr_run *run)
{
	const unsigned char *following =
		run->next + ((const struct perf_event_header *)(const void *)run->next)->size;

	/* With many runs, the hardware cannot follow them all. */
	__builtin_prefetch((const void *)((uintptr_t)following + 192));
	run->following_time =
		PFR_LIKELY(following != run->end)
			? pfr_merge_peek(merge, run->block, following, &run->following_layout)
			: PFR_RUN_DONE;
}

/* Takes the oldest record; there must be one. `*layout` is NULL if no event fits it. */
static PFR_ALWAYS_INLINE const struct perf_event_header *
pfr_merge_pop(struct pfr_merge *merge, const struct perfring_layout **layout)
{
	struct pfr_node *tree = merge->tree.items;
	struct pfr_node best = tree[1];
	struct pfr_run *run = &merge->runs.items[best.run];
	const struct perf_event_header *header = (const void *)run->next;

	*layout = run->layout;
	run->next += header->size;
	run->layout = run->following_layout;
	best.time = PFR_MAX(best.time, run->following_time);
	if (PFR_LIKELY(run->next != run->end))
		pfr_merge_look_ahead(merge, run);
	else
		run->block->runs--;
	/*
	 * Replay the matches from this run's leaf to the root. A right child, whose index is odd,
	 * also loses a tie. Who wins is as good as random, so masks stand in for branches.
	 */
	for (size_t at = merge->leaves + best.run; at > 1; at /= 2) {
		const struct pfr_node rival = tree[at ^ 1];
		const uint64_t loses = -(uint64_t)(rival.time < best.time + (at & 1));

		tree[at] = best;
		best.time = PFR_MIN(best.time, rival.time);
		best.run ^= (best.run ^ rival.run) & (size_t)loses;
	}
	tree[1] = best;
	return header;
}

#endif
