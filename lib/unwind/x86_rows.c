// SPDX-License-Identifier: MIT
/*
 * Rows for x86-64 code that has no unwind table: musl, the PLTs of lld and mold, stripped Go,
 * assembly. Compiled code has one stack height at each instruction, so following any one path from
 * the function's start, or on to its return, gives that height.
 */
#include "unwind/x86_rows.h"

#include <string.h>

#include "base/table.h"
#include "unwind/x86_path.h"

#define STEP_LIMIT 20000
#define BRANCH_LIMIT 256

struct trail {
	struct pfr_x86_path path;
	struct pfr_x86_value highest_call; /* the highest stack pointer at any of its calls */
};

enum outcome {
	GOES_ON,
	ENDS,
	RETURNS,
	HALTS,
	ARRIVES
};

struct search {
	struct pfr_x86_reader reader;
	uint64_t target; /* the instruction to arrive at, or 0 to look for a return */
	bool in_call;	 /* it has to be arrived at from the call before it */
	struct trail trail;
	struct trail waiting[BRANCH_LIMIT]; /* the last is tried first */
	size_t waiting_count;
};

static enum outcome pass_call(struct search *search)
{
	struct trail *trail = &search->trail;
	const struct pfr_x86_value sp = trail->path.sp, highest = trail->highest_call;

	if (highest.base != PFR_X86_FROM_SP ||
	    (sp.base == PFR_X86_FROM_SP && sp.offset > highest.offset))
		trail->highest_call = sp;
	if (trail->path.pc == search->target)
		return ARRIVES;
	if (search->waiting_count == BRANCH_LIMIT)
		return GOES_ON;
	/* A call may never return, so what follows it is tried after all the rest. */
	memmove(search->waiting + 1, search->waiting, search->waiting_count * sizeof(*trail));
	search->waiting[0] = *trail;
	search->waiting_count++;
	return ENDS;
}

/* The head of a PLT pushes a word from the GOT, and jumps to the resolver. */
static bool is_plt_head(struct search *search, const struct pfr_x86_instruction *instruction)
{
	const bool pushes_from_got = instruction->opcode == 0xff && (instruction->reg & 7) == 6 &&
				     instruction->rm == PFR_RIP;
	struct pfr_x86_instruction next;

	return pushes_from_got && pfr_x86_read(&search->reader, search->trail.path.pc, &next) &&
	       next.flow == PFR_X86_INDIRECT_JUMP;
}

static enum outcome advance(struct search *search)
{
	struct pfr_x86_path *path = &search->trail.path;
	struct pfr_x86_instruction instruction;

	if (!pfr_x86_read(&search->reader, path->pc, &instruction))
		return ENDS;
	if (pfr_x86_follow(path, &instruction) && search->waiting_count < BRANCH_LIMIT) {
		struct trail *taken = &search->waiting[search->waiting_count++];

		*taken = search->trail;
		taken->path.pc += (uint64_t)instruction.immediate;
	}
	switch (instruction.flow) {
	case PFR_X86_RETURN:
		return RETURNS;
	case PFR_X86_INDIRECT_JUMP:
		/* Through the GOT it is a tail call. Otherwise it may be a jump table. */
		return instruction.rm == PFR_RIP ? RETURNS : ENDS;
	case PFR_X86_HALT:
		return HALTS;
	case PFR_X86_TRAP:
		return ENDS;
	case PFR_X86_CALL:
	case PFR_X86_INDIRECT_CALL:
		return pass_call(search);
	default:
		/* The resolver drops this push and the stub's before it goes on. */
		if (!search->target && is_plt_head(search, &instruction))
			path->sp = pfr_x86_plus(path->sp, 16);
		return GOES_ON;
	}
}

/* Whether the trail ends as the search wants. */
static bool is_answer(const struct search *search, enum outcome outcome)
{
	const struct pfr_x86_value sp = search->trail.path.sp, call = search->trail.highest_call;

	if (search->target)
		return outcome == ARRIVES;
	if (outcome == HALTS)
		return call.base == PFR_X86_UNKNOWN || call.offset == 0;
	if (outcome != RETURNS || sp.base == PFR_X86_UNKNOWN || sp.offset < 0)
		return false;
	/* A caller has a frame. Without one, the trail ran off a call into the next function. */
	return call.base != sp.base || call.offset < sp.offset;
}

/* Takes one step, unless another trail has been here. Returns the outcome, or -ENOMEM. */
static int step(struct search *search, struct pfr_table *visited)
{
	const uint64_t pc = search->trail.path.pc;

	if (pc == search->target && !search->in_call)
		return ARRIVES;
	if (pfr_table_find(visited, pc))
		return ENDS;
	if (!pfr_table_insert(visited, pc, sizeof(bool)))
		return -ENOMEM;
	return (int)advance(search);
}

/* Leaves the answer in `search->trail` and returns how that ends. Else returns ENDS or -ENOMEM. */
static int explore(struct search *search, uint64_t start, uint64_t target)
{
	struct pfr_table visited = { 0 };
	int ret = ENDS;

	search->target = target;
	search->waiting_count = 0;
	search->trail = (struct trail){ .path = pfr_x86_path_from(start) };
	if (search->in_call && !target)
		search->trail.highest_call = search->trail.path.sp;
	for (size_t steps = 0; steps < STEP_LIMIT; steps++) {
		const int outcome = step(search, &visited);

		if (outcome < 0 || is_answer(search, (enum outcome)outcome)) {
			ret = outcome;
			break;
		}
		if (outcome == GOES_ON)
			continue;
		if (search->waiting_count == 0)
			break;
		search->trail = search->waiting[--search->waiting_count];
	}
	pfr_table_free(&visited);
	return ret;
}

