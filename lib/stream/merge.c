// SPDX-License-Identifier: MIT
#include "stream/merge.h"

#include <errno.h>

/* A run and its share of the tree, in vectors that may be half empty. */
_Static_assert(2 * (sizeof(struct pfr_run) + 4 * sizeof(struct pfr_node)) <= PFR_RUN_MEMORY,
	       "PFR_RUN_MEMORY is too small");

static void rebuild(struct pfr_merge *merge)
{
	struct pfr_node *tree = merge->tree.items;
	struct pfr_run *runs = merge->runs.items;
	size_t live = 0, leaves = 1;

	for (size_t i = 0; i < merge->runs.count; i++) {
		if (i < merge->built)
			runs[i].time = tree[merge->leaves + i].time;
		else
			pfr_merge_look_ahead(merge, &runs[i]);
		if (runs[i].next != runs[i].end)
			runs[live++] = runs[i];
	}
	while (leaves < live)
		leaves *= 2;
	for (size_t i = 0; i < leaves; i++)
		tree[leaves + i] = (struct pfr_node){ i < live ? runs[i].time : PFR_RUN_DONE, i };
	for (size_t at = leaves - 1; at > 0; at--) {
		const struct pfr_node left = tree[2 * at], right = tree[2 * at + 1];

		tree[at] = right.time < left.time ? right : left;
	}
	merge->runs.count = merge->built = live;
	merge->leaves = leaves;
}

int pfr_merge_init(struct pfr_merge *merge, const struct pfr_events *events, bool keeps_order)
{
	*merge = (struct pfr_merge){ .events = events, .keeps_order = keeps_order };
	if (!PFR_VECTOR_RESERVE(&merge->tree, 2))
		return -ENOMEM;
	rebuild(merge);
	return 0;
}

void pfr_merge_free(struct pfr_merge *merge)
{
	free(merge->runs.items);
	free(merge->tree.items);
}

/* Reserves the tree too, so that a rebuild cannot fail. */
static PFR_NOINLINE struct pfr_run *start_run(struct pfr_merge *merge, struct pfr_run run)
{
	if (!PFR_VECTOR_RESERVE(&merge->tree, 4 * (merge->runs.count + 1)) ||
	    !PFR_VECTOR_PUSH(&merge->runs, run))
		return NULL;
	return &merge->runs.items[merge->runs.count - 1];
}

/* A size of 0 wraps around, and so fails the first test. */
static inline bool is_whole_record(size_t size, size_t left)
{
	return size - 1 < left && (size % 8 == 0 || size == left);
}

ssize_t pfr_merge_add(struct pfr_merge *merge, struct pfr_block *block, const void *bytes,
		      size_t size)
{
	const size_t runs_before = merge->runs.count;
	const unsigned char *next = bytes;
	struct pfr_run *run = NULL;
	uint64_t last = 0, newest = block->newest;

	for (size_t left = size, step; left >= 8; left -= step, next += step) {
		const struct perfring_layout *layout;

		step = ((const struct perf_event_header *)(const void *)next)->size;
		if (PFR_UNLIKELY(!is_whole_record(step, left)))
			break;
		__builtin_prefetch((const void *)((uintptr_t)next + 1024));

		const uint64_t time = pfr_merge_peek(merge, block, next, &layout);

		if (PFR_UNLIKELY(!run || (time < last && time != 0))) {
			run = start_run(merge, (struct pfr_run){ next, next, layout, block, time });
			if (!run) {
				merge->runs.count = runs_before;
				return -ENOMEM;
			}
			newest = PFR_MAX(newest, last);
		}
		last = time ? time : last;
		run->end = next + step;
	}
	block->newest = PFR_MAX(newest, last);
	block->runs += merge->runs.count - runs_before;
	return next - (const unsigned char *)bytes;
}

void pfr_merge_update(struct pfr_merge *merge)
{
	if (merge->built != merge->runs.count)
		rebuild(merge);
}

void pfr_merge_visit_spans(struct pfr_merge *merge,
			   void (*visit)(struct pfr_span *span, void *context), void *context)
{
	PFR_FOR_EACH(run, &merge->runs) {
		struct pfr_span span = { run->block, run->next, (size_t)(run->end - run->next) };

		/* The block of a run that is done may be gone. */
		if (span.size == 0)
			continue;
		visit(&span, context);
		run->block->runs--;
		span.block->runs++;
		run->block = span.block;
		run->next = span.bytes;
		run->end = span.bytes + span.size;
	}
}
