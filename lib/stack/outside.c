// SPDX-License-Identifier: MIT
/* The stack of a blocked thread, read from outside. */
#include "base/error.h"
#include "stack/unwind.h"

/* How far above the stack pointer a lost frame pointer is looked for, and how many are tried. */
#define SEARCH_LIMIT (1U << 20)
#define CANDIDATE_LIMIT 256

struct reader {
	struct pfr_unwind unwind; /* first, so that `fetch` finds the rest */
	struct pfr_blocked task;
	int failure;
	uint8_t window[PFR_BLOCKED_READ_SIZE];
};

static void fetch(struct pfr_unwind *unwind, uint64_t address)
{
	struct reader *reader = (struct reader *)unwind;
	/* A frame's other saved registers are just below its return address. */
	const uint64_t start = address - PFR_MIN(address % 4096, 128U);
	const ssize_t size =
		pfr_blocked_read(&reader->task, start, reader->window, sizeof(reader->window));

	if (size < 0)
		reader->failure = (int)size;
	pfr_unwind_set_memory(unwind, start, reader->window, (size_t)PFR_MAX(size, 0));
}

/* What a function's code says about where its frame pointer is. */
struct frame_shape {
	struct pfr_frame_size size;
	perfring_frame function; /* 0 if its start is unknown */
};

static int find_shape(struct frame_shape *shape, struct pfr_unwind *unwind, perfring_frame frame,
		      bool in_call)
{
	struct perfring_system *system = unwind->system;
	struct frame_shape *known = pfr_table_find(&system->frame_sizes, frame);
	const struct pfr_row *row = known ? NULL : pfr_row_of(unwind, frame, in_call);
	uint64_t address;
	const struct pfr_image *image = pfr_image_of(system, frame, &address);

	*shape = known ? *known : (struct frame_shape){ 0 };
	if (!row || !row->function || !image)
		return 0;
	shape->function = frame - (address - row->function);

	int result = pfr_module_reopen(system, pfr_module_of(system, frame));

	if (result == 0 && pfr_image_readable(image))
		result = unwind->arch->frame_size(image, row->function, address + in_call,
						  &shape->size);
	if (result < 0)
		return result;
	known = pfr_table_insert(&system->frame_sizes, frame, sizeof(*known));
	if (!known)
		return -ENOMEM;
	*known = *shape;
	return 0;
}

enum call {
	NO_CALL,
	CALLS_ANOTHER, /* which may have jumped on to the function */
	CALLS_SOMETHING,
	CALLS_FUNCTION,
};

/* What comes before the return address in a would-be frame record at `fp`. */
static enum call call_before(struct reader *reader, uint64_t address, perfring_frame function)
{
	struct pfr_unwind *unwind = &reader->unwind;
	const struct pfr_range *symbol = NULL;
	uint8_t code[8];
	uint64_t target;

	if (!pfr_process_mapping(unwind->process, address) ||
	    pfr_blocked_read(&reader->task, address - 8, code, sizeof(code)) != sizeof(code))
		return NO_CALL;
	if (!unwind->arch->ends_in_call(code, address, &target)) {
		const struct pfr_row *row = pfr_row_of(
			unwind, pfr_locate(unwind->system, unwind->process, address - 1), true);

		return row && row->signal ? CALLS_SOMETHING : NO_CALL;
	}

	const perfring_frame callee = pfr_locate(unwind->system, unwind->process, target);
	struct pfr_image *image = pfr_image_of(unwind->system, callee, &target);

	if (callee == function)
		return CALLS_FUNCTION;
	if (image && pfr_image_symbol(image, target, &symbol) < 0)
		unwind->system->shortage = -ENOMEM;
	return !image || (symbol && strstr(pfr_symbol_name(&image->symbols, symbol), "@plt"))
		       ? CALLS_SOMETHING
		       : CALLS_ANOTHER;
}

/* Unwinds again from the last frame, which has `registers`, with `fp` as its frame pointer. */
static enum perfring_stop resume(struct pfr_unwind *unwind, size_t depth,
				 struct pfr_registers registers, uint64_t fp)
{
	pfr_register_set(&registers, unwind->arch->fp, fp);
	unwind->depth = depth - 1;
	return pfr_unwind(unwind, &registers);
}

/*
 * /proc gives no frame pointer. The function's code says how far it is from the stack pointer, or
 * with alloca how far at least. From there on, dead frames may lie among the live ones, so a record
 * is taken only if its call can have led here and the rest unwinds to the root.
 */
static enum perfring_stop recover_fp(struct reader *reader, const struct pfr_registers *registers)
{
	struct pfr_unwind *unwind = &reader->unwind;
	const size_t depth = unwind->depth;
	struct frame_shape shape;
	const int result =
		find_shape(&shape, unwind, unwind->frames[depth - 1], registers->in_call);
	const uint64_t lowest = registers->values[unwind->arch->sp] + shape.size.least;
	enum call needed = CALLS_SOMETHING;
	uint64_t address;