/* `cfa` is in terms of the registers now, and `saved_fp` from the CFA, or 0 if rbp is intact. */
static bool make_row(struct pfr_row *row, struct pfr_x86_value cfa, int64_t saved_fp)
{
	if (cfa.base == PFR_X86_UNKNOWN || cfa.offset < 8 || cfa.offset > INT32_MAX)
		return false;
	if (saved_fp > 0 || saved_fp < INT32_MIN)
		return false;
	row->cfa = (struct pfr_place){ (int32_t)cfa.offset, PFR_PLACE_IN_REGISTER,
				       cfa.base == PFR_X86_FROM_SP ? PFR_X86_SP : PFR_X86_FP };
	row->registers[PFR_X86_PC] = (struct pfr_place){ -8, PFR_PLACE_AT_OFFSET, 0 };
	if (saved_fp != 0)
		row->registers[PFR_X86_FP] =
			(struct pfr_place){ (int32_t)saved_fp, PFR_PLACE_AT_OFFSET, 0 };
	return true;
}

static bool make_root(struct pfr_row *row)
{
	row->registers[PFR_X86_PC].kind = PFR_PLACE_UNDEFINED;
	return true;
}

/* From a path that began at the function's start, where the CFA was rsp + 8. */
static bool row_since_start(struct pfr_row *row, const struct pfr_x86_path *path)
{
	const int64_t saved_fp = path->stored.base == PFR_X86_FROM_SP ? path->stored.offset - 8 : 0;
	const struct pfr_x86_value from_fp = { PFR_X86_FROM_FP, 8 - path->fp.offset };
	const struct pfr_x86_value from_sp = { PFR_X86_FROM_SP, 8 - path->sp.offset };

	if (path->is_outermost)
		return make_root(row);
	if (pfr_x86_same(path->fp, path->stored))
		return make_row(row, from_fp, saved_fp);
	if (path->sp.base != PFR_X86_FROM_SP || (!saved_fp && !pfr_x86_fp_is_intact(path)))
		return false;
	return make_row(row, from_sp, saved_fp);
}

/* From a path that ends in the function's return. */
static bool row_until_return(struct pfr_row *row, const struct pfr_x86_path *path)
{
	const struct pfr_x86_value cfa = pfr_x86_plus(path->sp, 8);

	if (pfr_x86_fp_is_intact(path))
		return make_row(row, cfa, 0);
	if (path->loaded.base != cfa.base)
		return false;
	return make_row(row, cfa, path->loaded.offset - cfa.offset);
}

/* Whether `pc` is in the code that a signal handler returns to: mov $15, %rax; syscall. */
static bool is_in_trampoline(const struct pfr_image *image, uint64_t pc)
{
	static const uint8_t trampoline[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	/* The thread may be before the mov, before the syscall, or in it. */
	static const size_t places[] = { 0, 7, sizeof(trampoline) };
	uint8_t code[2 * sizeof(trampoline)];

	pfr_image_read(image, pc - sizeof(trampoline), code, sizeof(code));
	for (size_t i = 0; i < PFR_COUNT(places); i++)
		if (memcmp(code + sizeof(trampoline) - places[i], trampoline, sizeof(trampoline)) ==
		    0)
			return true;
	return false;
}

/* The kernel has put a ucontext on the stack, whose registers start 40 bytes in. */
static void make_signal_row(struct pfr_row *row)
{
	/* DWARF's numbers, in the order of struct sigcontext. */
	static const uint8_t saved[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };

	row->signal = true;
	row->cfa = (struct pfr_place){ 40, PFR_PLACE_IN_REGISTER, PFR_X86_SP };
	for (int32_t i = 0; i < (int32_t)sizeof(saved); i++)
		row->registers[saved[i]] = (struct pfr_place){ 8 * i, PFR_PLACE_AT_OFFSET, 0 };
}

static int search_row(struct search *search, const struct pfr_range *symbol, uint64_t pc,
		      struct pfr_row *row)
{
	const struct pfr_x86_path *path = &search->trail.path;
	int outcome = symbol ? explore(search, symbol->start, pc) : ENDS;
	bool has_no_frame_pointer = false;

	if (outcome < 0)
		return outcome;
	if (symbol && outcome == ARRIVES) {
		if (symbol->start == pfr_image_entry(search->reader.image))
			return make_root(row);
		if (row_since_start(row, path))
			return 1;
		has_no_frame_pointer = !path->is_framed;
	}
	outcome = explore(search, pc, 0);
	if (outcome < 0)
		return outcome;
	if (outcome == HALTS)
		return make_root(row);
	if (outcome == RETURNS && row_until_return(row, path))
		return 1;
	if (!has_no_frame_pointer)
		return 0;
	/* Following a frame pointer that is some caller's would leave out a frame. */
	row->cfa.kind = PFR_PLACE_UNDEFINED;
	return 1;
}

int pfr_x86_row(const struct pfr_image *image, const struct pfr_range *symbol, uint64_t address,
		bool in_call, struct pfr_row *row)
{
	const uint64_t pc = in_call ? address + 1 : address;

	*row = (struct pfr_row){ .return_register = PFR_X86_PC };
	if (is_in_trampoline(image, pc)) {
		make_signal_row(row);
		return 1;
	}

	struct search *search = malloc(sizeof(*search));

	if (!search)
		return -ENOMEM;
	search->reader = (struct pfr_x86_reader){ .image = image };
	search->in_call = in_call;

	const int ret = search_row(search, symbol, pc, row);

	free(search);
	return ret;
}
