// SPDX-License-Identifier: MIT
#include "unwind/precise.h"

#include <string.h>

/* How many calls deep skid is taken to reach, and how many bytes past a return. */
#define SKID_FRAMES 3U
#define SKID_BYTES 256U

/* What is known of one frame. Functions are told by the frame of their first byte, or are 0. */
struct facts {
	perfring_frame function;
	bool is_call_known; /* the members below have been worked out */
	bool is_no_call;
	perfring_frame only_callee; /* the one function that the call can have led to, or 0 */
};

struct pfr_precise {
	struct pfr_rules *rules;
	uint64_t revision;
	struct pfr_table facts; /* by frame */
};

struct pfr_precise *pfr_precise_new(struct pfr_rules *rules)
{
	struct pfr_precise *precise = calloc(1, sizeof(*precise));

	if (precise)
		precise->rules = rules;
	return precise;
}

void pfr_precise_free(struct pfr_precise *precise)
{
	if (!precise)
		return;
	pfr_table_free(&precise->facts);
	free(precise);
}

static int find_function(const struct pfr_modules *modules, perfring_frame frame,
			 perfring_frame *function)
{
	struct pfr_module *module = pfr_modules_find(modules, frame);
	struct pfr_name name = { 0 };
	struct pfr_row row;
	uint64_t address;
	struct pfr_image *image = pfr_modules_image(modules, frame, &address);
	int ret = image ? pfr_cfi_row(image, address, &row) : 0;

	*function = 0;
	if (ret > 0)
		*function = frame - (address - row.function);
	if (ret != 0)
		return PFR_MIN(ret, 0);
	if (!image)
		address = module->kind->offset(module, frame);
	ret = module->kind->name(module, frame, &name);
	if (ret >= 0 && name.text)
		*function = frame - (address - name.start);
	return ret;
}

/* Gives the facts of a frame, which are valid until the next call. */
static int get_facts(struct pfr_precise *precise, perfring_frame frame, struct facts **facts)
{
	const struct pfr_modules *modules = precise->rules->modules;
	perfring_frame function;

	if (precise->revision != pfr_modules_revision(modules)) {
		precise->revision = pfr_modules_revision(modules);
		pfr_table_free(&precise->facts);
	}
	/* Nothing is known of these, and their facts would outlive their processes. */
	if (pfr_frame_is_provisional(frame))
		frame = PFR_UNKNOWN_FRAME;
	*facts = pfr_table_find(&precise->facts, frame);
	if (*facts)
		return 0;

	const int ret = find_function(modules, frame, &function);

	if (ret < 0)
		return ret;
	*facts = pfr_table_insert(&precise->facts, frame, sizeof(**facts));
	if (!*facts)
		return -ENOMEM;
	(*facts)->function = function;
	return 0;
}

static int function_of(struct pfr_precise *precise, perfring_frame frame, perfring_frame *function)
{
	struct facts *facts;
	const int ret = get_facts(precise, frame, &facts);

	*function = ret < 0 ? 0 : facts->function;
	return ret;
}

/* The instructions around a frame. */
struct code {
	struct pfr_image *image;
	uint64_t address;
	const struct pfr_arch *arch;
};

/* Returns 1, or 0 if the frame's instructions cannot be read. */
static int open_code(const struct pfr_precise *precise, perfring_frame frame, struct code *code)
{
	const struct pfr_modules *modules = precise->rules->modules;
	const int ret = pfr_modules_reopen(modules, frame);

	code->image = pfr_modules_image(modules, frame, &code->address);
	code->arch = code->image ? pfr_arch(pfr_image_machine(code->image)) : NULL;
	return ret < 0 ? ret : code->arch && pfr_image_fd(code->image) >= 0;
}

/* Looks for a direct call of `callee` shortly before `frame`. Leaves `*call` 0 if there is none. */
static int find_recent_call(struct pfr_precise *precise, perfring_frame frame,
			    perfring_frame callee, perfring_frame *call)
{
	uint8_t bytes[8 + SKID_BYTES];
	perfring_frame function;
	struct code code;
	int ret = function_of(precise, frame, &function);

	*call = 0;
	if (ret < 0 || !function || function > frame)
		return ret;
	ret = open_code(precise, frame, &code);
	if (ret <= 0)
		return ret;

	const size_t reach = (size_t)PFR_MIN(frame - function, SKID_BYTES);

	/* The byte at index 8 + N is N bytes past the start of the reach. */
	memset(bytes, 0, 8);
	pfr_image_read(code.image, code.address - reach, bytes + 8, reach);
	for (size_t back = 0; back < reach; back++) {
		const uint64_t end = code.address - back;
		uint64_t target;

		if (code.arch->instructions->ends_in_call(bytes + reach - back, end, &target) &&
		    frame + (target - code.address) == callee) {
			*call = frame - back - 1;
			break;
		}
	}
	return 0;
}

/* Puts `count` frames in place of the innermost `dropped`. */
static void replace(struct pfr_frames *frames, size_t dropped, const perfring_frame *inner,
		    size_t count)
{
	const size_t kept = frames->depth - dropped;

	memmove(frames->items + count, frames->items + dropped, kept * sizeof(*inner));
	memcpy(frames->items, inner, count * sizeof(*inner));
	frames->depth = count + kept;
}

static bool is_kernel(perfring_frame frame)
{
	return perfring_frame_mode(frame) == PERFRING_MODE_KERNEL;
}

