// SPDX-License-Identifier: MIT
/* Samples to interned stacks, and stacks back to callchains. */
#include <string.h>

#include "base/error.h"
#include "stack/unwind.h"

/* The kernel's perf_event_max_stack, unless someone changed it. */
#define USUAL_MAX_STACK 127
#define BLOCK_SIZE (PFR_FRAME_LIMIT * 8 + sizeof(struct perfring_stack))
#define PREFETCHED_BYTES 2048U

/*
 * perf drops a callchain with a marker that it does not know. So a written callchain tells its stop
 * by how many PERF_CONTEXT_USER end it: this many more than the stop. The kernel leaves at most
 * one.
 */
#define STOP_MARKERS 2

struct interned_stack {
	struct perfring_stack stack;
	perfring_frame frames[];
};

const char *perfring_stop_text(enum perfring_stop stop)
{
	static const char *const texts[] = {
		[PERFRING_STOP_ROOT] = "it reached the root",
		[PERFRING_STOP_CALLCHAIN] = "the callchain ended",
		[PERFRING_STOP_MEMORY] = "the stack dump ended",
		[PERFRING_STOP_DEPTH] = "it is too deep",
		[PERFRING_STOP_UNMAPPED] = "an address is in no mapping",
		[PERFRING_STOP_NO_FILE] = "a mapped file is missing or has changed",
		[PERFRING_STOP_NO_RULE] = "some code has no unwind information",
		[PERFRING_STOP_REGISTER] = "a register is unknown",
		[PERFRING_STOP_ARCHITECTURE] = "the code is neither x86-64 nor arm64",
	};

	return (size_t)stop < PFR_COUNT(texts) ? texts[stop] : "the reason is unknown";
}

/* Four frames at a time: one chain of multiplications would be most of a callchain's cost. */
static uint64_t hash_frames(const perfring_frame *frames, size_t depth, uint64_t seed)
{
	uint64_t hash = seed;
	size_t at = 0;

	for (; at + 4 <= depth; at += 4) {
		hash = (hash ^ frames[at]) * 0xff51afd7ed558ccdULL +
		       (seed ^ frames[at + 1]) * 0xc4ceb9fe1a85ec53ULL +
		       (seed ^ frames[at + 2]) * 0x9e3779b97f4a7c15ULL +
		       (seed ^ frames[at + 3]) * 0xbf58476d1ce4e5b9ULL;
		hash ^= hash >> 32;
	}
	return pfr_hash(frames + at, (depth - at) * sizeof(*frames), hash);
}

/* Stacks are never freed singly, so they are cut from blocks. */
static void *allocate(struct perfring_system *system, size_t size)
{
	if (size > system->block_left) {
		void *block = malloc(BLOCK_SIZE);

		if (!block || !PFR_VECTOR_PUSH(&system->blocks, block)) {
			free(block);
			return NULL;
		}
		system->block_left = BLOCK_SIZE;
	}
	system->block_left -= size;
	return system->blocks.items[system->blocks.count - 1] + system->block_left;
}

int pfr_stack_intern(const struct perfring_stack **stack, struct perfring_system *system,
		     size_t depth, enum perfring_stop stop)
{
	const size_t size = depth * sizeof(perfring_frame);
	/* Seeded by an address, so that a hostile file cannot plan collisions. */
	uint64_t key =
		hash_frames(system->scratch, depth, (uintptr_t)system * 0x9e3779b97f4a7c15ULL) +
		stop;
	struct interned_stack **slot;

	for (; (slot = pfr_table_find(&system->stacks, key)); key++) {
		*stack = &(*slot)->stack;
		if ((*stack)->depth == depth && (*stack)->stop == stop &&
		    memcmp((*slot)->frames, system->scratch, size) == 0)
			return 0;
	}

	struct interned_stack *made = allocate(system, sizeof(*made) + size);

	*stack = NULL;
	slot = made ? pfr_table_insert(&system->stacks, key, sizeof(*slot)) : NULL;
	if (!slot)
		return -ENOMEM;
	made->stack =
		(struct perfring_stack){ .frames = memcpy(made->frames, system->scratch, size),
					 .depth = (uint32_t)depth,
					 .id = (uint32_t)system->stacks.count - 1,
					 .stop = stop,
					 .cut = stop >= PERFRING_STOP_MEMORY };
	*slot = made;
	*stack = &made->stack;
	return 0;
}

