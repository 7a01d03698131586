// SPDX-License-Identifier: MIT
#include "unwind/outside.h"

#include "process/elf.h"
#include "unwind/walk.h"

/* A frame's other saved registers are within this much below its return address. */
#define SAVED_REGISTERS_SIZE 128U
#define SMALLEST_PAGE 4096U

struct reader {
	struct pfr_walk walk; /* first, so that fetch() finds the rest */
	const struct pfr_blocked *task;
	int read_error; /* the negative errno of a read that failed */
	uint8_t window[PFR_BLOCKED_READ_SIZE];
};

static void fetch(struct pfr_memory *memory, uint64_t address)
{
	struct reader *reader = (struct reader *)memory;
	const uint64_t start = address - PFR_MIN(address % SMALLEST_PAGE, SAVED_REGISTERS_SIZE);
	const ssize_t size =
		pfr_blocked_read(reader->task, start, reader->window, sizeof(reader->window));

	if (size < 0)
		reader->read_error = (int)size;
	pfr_memory_set(memory, start, reader->window, (size_t)PFR_MAX(size, 0));
}

/*
 * /proc gives no frame pointer, and the last frame needs it. The function's instructions may say
 * how far it is from the stack pointer. If they do not, as after alloca, the stack stays cut: a
 * search for the frame could find one that an earlier call left behind.
 */
static int resume_with_frame_pointer(struct pfr_walk *walk)
{
	const struct pfr_arch *arch = walk->thread.arch;
	struct pfr_registers registers = walk->last;
	uint32_t size;
	const int is_certain = pfr_rules_frame_size(
		walk->rules, arch, walk->frames[walk->depth - 1], registers.in_call, &size);

	if (is_certain < 0)
		return is_certain;
	if (!is_certain)
		return PERFRING_STOP_REGISTER;
	pfr_register_set(&registers, arch->fp, registers.values[arch->sp] + size);
	walk->depth--;
	return pfr_walk(walk, &registers);
}

static struct pfr_registers registers_of(const struct pfr_arch *arch,
					 const struct pfr_blocked *task)
{
	struct pfr_registers registers = { 0 };

	pfr_register_set(&registers, arch->pc, task->pc);
	pfr_register_set(&registers, arch->sp, task->sp);
	for (size_t i = 0; task->in_syscall && i < PFR_COUNT(arch->arguments); i++)
		pfr_register_set(&registers, arch->arguments[i], task->arguments[i]);
	return registers;
}

static int append_user_frames(struct pfr_rules *rules, const struct pfr_space *space,
			      const struct pfr_blocked *task, struct pfr_frames *frames)
{
	const struct pfr_arch *arch = pfr_arch(PFR_HOST_MACHINE);
	struct reader reader;
	struct pfr_walk *walk = &reader.walk;

	frames->stop = PERFRING_STOP_ARCHITECTURE;
	if (!arch)
		return 0;
	/* A look-up may have found a file that was missing. */
	pfr_rules_refresh(rules);
	pfr_walk_init(walk, rules, space, arch);
	walk->frames = frames->items + frames->depth;
	walk->thread.memory = (struct pfr_memory){ .fetch = fetch };
	reader.task = task;
	reader.read_error = 0;

	const struct pfr_registers registers = registers_of(arch, task);
	int stop = pfr_walk(walk, &registers);

	if (stop == PERFRING_STOP_REGISTER && !pfr_register_is_known(&walk->last, arch->fp))
		stop = resume_with_frame_pointer(walk);
	if (stop < 0)
		return stop;
	frames->depth += walk->depth;
	frames->stop = (enum perfring_stop)stop;
	return reader.read_error;
}

static bool has_frame_in(const struct pfr_frames *frames, const struct pfr_mapping *mapping)
{
	for (size_t i = 0; i < frames->depth; i++) {
		const uint64_t address = frames->items[i] - mapping->bias;

		if (address >= mapping->start && address < mapping->end)
			return true;
	}
	return false;
}

/* Whether the files that the frames are in are still mapped as they were at the last look-up. */
static bool are_still_mapped(const struct pfr_frames *frames, const struct pfr_space *space,
			     const struct pfr_blocked *task)
{
	if (frames->stop == PERFRING_STOP_UNMAPPED)
		return false;
	PFR_FOR_EACH(mapping, &space->mappings) {
		const uint64_t inode = pfr_elf_module_inode(mapping->module);

		if (inode != 0 && has_frame_in(frames, mapping) &&
		    !pfr_blocked_maps(task, mapping->start, mapping->end, mapping->module->path,
				      inode))
			return false;
	}
	return true;
}

/* With no records to tell of changes, this checks what it used instead of reading all again. */
static int append_without_records(struct pfr_rules *rules, struct pfr_processes *processes,
				  const struct pfr_blocked *task, struct pfr_frames *frames)
{
	const struct pfr_space *space = pfr_processes_space(processes, task->pid);
	const size_t kernel_frames = frames->depth;
	int ret;

	if (space->mappings.count > 0) {
		ret = append_user_frames(rules, space, task, frames);
		if (ret < 0 || are_still_mapped(frames, space, task))
			return ret;
		frames->depth = kernel_frames;
	}
	ret = pfr_processes_look_up_mappings(processes, task->pid, task->tid);
	if (ret < 0)
		return ret;
	return append_user_frames(rules, pfr_processes_space(processes, task->pid), task, frames);
}

int pfr_unwind_blocked(struct pfr_rules *rules, struct pfr_processes *processes,
		       const struct pfr_blocked *task, struct pfr_frames *frames)
{
	const bool is_followed = pfr_processes_is_followed(processes, task->pid);
	const bool is_kernel_thread = task->pc == 0 && task->sp == 0;

	frames->depth = 0;
	frames->stop = PERFRING_STOP_ROOT;

	int ret = pfr_processes_kernel_stack(processes, task, frames);

	if (ret < 0)
		return ret;
	if (is_followed && is_kernel_thread)
		return 0;
	if (is_followed)
		return append_user_frames(rules, pfr_processes_space(processes, task->pid), task,
					  frames);
	if (!is_kernel_thread)
		ret = append_without_records(rules, processes, task, frames);

	/* Even after a failure, so that what was looked up is forgotten in time. */
	const int named = pfr_processes_look_up_thread(processes, task->pid, task->tid);

	return ret < 0 ? ret : named;
}
