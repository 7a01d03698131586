// SPDX-License-Identifier: MIT
#include "tracer/bpf/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/table.h"
#include "stack/callchain.h"
#include "stack/system.h"
#include "tracer/bpf/dump.h"
#include "tracer/bpf/rules.h"

/* Our program's frame, and those of the code that calls it, are never more than this. */
#define MOST_TRACING_FRAMES 6U

/* Our copy of what one CPU has sent under one slot number. */
struct slot {
	struct pfr_bpf_stack stack;
	uint64_t *entries; /* of the stack's callchain */
	size_t kernel_count;
	uint64_t kernel_hash; /* of the frames as they were sent */

	/* The walk, which is checked again whenever the process's mappings have changed. */
	struct pfr_bpf_step *steps;
	size_t step_count;
	enum pfr_bpf_end end;
	uint64_t space;
	uint64_t checked_layout;
};

struct pfr_bpf_stacks {
	struct perfring_system *system;
	struct pfr_bpf_rules *rules;
	struct pfr_dumps *dumps;
	struct pfr_table slots; /* by CPU and slot number */
	struct slot dumped;	/* for a message with a dump, which has no slot */
	uint32_t last_serial;

	/* The callchain that is being put together. */
	size_t entry_count;
	uint64_t entries[1 + PFR_BPF_KERNEL_DEPTH + PFR_CALLCHAIN_LIMIT];
};

static void free_slot(struct slot *slot)
{
	free(slot->entries);
	free(slot->steps);
}

int pfr_bpf_stacks_new(struct pfr_bpf_stacks **stacks, struct perfring_system *system,
		       struct pfr_bpf_rules *rules, struct perfring_error *error)
{
	struct pfr_bpf_stacks *made = calloc(1, sizeof(*made));

	*stacks = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->system = system;
	made->rules = rules;

	const int ret = pfr_dumps_new(&made->dumps, error);

	if (ret < 0) {
		free(made);
		return ret;
	}
	*stacks = made;
	return 0;
}

void pfr_bpf_stacks_free(struct pfr_bpf_stacks *stacks)
{
	if (!stacks)
		return;
	PFR_TABLE_FOR_EACH(struct slot, slot, &stacks->slots)
		free_slot(slot);
	pfr_table_free(&stacks->slots);
	free_slot(&stacks->dumped);
	pfr_dumps_free(stacks->dumps);
	free(stacks);
}

/* There are many slots, so each takes no more memory than it needs. */
static void *copy_of(const void *bytes, size_t size)
{
	void *copy = malloc(size + 1);

	return copy ? memcpy(copy, bytes, size) : NULL;
}

static void append(struct pfr_bpf_stacks *stacks, uint64_t entry)
{
	stacks->entries[stacks->entry_count++] = entry;
}

/* Returns 1 for a frame of the tracing itself, 0, or a negative errno. */
static int is_tracing_frame(struct perfring_system *system, uint64_t return_address,
			    struct perfring_error *error)
{
	static const char *const prefixes[] = { "bpf_", "__bpf_", "__traceiter_", "trace_sched_" };
	const struct perfring_symbol *symbol;
	perfring_frame frame;
	int ret = perfring_system_frame(system, 0, PERFRING_MODE_KERNEL, return_address - 1, &frame,
					error);

	if (ret < 0)
		return ret;
	ret = perfring_system_symbol(system, frame, &symbol, error);
	if (ret < 0)
		return ret;
	for (size_t i = 0; symbol->mangled && i < PFR_COUNT(prefixes); i++)
		if (strncmp(symbol->mangled, prefixes[i], strlen(prefixes[i])) == 0)
			return 1;
	return 0;
}

static int append_kernel_frames(struct pfr_bpf_stacks *stacks, const struct pfr_bpf_view *view,
				struct perfring_error *error)
{
	const size_t depth = view->body->kernel_depth;
	size_t first = 0;

