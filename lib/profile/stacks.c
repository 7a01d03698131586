// SPDX-License-Identifier: MIT
#include "profile/stacks.h"

#include <string.h>

#include "base/error.h"

struct text {
	struct perfring_symbol symbol;
	perfring_frame frame;
};

/* A hash and not an index, so that another profile's frame is refused rather than misnamed. */
static perfring_frame unused_frame(const struct pfr_own_stacks *own, const struct pfr_member *text)
{
	perfring_frame frame = pfr_hash(text->key, text->size, (uintptr_t)own);

	for (;; frame++) {
		frame %= PFR_TEXT_FRAME_LIMIT;
		if (frame != 0 && !pfr_table_find(&own->symbols, frame))
			return frame;
	}
}

perfring_frame pfr_own_text_frame(struct pfr_own_stacks *own, const char *text)
{
	struct pfr_member *member =
		pfr_set_add(&own->texts, text, strlen(text), sizeof(struct text));

	if (!member)
		return 0;

	struct text *made = pfr_member_value(member);

	if (made->frame)
		return made->frame;

	const perfring_frame frame = unused_frame(own, member);
	const struct perfring_symbol **slot = pfr_table_insert(&own->symbols, frame, sizeof(*slot));

	if (!slot)
		return 0;
	made->symbol =
		(struct perfring_symbol){ .name = member->key, .path = "", .id = member->index };
	made->frame = frame;
	*slot = &made->symbol;
	return frame;
}

const struct perfring_symbol *pfr_own_symbol(const struct pfr_own_stacks *own, perfring_frame frame)
{
	const struct perfring_symbol *const *slot = pfr_table_find(&own->symbols, frame);

	return slot ? *slot : NULL;
}

/* Copies frames to the key, with room for its last word. */
static bool fill_key(struct pfr_own_stacks *own, const perfring_frame *frames, size_t depth)
{
	if (!PFR_VECTOR_RESERVE(&own->key, depth + 1))
		return false;
	if (depth > 0)
		memcpy(own->key.items, frames, depth * sizeof(*frames));
	return true;
}

static const struct perfring_stack *intern_key(struct pfr_own_stacks *own, size_t depth, bool cut)
{
	own->key.items[depth] = cut;

	struct pfr_member *member =
		pfr_set_add(&own->stacks, own->key.items, (depth + 1) * sizeof(perfring_frame),
			    sizeof(struct perfring_stack));

	if (!member)
		return NULL;

	struct perfring_stack *stack = pfr_member_value(member);

	*stack = (struct perfring_stack){
		.frames = (const void *)member->key,
		.depth = (uint32_t)depth,
		.id = member->index,
		.stop = cut ? PERFRING_STOP_DEPTH : PERFRING_STOP_CALLCHAIN,
		.cut = cut,
	};
	return stack;
}

const struct perfring_stack *pfr_own_stack(struct pfr_own_stacks *own, const perfring_frame *frames,
					   size_t depth, bool cut)
{
	return fill_key(own, frames, depth) ? intern_key(own, depth, cut) : NULL;
}

static bool was_made_by(const struct pfr_own_stacks *own, const struct perfring_stack *stack)
{
	return stack && stack->id < own->stacks.members.count &&
	       pfr_member_value(own->stacks.members.items[stack->id]) == stack;
}

int pfr_own_stack_import(struct pfr_own_stacks *own, const struct pfr_own_stacks *from,
			 const struct perfring_stack **stack, struct perfring_error *error)
{
	const struct perfring_stack *theirs = *stack;

	if (!was_made_by(from, theirs))
		return 0;
	if (!fill_key(own, theirs->frames, theirs->depth))
		return PFR_NO_MEMORY(error);
	for (size_t i = 0; i < theirs->depth; i++) {
		const struct perfring_symbol *text = pfr_own_symbol(from, theirs->frames[i]);

		if (!text)
			continue;
		own->key.items[i] = pfr_own_text_frame(own, text->name);
		if (!own->key.items[i])
			return PFR_NO_MEMORY(error);
	}
	*stack = intern_key(own, theirs->depth, theirs->cut);
	return *stack ? 0 : PFR_NO_MEMORY(error);
}

void pfr_own_stacks_free(struct pfr_own_stacks *own)
{
	pfr_set_free(&own->texts);
	pfr_table_free(&own->symbols);
	pfr_set_free(&own->stacks);
	PFR_VECTOR_FREE(&own->key);
}