/* Nothing ties `exact` to the frames of its own mode, the first `dropped`. */
static void give_up_callers(struct pfr_frames *frames, size_t dropped, perfring_frame exact)
{
	/* The user frames under a system call are still right, so keep them behind a gap. */
	if (dropped < frames->depth && dropped >= 1) {
		replace(frames, dropped, (perfring_frame[]){ exact, PFR_UNKNOWN_FRAME }, 2);
		return;
	}
	replace(frames, frames->depth, &exact, 1);
	frames->stop = PERFRING_STOP_REGISTER;
}

/* `exact` is in `function`. The frames from `first` to just before `end` are of the same mode. */
static int tie_to_callers(struct pfr_precise *precise, perfring_frame exact,
			  perfring_frame function, size_t first, size_t end,
			  struct pfr_frames *frames)
{
	const size_t reach = PFR_MIN(end, first + SKID_FRAMES);
	perfring_frame other, call;

	/* The CPU stayed in the function, or went on into those that it calls. */
	for (size_t i = first; i < reach; i++) {
		const int ret = function_of(precise, frames->items[i], &other);

		if (ret < 0)
			return ret;
		/* If nothing is known of the innermost frame, nothing speaks against it. */
		if (other == function || (i == first && !other)) {
			replace(frames, i + 1, &exact, 1);
			return 0;
		}
	}
	/* The function returned, and its caller may have gone on to call others. */
	for (size_t i = first; i < reach; i++) {
		const int ret = find_recent_call(precise, frames->items[i], function, &call);

		if (ret < 0)
			return ret;
		if (call) {
			replace(frames, i + 1, (perfring_frame[]){ exact, call }, 2);
			return 0;
		}
	}
	give_up_callers(frames, end, exact);
	return 0;
}

int pfr_precise_undo_skid(struct pfr_precise *precise, perfring_frame exact,
			  struct pfr_frames *frames)
{
	size_t kernel_frames = 0;
	perfring_frame function;

	if (frames->depth > 0 && frames->items[0] == exact)
		return 0;
	while (kernel_frames < frames->depth && is_kernel(frames->items[kernel_frames]))
		kernel_frames++;

	/* The CPU may have entered or left the kernel meanwhile. */
	const size_t first = is_kernel(exact) ? 0 : kernel_frames;
	const size_t end = is_kernel(exact) ? kernel_frames : frames->depth;

	if (first == end) {
		replace(frames, first, &exact, 1);
		return 0;
	}

	const int ret = function_of(precise, exact, &function);

	if (ret < 0)
		return ret;
	if (function)
		return tie_to_callers(precise, exact, function, first, end, frames);
	replace(frames, first + 1, &exact, 1);
	return 0;
}

/* Works out the members of `facts` that are about the call which `frame` should end. */
static int examine_call(const struct pfr_precise *precise, perfring_frame frame,
			struct facts *facts)
{
	uint8_t bytes[8];
	struct pfr_row callee;
	struct code code;
	uint64_t target;
	int ret = open_code(precise, frame, &code);

	if (ret < 0)
		return ret;
	if (ret == 0 || pfr_image_read(code.image, code.address - 7, bytes, 8) != 8) {
		facts->is_call_known = true;
		return 0;
	}

	const struct pfr_instruction_set *instructions = code.arch->instructions;

	facts->is_no_call = !instructions->ends_in_call(bytes, code.address + 1, &target);
	ret = facts->is_no_call || !target ? 0 : pfr_cfi_row(code.image, target, &callee);
	if (ret < 0)
		return ret;
	if (ret > 0) {
		const struct pfr_function function = { callee.function, callee.function_end };

		if (!instructions->may_jump_out(code.image, function))
			facts->only_callee = frame + (callee.function - code.address);
	}
	facts->is_call_known = true;
	return 0;
}

/* Returns 1 if `caller` can have led to `frame`. */
static int can_have_called(struct pfr_precise *precise, perfring_frame caller, perfring_frame frame)
{
	perfring_frame function;
	struct facts *facts;
	int ret = function_of(precise, frame, &function);

	if (ret < 0)
		return ret;
	ret = get_facts(precise, caller, &facts);
	if (ret < 0)
		return ret;
	if (!facts->is_call_known) {
		ret = examine_call(precise, caller, facts);
		if (ret < 0)
			return ret;
	}
	if (facts->is_no_call)
		return 0;
	return !facts->only_callee || !function || facts->only_callee == function;
}

/* Returns 1 if `frame` is a signal's trampoline, which neither makes a call nor gets one. */
static int is_trampoline(const struct pfr_precise *precise, perfring_frame frame, bool in_call)
{
	uint64_t address;
	const struct pfr_image *image = pfr_modules_image(precise->rules->modules, frame, &address);
	const struct pfr_arch *arch = image ? pfr_arch(pfr_image_machine(image)) : NULL;
	const struct pfr_rule *rule;

	if (!arch)
		return 0;

	const int ret = pfr_rules_get(precise->rules, arch, frame, in_call, &rule);

	return ret < 0 ? ret : rule->kind == PFR_RULE_SIGNAL;
}

int pfr_precise_check_callers(struct pfr_precise *precise, size_t first, struct pfr_frames *frames)
{
	const size_t reach = PFR_MIN(frames->depth, first + 1 + SKID_FRAMES);

	for (size_t i = first; i < reach; i++) {
		int ret = is_trampoline(precise, frames->items[i], i > first);

		if (ret != 0)
			return PFR_MIN(ret, 0);
		if (i == first)
			continue;
		ret = can_have_called(precise, frames->items[i], frames->items[i - 1]);
		if (ret < 0)
			return ret;
		if (ret == 0) {
			frames->depth = i;
			frames->stop = PERFRING_STOP_REGISTER;
			break;
		}
	}
	return 0;
}