	for (size_t i = 0; i < depth && i < MOST_TRACING_FRAMES; i++) {
		const int ret = is_tracing_frame(stacks->system, view->kernel_frames[i], error);

		if (ret < 0)
			return ret;
		if (ret)
			first = i + 1;
	}
	if (first == depth)
		return 0;
	append(stacks, PERF_CONTEXT_KERNEL);
	/* A callchain starts with an instruction, but this is a return address like the others. */
	append(stacks, view->kernel_frames[first] - 1);
	for (size_t i = first + 1; i < depth; i++)
		append(stacks, view->kernel_frames[i]);
	return 0;
}

static struct pfr_rule_scope scope_of(const struct pfr_bpf_stacks *stacks, const struct slot *slot,
				      pid_t pid)
{
	return (struct pfr_rule_scope){ stacks->rules, stacks->system, pid, slot->space };
}

/* Appends as many of the walk's steps as are true. */
static int append_steps(struct pfr_bpf_stacks *stacks, struct slot *slot, pid_t pid,
			struct perfring_error *error)
{
	const struct pfr_rule_scope scope = scope_of(stacks, slot, pid);
	struct pfr_verdict verdict;
	const int ret = pfr_bpf_rules_check(&scope, slot->steps, slot->step_count, slot->end,
					    &verdict, error);

	if (ret < 0)
		return ret;
	if (verdict.depth > 0) {
		append(stacks, PERF_CONTEXT_USER);
		append(stacks, slot->steps[0].address);
	}
	for (size_t i = 1; i < verdict.depth; i++)
		append(stacks, slot->steps[i].address + 1);
	stacks->entry_count +=
		pfr_callchain_write_stop(stacks->entries + stacks->entry_count, verdict.stop);
	slot->stack.gave_up = verdict.gave_up;
	return 0;
}

/* The dump's frames replace the walk's, unless the walk got further than the dump reaches. */
static int take_dump(struct pfr_bpf_stacks *stacks, struct slot *slot,
		     const struct perfring_record *record, const struct pfr_bpf_view *view,
		     struct perfring_error *error)
{
	const struct pfr_rule_scope scope = scope_of(stacks, slot, record->pid);
	uint64_t *const user_part = stacks->entries + slot->kernel_count;
	const struct perfring_stack *stack;
	struct perfring_callchain chain;
	int ret = pfr_dumps_unwind(stacks->dumps, stacks->system, record, view, &stack, error);

	if (ret < 0)
		return ret;
	if (stack->stop == PERFRING_STOP_MEMORY && stack->depth <= slot->step_count)
		return 0;
	ret = perfring_system_callchain(stacks->system, stack, record->pid, &chain, error);
	if (ret < 0)
		return ret;
	chain.entries = memcpy(user_part, chain.entries, chain.count * sizeof(*chain.entries));
	stacks->entry_count = slot->kernel_count + chain.count;
	slot->stack.gave_up = stack->stop == PERFRING_STOP_MEMORY;
	return pfr_bpf_rules_learn(&scope, &chain, error);
}

/* Takes the kernel's frames from the message if it has any, and keeps the slot's otherwise. */
static int rebuild(struct pfr_bpf_stacks *stacks, struct slot *slot,
		   const struct perfring_record *record, const struct pfr_bpf_view *view,
		   struct perfring_error *error)
{
	int ret;

	stacks->entry_count = 0;
	if (view->body) {
		ret = append_kernel_frames(stacks, view, error);
		if (ret < 0)
			return ret;
	} else {
		for (size_t i = 0; i < slot->kernel_count; i++)
			append(stacks, slot->entries[i]);
	}
	slot->kernel_count = stacks->entry_count;
	ret = append_steps(stacks, slot, record->pid, error);
	if (ret < 0)
		return ret;
	if (view->dump) {
		ret = take_dump(stacks, slot, record, view, error);
		if (ret < 0)
			return ret;
	}