static PFR_ALWAYS_INLINE perfring_frame frame_at(struct perfring_system *system,
						 const struct pfr_process *process,
						 enum perfring_mode mode, uint64_t address)
{
	return mode == PERFRING_MODE_USER ? pfr_locate(system, process, address)
					  : pfr_frame(mode, address);
}

static enum perfring_stop callchain_stop(const struct perfring_record *record,
					 const struct perfring_walk *end, size_t depth)
{
	const size_t count = perfring_walk_begin(record).left;
	size_t markers = 0;

	while (markers < count && *(end->next - 1 - markers) == (uint64_t)PERF_CONTEXT_USER)
		markers++;
	if (markers - STOP_MARKERS <= PERFRING_STOP_ARCHITECTURE)
		return (enum perfring_stop)(markers - STOP_MARKERS);
	if (end->cookie)
		return PERFRING_STOP_MEMORY;

	const size_t limit = record->attr ? record->attr->sample_max_stack : 0;

	return depth == (limit ? limit : USUAL_MAX_STACK) ? PERFRING_STOP_DEPTH
							  : PERFRING_STOP_CALLCHAIN;
}

/* Puts a record's own frames into the scratch space, up to the user's if `no_user`. */
static size_t take_callchain(struct perfring_system *system, const struct pfr_process *process,
			     const struct perfring_record *record, bool no_user,
			     enum perfring_stop *stop)
{
	struct perfring_walk walk = perfring_walk_begin(record);
	perfring_frame *const frames = system->scratch;
	size_t depth = 0;

	if (walk.left == 0) {
		if (record->type == PERF_RECORD_SAMPLE && record->sample.ip &&
		    !(no_user && walk.mode == PERFRING_MODE_USER))
			frames[depth++] = frame_at(system, process, walk.mode, record->sample.ip);
		*stop = PERFRING_STOP_CALLCHAIN;
		return depth;
	}
	walk.left = PFR_MIN(walk.left, PFR_CALLCHAIN_LIMIT);
	while (perfring_walk_next(&walk) && !(no_user && walk.mode == PERFRING_MODE_USER)) {
		frames[depth++] = frame_at(system, process, walk.mode, walk.address);
		/* The rest of each context are return addresses, which lie just after their calls.
		 */
		for (; walk.left > 0 && *walk.next < (uint64_t)PERF_CONTEXT_MAX; walk.left--)
			frames[depth++] = frame_at(system, process, walk.mode, *walk.next++ - 1);
	}
	if (!no_user)
		*stop = callchain_stop(record, &walk, depth);
	return depth;
}

static PFR_NOINLINE size_t take_dump(struct perfring_system *system,
				     const struct pfr_process *process,
				     const struct perfring_record *record, enum perfring_stop *stop)
{
	struct pfr_unwind unwind;
	struct perfring_detail detail;
	struct pfr_registers registers;

	/* Another CPU wrote the dump, and each frame's load waits for the one before it. */
	for (size_t at = 64; at < PFR_MIN(record->size, PREFETCHED_BYTES); at += 64)
		__builtin_prefetch((const char *)record->header + at);
	perfring_record_detail(record, &detail);
	pfr_unwind_init(&unwind, system, process);

	const enum perfring_stop unusable = pfr_unwind_begin(&unwind, &registers, &detail);
	const size_t depth =
		take_callchain(system, process, record, !unusable && detail.regs_user.abi, stop);

	if (unusable || !detail.regs_user.abi) {
		const bool has_user_frames =
			depth > 1 &&
			perfring_frame_mode(system->scratch[depth - 2]) == PERFRING_MODE_USER;

		/* With no user registers at all, it is a kernel thread. */
		if (*stop == PERFRING_STOP_CALLCHAIN && !has_user_frames)
			*stop = unusable;
		return depth;
	}
	unwind.frames = system->scratch + depth;
	*stop = system->libunwind ? pfr_libunwind(system->libunwind, &unwind, &registers)
				  : pfr_unwind(&unwind, &registers);
	return depth + unwind.depth;
}

