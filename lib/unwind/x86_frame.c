// SPDX-License-Identifier: MIT
/*
 * How far rbp is above rsp at one instruction. This follows every path through the function, since
 * an alloca may lie on only some of them, and goes over an instruction again whenever a path brings
 * it another size.
 */
#include "unwind/x86_frame.h"

#include "base/table.h"
#include "unwind/x86_path.h"

#define STEP_LIMIT 400000U
/* Rarely run code is put outside its function, and jumps back. Nothing tells where it ends. */
#define OUTSIDE_STEP_LIMIT 128U

/* What is known of the size at an instruction. It only ever moves down this list. */
struct size {
	enum {
		UNREACHED,
		NO_FRAME, /* rbp is not the function's frame pointer here */
		FIXED,
		VARIES,
	} kind;
	uint32_t bytes;
};

struct survey {
	struct pfr_x86_reader reader;
	struct pfr_function function;
	uint64_t address;
	struct size at_address;
	struct pfr_table sizes; /* by instruction */
	PFR_VECTOR(struct pfr_x86_path) waiting;
	size_t steps;

	/* The jumps through tables, which may lead to any instruction that nothing else leads to.
	 */
	struct size at_tables;
	struct pfr_x86_path table_path;
};

static struct size size_on(const struct pfr_x86_path *path)
{
	const int64_t bytes = path->fp.offset - path->sp.offset;

	if (path->fp.base != PFR_X86_FROM_SP || !pfr_x86_same(path->fp, path->stored))
		return (struct size){ NO_FRAME, 0 };
	if (path->sp.base != PFR_X86_FROM_SP || bytes < 0 || bytes > INT32_MAX)
		return (struct size){ VARIES, 0 };
	return (struct size){ FIXED, (uint32_t)bytes };
}

/* Adds what a path says to `known`. Returns whether that has changed. */
static bool merge(struct size *known, struct size size)
{
	if (size.kind == FIXED && known->kind == FIXED && size.bytes != known->bytes)
		size.kind = VARIES;
	if (size.kind <= known->kind)
		return false;
	*known = size;
	return true;
}

static bool is_inside(const struct survey *survey, uint64_t pc)
{
	return pc >= survey->function.start && pc < survey->function.end;
}

/* Returns 1 if the path brings news to its instruction, and so has to go on. */
static int visit(struct survey *survey, struct pfr_x86_path *path)
{
	struct size *known = pfr_table_insert(&survey->sizes, path->pc, sizeof(*known));

	if (!known)
		return -ENOMEM;
	if (!merge(known, size_on(path)))
		return 0;
	if (known->kind == VARIES)
		path->sp.base = PFR_X86_UNKNOWN;
	return 1;
}

static bool ends_path(enum pfr_x86_flow flow)
{
	return flow == PFR_X86_RETURN || flow == PFR_X86_HALT || flow == PFR_X86_TRAP ||
	       flow == PFR_X86_INDIRECT_JUMP;
}

/* Returns 1 if the path goes on after its instruction. */
static int advance(struct survey *survey, struct pfr_x86_path *path)
{
	struct pfr_x86_instruction instruction;

	if (!pfr_x86_read(&survey->reader, path->pc, &instruction))
		return 0;
	if (survey->address - path->pc < instruction.length)
		merge(&survey->at_address, size_on(path));
	if (instruction.flow == PFR_X86_INDIRECT_JUMP && merge(&survey->at_tables, size_on(path)))
		survey->table_path = *path;

	const bool is_last = path->pc + instruction.length == survey->function.end;

	if (pfr_x86_follow(path, &instruction)) {
		struct pfr_x86_path taken = *path;

		taken.pc += (uint64_t)instruction.immediate;
		if (!PFR_VECTOR_PUSH(&survey->waiting, taken))
			return -ENOMEM;
	}
	/* A function that does not end in a jump or a return ends in a call that never returns. */
	return !ends_path(instruction.flow) && (!is_last || instruction.flow == PFR_X86_JUMP);
}

static int follow(struct survey *survey, struct pfr_x86_path path)
{
	for (size_t outside = 0; survey->steps < STEP_LIMIT; survey->steps++) {
		if (is_inside(survey, path.pc))
			outside = 0;
		else if (size_on(&path).kind == NO_FRAME || ++outside > OUTSIDE_STEP_LIMIT)
			return 0;

		int ret = visit(survey, &path);

		if (ret <= 0)
			return ret;
		ret = advance(survey, &path);
		if (ret <= 0)
			return ret;
	}
	return 0;
}

/* Follows `path` and all that branch off it. */
static int follow_all(struct survey *survey, struct pfr_x86_path path)
{
	int ret = follow(survey, path);

	while (ret >= 0 && survey->waiting.count > 0)
		ret = follow(survey, survey->waiting.items[--survey->waiting.count]);
	return ret;
}

static bool is_padding(const struct pfr_x86_instruction *instruction)
{
	const bool is_nop = instruction->opcode == 0x90 || instruction->opcode == 0x11f;

	return is_nop || instruction->flow == PFR_X86_TRAP;
}

static int follow_tables(struct survey *survey)
{
	struct pfr_x86_path path = survey->table_path;
	struct pfr_x86_instruction instruction;

	for (path.pc = survey->function.start;
	     is_inside(survey, path.pc) && survey->steps < STEP_LIMIT;
	     path.pc += instruction.length, survey->steps++) {
		if (!pfr_x86_read(&survey->reader, path.pc, &instruction))
			return 0;
		if (is_padding(&instruction) || pfr_table_find(&survey->sizes, path.pc))
			continue;

		const int ret = follow_all(survey, path);

		if (ret < 0)
			return ret;
	}
	return 0;
}

/* Returns 1 if the size at the survey's address is certain. */
static int run_survey(struct survey *survey)
{
	int ret = follow_all(survey, pfr_x86_path_from(survey->function.start));

	if (ret < 0)
		return ret;
	if (survey->at_tables.kind == FIXED) {
		ret = follow_tables(survey);
		if (ret < 0)
			return ret;
	}
	return survey->steps < STEP_LIMIT && survey->at_tables.kind != VARIES &&
	       survey->at_address.kind == FIXED;
}

int pfr_x86_frame_size(const struct pfr_image *image, struct pfr_function function,
		       uint64_t address, uint32_t *size)
{
	struct survey survey = { .reader.image = image, .function = function, .address = address };
	const int ret = run_survey(&survey);

	*size = survey.at_address.bytes;
	pfr_table_free(&survey.sizes);
	free(survey.waiting.items);
	return ret;
}