	free(slot->entries);
	slot->entries = copy_of(stacks->entries, stacks->entry_count * sizeof(*slot->entries));
	if (!slot->entries)
		return PFR_NO_MEMORY(error);
	slot->stack.callchain = (struct perfring_callchain){ slot->entries, stacks->entry_count };
	slot->stack.may_change = pfr_system_has_changing_code(stacks->system, record->pid);
	stacks->last_serial = stacks->last_serial % UINT32_MAX + 1;
	slot->stack.serial = stacks->last_serial;
	return 0;
}

static int take_walk(struct slot *slot, const struct pfr_bpf_view *view,
		     struct perfring_error *error)
{
	const struct pfr_bpf_body *body = view->body;

	free(slot->steps);
	slot->step_count = 0;
	slot->checked_layout = 0;
	slot->steps = copy_of(view->steps, body->user_depth * sizeof(*view->steps));
	if (!slot->steps)
		return PFR_NO_MEMORY(error);
	slot->step_count = body->user_depth;
	slot->end = (enum pfr_bpf_end)body->end;
	slot->space = body->space;
	memcpy(slot->stack.name, body->name, sizeof(slot->stack.name));
	return 0;
}

static PFR_NOINLINE int update_slot(struct pfr_bpf_stacks *stacks, struct slot *slot,
				    const struct perfring_record *record,
				    const struct pfr_bpf_view *view, uint64_t layout,
				    struct perfring_error *error)
{
	uint64_t kernel_hash = slot->kernel_hash;
	int ret;

	if (view->body)
		kernel_hash = pfr_hash(view->kernel_frames,
				       view->body->kernel_depth * sizeof(*view->kernel_frames), 0);
	if (view->message->flags & (PFR_BPF_FILLS_SLOT | PFR_BPF_HAS_DUMP)) {
		ret = take_walk(slot, view, error);
		if (ret < 0)
			return ret;
	}
	if (kernel_hash == slot->kernel_hash && layout == slot->checked_layout)
		return 0;
	ret = rebuild(stacks, slot, record, view, error);
	if (ret < 0) {
		/* What is left is an empty stack, which the next message builds again. */
		free_slot(slot);
		*slot = (struct slot){ .end = PFR_BPF_END_MEMORY };
		return ret;
	}
	slot->kernel_hash = kernel_hash;
	slot->checked_layout = layout;
	return 0;
}

/* Leaves `*slot` NULL for one that was never filled. */
static int find_slot(struct pfr_bpf_stacks *stacks, const struct perfring_record *record,
		     const struct pfr_bpf_message *message, struct slot **slot,
		     struct perfring_error *error)
{
	const uint64_t key = (uint64_t)(uint32_t)record->cpu * PFR_BPF_SLOTS + message->slot + 1;

	if (message->flags & PFR_BPF_HAS_DUMP) {
		*slot = &stacks->dumped;
		return 0;
	}
	if (!(message->flags & PFR_BPF_FILLS_SLOT)) {
		*slot = pfr_table_find(&stacks->slots, key);
		return 0;
	}
	*slot = pfr_table_insert(&stacks->slots, key, sizeof(**slot));
	return *slot ? 0 : PFR_NO_MEMORY(error);
}

int pfr_bpf_stacks_take(struct pfr_bpf_stacks *stacks, const struct perfring_record *record,
			const struct pfr_bpf_view *view, const struct pfr_bpf_stack **stack,
			struct perfring_error *error)
{
	const uint64_t layout = pfr_system_layout(stacks->system, record->pid);
	struct slot *slot;
	int ret = find_slot(stacks, record, view->message, &slot, error);

	*stack = NULL;
	if (ret < 0 || !slot)
		return ret;
	if (PFR_UNLIKELY(view->body || slot->checked_layout != layout)) {
		ret = update_slot(stacks, slot, record, view, layout, error);
		if (ret < 0)
			return ret;
	}
	*stack = &slot->stack;
	return 0;
}