int perfring_system_stack(struct perfring_system *system, const struct perfring_record *record,
			  const struct perfring_stack **stack, struct perfring_error *error)
{
	const uint64_t dump = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	const bool sample = record->type == PERF_RECORD_SAMPLE;
	const bool dumped = sample && record->header && record->attr &&
			    (record->attr->sample_type & dump) == dump;
	const struct pfr_process *process = pfr_process_find(system, record->pid);
	enum perfring_stop stop;

	*stack = NULL;
	if (!sample && record->type != PERFRING_RECORD_CALLCHAIN_DEFERRED)
		return PFR_FAIL(error, EINVAL, "a record of type %u has no stack", record->type);
#ifndef PFR_HAVE_ELFUTILS
	if (dumped)
		return PFR_NOT_BUILT(error, "unwinding a stack dump", "elfutils");
#endif
	system->shortage = pfr_trust_update(&system->trust, record->origin);

	const size_t depth = dumped ? take_dump(system, process, record, &stop)
				    : take_callchain(system, process, record, false, &stop);
	const int result =
		system->shortage ? system->shortage : pfr_stack_intern(stack, system, depth, stop);

	return result < 0 ? pfr_system_report(result, error) : 0;
}

/* `*last` is where the frame before was found, which is the likeliest place. */
static bool address_in(const struct pfr_process *process, perfring_frame frame, size_t *last,
		       uint64_t *address)
{
	for (size_t tried = 0; tried < process->mappings.count; tried++) {
		const struct pfr_mapping *mapping = &process->mappings.items[*last];

		*address = frame - mapping->bias;
		if (*address >= mapping->start && *address < mapping->end)
			return true;
		*last = *last + 1 < process->mappings.count ? *last + 1 : 0;
	}
	return false;
}

int perfring_system_callchain(struct perfring_system *system, const struct perfring_stack *stack,
			      pid_t pid, struct perfring_callchain *callchain,
			      struct perfring_error *error)
{
	static const uint64_t markers[] = {
		[PERFRING_MODE_UNKNOWN] = PERF_CONTEXT_GUEST,
		[PERFRING_MODE_KERNEL] = PERF_CONTEXT_KERNEL,
		[PERFRING_MODE_USER] = PERF_CONTEXT_USER,
		[PERFRING_MODE_HYPERVISOR] = PERF_CONTEXT_HV,
		[PERFRING_MODE_GUEST_KERNEL] = PERF_CONTEXT_GUEST_KERNEL,
		[PERFRING_MODE_GUEST_USER] = PERF_CONTEXT_GUEST_USER,
	};
	const struct pfr_process *process = pfr_process_find(system, pid);
	const size_t trailer = STOP_MARKERS + (size_t)stack->stop;
	uint64_t *const entries = system->scratch;
	size_t count = 0, last = 0;

	*callchain = (struct perfring_callchain){ entries, 0 };
	for (size_t i = 0; i < stack->depth; i++) {
		const perfring_frame frame = stack->frames[i];
		const enum perfring_mode mode = perfring_frame_mode(frame);
		const bool first = i == 0 || mode != perfring_frame_mode(stack->frames[i - 1]);
		uint64_t address = perfring_system_offset(system, frame);

		if (count + 2 + trailer > PFR_CALLCHAIN_LIMIT)
			return PFR_FAIL(error, EMSGSIZE, "%u frames do not fit a record",
					stack->depth);
		if (pfr_module_of(system, frame) && !address_in(process, frame, &last, &address))
			return PFR_FAIL(error, ENOENT,
					"process %d does not map the stack's frame in %s", pid,
					pfr_module_of(system, frame)->path);
		if (first)
			entries[count++] = markers[mode];
		entries[count++] = address + !first;
	}
	for (size_t i = 0; i < trailer; i++)
		entries[count++] = PERF_CONTEXT_USER;
	callchain->count = count;
	return 0;
}