	if (result < 0)
		unwind->system->shortage = result;
	if (result < 0 || !shape.function)
		return PERFRING_STOP_REGISTER;
	if (shape.size.exact)
		return resume(unwind, depth, *registers, lowest);
	for (uint64_t fp = lowest, tried = 0;
	     fp - lowest < SEARCH_LIMIT && tried < CANDIDATE_LIMIT &&
	     pfr_unwind_read(unwind, fp + 8, &address);
	     fp += 8) {
		const enum call call =
			call_before(reader, address & unwind->code_mask, shape.function);

		if (call == NO_CALL)
			continue;
		tried++;
		if (resume(unwind, depth, *registers, fp) != PERFRING_STOP_ROOT)
			continue;
		if (call >= needed || (fp == lowest && shape.size.least > 0))
			return PERFRING_STOP_ROOT;
		/* That may have been the record after all, and then the next is the caller's. */
		needed = CALLS_FUNCTION;
	}
	unwind->depth = depth;
	return PERFRING_STOP_REGISTER;
}

static enum perfring_stop unwind_task(struct reader *reader)
{
	struct pfr_unwind *unwind = &reader->unwind;
	const struct pfr_arch *arch = pfr_arch(PFR_HOST_MACHINE);
	struct pfr_registers registers = { 0 };

	unwind->process = pfr_process_find(unwind->system, reader->task.pid);
	unwind->depth = 0;
	if (!arch)
		return PERFRING_STOP_ARCHITECTURE;
	pfr_unwind_set_arch(unwind, arch);
	pfr_register_set(&registers, arch->pc, reader->task.pc);
	pfr_register_set(&registers, arch->sp, reader->task.sp);
	for (size_t i = 0; reader->task.in_syscall && i < PFR_COUNT(arch->arguments); i++)
		pfr_register_set(&registers, arch->arguments[i], reader->task.arguments[i]);

	const enum perfring_stop stop = pfr_unwind(unwind, &registers);

	if (stop != PERFRING_STOP_REGISTER || pfr_register_known(&unwind->last, arch->fp))
		return stop;
	registers = unwind->last;
	return recover_fp(reader, &registers);
}

/* Whether the files that the frames are in are still mapped as they were when last looked up. */
static bool still_mapped(const struct reader *reader)
{
	const struct pfr_unwind *unwind = &reader->unwind;

	PFR_FOR_EACH(mapping, &unwind->process->mappings) {
		const struct pfr_module *module = mapping->module;
		size_t at = 0;

		while (at < unwind->depth && unwind->frames[at] - mapping->bias - mapping->start >=
						     mapping->end - mapping->start)
			at++;
		if (at < unwind->depth && module->identity.ino &&
		    !pfr_blocked_maps(&reader->task, mapping->start, mapping->end, module->path,
				      module->identity.ino))
			return false;
	}
	return true;
}

static int read_user_stack(struct reader *reader, enum perfring_stop *stop)
{
	struct perfring_system *system = reader->unwind.system;
	const pid_t pid = reader->task.pid, tid = reader->task.tid;
	const struct pfr_process *process = pfr_process_find(system, pid);
	const bool recorded = process->recorded, unheard_of = process->mappings.count == 0;
	int result = recorded ? 0 : pfr_process_look_up(system, pid, tid, unheard_of);

	if (result < 0 || (reader->task.pc == 0 && reader->task.sp == 0))
		return result;
	*stop = unwind_task(reader);
	/* With no records to tell of changes, check what was used instead of reading all again. */
	if (recorded || unheard_of || (*stop != PERFRING_STOP_UNMAPPED && still_mapped(reader)))
		return 0;
	result = pfr_process_look_up(system, pid, tid, true);
	if (result == 0)
		*stop = unwind_task(reader);
	return result;
}

int perfring_system_read_stack(struct perfring_system *system, pid_t pid, pid_t tid,
			       const struct perfring_stack **stack, struct perfring_error *error)
{
	enum perfring_stop stop = PERFRING_STOP_ROOT;
	struct reader reader;

	*stack = NULL;
#ifndef PFR_HAVE_ELFUTILS
	return PFR_NOT_BUILT(error, "reading a thread's stack", "elfutils");
#endif
	if (system->trust.origin)
		return PFR_FAIL_FIXED(
			error, EINVAL,
			"this system holds a recording; read live threads with another");

	int result = pfr_blocked_begin(&reader.task, pid, tid, error);

	if (result < 0)
		return result;
	system->shortage = reader.failure = 0;

	const int depth =
		pfr_kernel_stack(&system->kernel, &system->trust, &reader.task, system->scratch);

	reader.unwind = (struct pfr_unwind){ .system = system,
					     .fetch = fetch,
					     .frames = system->scratch + PFR_MAX(depth, 0) };
	result = depth < 0 ? depth : read_user_stack(&reader, &stop);
	if (result == 0)
		result = system->shortage;

	const int moved = pfr_blocked_end(&reader.task, reader.failure, error);

	if (result == 0 && moved < 0)
		return moved;
	if (result == 0)
		result = pfr_stack_intern(stack, system, (size_t)depth + reader.unwind.depth, stop);
	return pfr_system_report(result, error);
}
