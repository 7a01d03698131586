// SPDX-License-Identifier: MIT
/*
 * Rows for x86-64 code that has no unwind table: musl, the PLTs of lld and mold, stripped Go,
 * assembly. Compiled code has one stack height at each instruction, so following any one path from
 * the function's start, or on to its return, gives that height.
 */
#include <string.h>

#include "base/table.h"
#include "image/row.h"
#include "image/x86_decode.h"

#define STEP_LIMIT 20000
#define BRANCH_LIMIT 256

/* A value as an offset from what rsp or rbp was where the walk began. */
struct value {
	enum {
		UNKNOWN,
		FROM_SP,
		FROM_FP
	} base;
	int64_t offset;
};

struct path {
	uint64_t pc;
	struct value sp, fp;
	struct value stored; /* where the path stored the first value of rbp */
	struct value loaded; /* where it loaded another value of rbp from */
	struct value call;   /* the highest stack pointer at any of its calls */
	int64_t lowest;	     /* the stack pointer, when it was last known */
	bool framed;	     /* rbp was last set from rsp */
	bool outermost;	     /* rbp was cleared unsaved, as the ABI marks a first frame */
};

enum outcome {
	GOES_ON,
	ENDS,
	RETURNS,
	HALTS,
	ARRIVES
};

struct walk {
	const struct pfr_image *image;
	uint64_t target; /* the instruction to arrive at, or 0 to look for a return */
	bool in_call;	 /* it must be arrived at from the call before it */
	struct path path;
	struct path branches[BRANCH_LIMIT];
	size_t branch_count;
	struct path first_call; /* the first that was seen under a frame pointer */
	uint64_t code_address;
	size_t code_size;
	uint8_t code[256];
};

static struct value plus(struct value value, int64_t offset)
{
	return (struct value){ value.base, value.offset + offset };
}

static bool same(struct value a, struct value b)
{
	return a.base != UNKNOWN && a.base == b.base && a.offset == b.offset;
}

static bool fp_untouched(const struct path *path)
{
	return same(path->fp, (struct value){ FROM_FP, 0 });
}

static struct value value_of(const struct path *path, unsigned int reg)
{
	return reg == PFR_RSP ? path->sp : reg == PFR_RBP ? path->fp : (struct value){ UNKNOWN, 0 };
}

static void assign(struct path *path, unsigned int reg, struct value value)
{
	if (reg == PFR_RSP)
		path->sp = value;
	if (reg == PFR_RBP) {
		path->fp = value;
		path->loaded.base = UNKNOWN;
		path->framed = false;
	}
}

static void store(struct path *path, unsigned int reg, struct value where)
{
	if (reg == PFR_RBP && fp_untouched(path) && path->stored.base == UNKNOWN)
		path->stored = where;
}

static void load(struct path *path, unsigned int reg, struct value where)
{
	const bool restores = reg == PFR_RBP && same(where, path->stored);

	assign(path, reg, (struct value){ restores ? FROM_FP : UNKNOWN, 0 });
	if (restores)
		path->stored.base = UNKNOWN;
	else if (reg == PFR_RBP)
		path->loaded = where;
}

static void pop(struct path *path, unsigned int reg)
{
	const struct value top = path->sp;

	path->sp = plus(top, 8);
	load(path, reg, top);
}

/* Follows what an instruction that does not jump does to rsp and rbp. */
static void compute(struct path *path, const struct pfr_x86_instruction *step)
{
	const unsigned int opcode = step->opcode, extension = step->reg & 7;
	const struct value unknown = { UNKNOWN, 0 };
	const struct value operand =
		step->wide ? plus(value_of(path, step->rm), step->displacement) : unknown;
	const unsigned int written = step->memory ? PFR_NO_REGISTER : step->rm;

	if ((opcode & ~7U) == 0x50) {
		path->sp = plus(path->sp, -8);
		store(path, step->reg, path->sp);
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c) {
		path->sp = plus(path->sp, -8);
	} else if ((opcode & ~7U) == 0x58) {
		pop(path, step->reg);
	} else if (opcode == 0x8f || opcode == 0x9d) {
		pop(path, written);
	} else if (opcode == 0xc9) { /* leave */
		path->sp = path->fp;
		pop(path, PFR_RBP);
	} else if (opcode == 0x89 && step->memory) {
		store(path, step->reg, operand);
	} else if (opcode == 0x89) {
		assign(path, step->rm, step->wide ? value_of(path, step->reg) : unknown);
	} else if (opcode == 0x8b && step->memory) {
		load(path, step->reg, operand);
	} else if (opcode == 0x8b || opcode == 0x8d) { /* mov, lea */
		assign(path, step->reg, operand);
	} else if ((opcode == 0x81 || opcode == 0x83) && (extension == 0 || extension == 5)) {
		assign(path, written,
		       plus(operand, extension ? -step->immediate : step->immediate));
	} else if (opcode == 0x81 || opcode == 0x83) {
		assign(path, extension == 7 ? PFR_NO_REGISTER : written, unknown); /* 7 compares */
	} else if (opcode == 0x87) {						   /* xchg */
		assign(path, written, unknown);
		assign(path, step->reg, unknown);
	} else if (opcode < 0x38 && (opcode & 5) == 1) { /* arithmetic between registers */
		if (opcode == 0x31 && step->reg == PFR_RBP && written == PFR_RBP)
			path->outermost |= fp_untouched(path) && path->stored.base == UNKNOWN;
		assign(path, opcode & 2 ? step->reg : written, unknown);
	}
	path->framed |= opcode == 0x89 && step->reg == PFR_RSP && written == PFR_RBP;
	if (path->sp.base == FROM_SP)
		path->lowest = path->sp.offset;
}

static bool fetch(struct walk *walk, struct pfr_x86_instruction *step)
{
	uint64_t into = walk->path.pc - walk->code_address;

	if (into >= walk->code_size || walk->code_size - into < PFR_X86_LONGEST) {
		walk->code_address = walk->path.pc;
		walk->code_size =
			pfr_image_read(walk->image, walk->path.pc, walk->code, sizeof(walk->code));
		into = 0;
	}
	return pfr_x86_decode(step, (struct pfr_cursor){ walk->code + into,
							 walk->code + walk->code_size, false });
}

static enum outcome advance(struct walk *walk)
{
	struct path *path = &walk->path;
	struct pfr_x86_instruction step;

	if (!fetch(walk, &step))
		return ENDS;

	const unsigned int opcode = step.opcode;
	const unsigned int indirect = opcode == 0xff ? step.reg & 7 : 0;

	path->pc += step.length;
	if (opcode == 0xc3 || opcode == 0xc2 || (indirect == 4 && step.rm == PFR_RIP))
		return RETURNS;
	if (opcode == 0xf4)
		return HALTS;
	if (indirect == 4 || opcode == 0xcc || opcode == 0x10b) /* a jump table, int3, ud2 */
		return ENDS;
	if (opcode == 0xe9 || opcode == 0xeb) {
		path->pc += (uint64_t)step.immediate;
	} else if (opcode >> 4 == 0x07 || opcode >> 4 == 0x18) { /* conditional jumps */
		if (walk->branch_count < BRANCH_LIMIT) {
			walk->branches[walk->branch_count] = *path;
			walk->branches[walk->branch_count++].pc += (uint64_t)step.immediate;
		}
	} else if (opcode == 0xe8 || indirect == 2) {
		if (path->call.base != FROM_SP ||
		    (path->sp.base == FROM_SP && path->sp.offset > path->call.offset))
			path->call = path->sp;
		if (!walk->first_call.pc && path->fp.base == FROM_SP)
			walk->first_call = *path;
		if (path->pc == walk->target)
			return ARRIVES;
		/* A call may never return, so what follows it is tried after all the rest. */
		if (walk->branch_count < BRANCH_LIMIT) {
			memmove(walk->branches + 1, walk->branches,
				walk->branch_count++ * sizeof(*path));
			walk->branches[0] = *path;
			return ENDS;
		}
	} else if (indirect == 6 && step.rm == PFR_RIP && !walk->target && fetch(walk, &step) &&
		   step.opcode == 0xff && step.reg == 4) {
		/* The head of a PLT. The resolver drops this push and the stub's before it returns.
		 */
		path->sp = plus(path->sp, 8);
	} else if (indirect == 6) {
		path->sp = plus(path->sp, -8);
	} else {
		compute(path, &step);
	}
	return GOES_ON;
}

/* Whether the path ends as the walk wants. */
static bool is_answer(const struct walk *walk, enum outcome outcome)
{
	const struct path *path = &walk->path;

	if (walk->target)
		return outcome == ARRIVES;
	if (outcome == HALTS)
		return !path->call.base || path->call.offset == 0;
	/* A caller has a frame. Without one, the path ran off a call into the next function. */
	return outcome == RETURNS && path->sp.base != UNKNOWN && path->sp.offset >= 0 &&
	       (path->call.base != path->sp.base || path->call.offset < path->sp.offset);
}

/* Leaves the path that it found in `walk->path`. Returns how that ends, or -ENOMEM. */
static int explore(struct walk *walk, uint64_t start)
{
	struct pfr_table seen = { 0 };
	int result = ENDS;

	walk->branch_count = walk->code_size = 0;
	walk->first_call.pc = 0;
	walk->path = (struct path){ .pc = start, .sp.base = FROM_SP, .fp.base = FROM_FP };
	if (walk->in_call && !walk->target)
		walk->path.call = walk->path.sp;
	for (size_t steps = 0; steps < STEP_LIMIT; steps++) {
		bool *visited = pfr_table_insert(&seen, walk->path.pc, sizeof(*visited));

		if (!visited) {
			result = -ENOMEM;
			break;
		}

		const bool there = walk->path.pc == walk->target && !walk->in_call;
		const enum outcome outcome = there ? ARRIVES : *visited ? ENDS : advance(walk);

		*visited = true;
		if (is_answer(walk, outcome))
			result = (int)outcome;
		if (result != ENDS || (outcome != GOES_ON && walk->branch_count == 0))
			break;
		if (outcome != GOES_ON)
			walk->path = walk->branches[--walk->branch_count];
	}
	pfr_table_free(&seen);
	return result;
}

static struct walk *walk_new(const struct pfr_image *image, uint64_t target, bool in_call)
{
	struct walk *walk = malloc(sizeof(*walk));

	if (walk) {
		walk->image = image;
		walk->target = target;
		walk->in_call = in_call;
		walk->code_address = 0;
	}
	return walk;
}

/* `cfa` is in terms of the registers now, and `saved_fp` from the CFA, or 0 if rbp is intact. */
static int make_row(struct pfr_row *row, struct value cfa, int64_t saved_fp)
{
	if (cfa.base == UNKNOWN || cfa.offset < 8 || cfa.offset > INT32_MAX || saved_fp > 0 ||
	    saved_fp < INT32_MIN)
		return 0;
	row->cfa = (struct pfr_place){ (int32_t)cfa.offset, PFR_PLACE_IN_REGISTER,
				       cfa.base == FROM_SP ? PFR_X86_SP : PFR_X86_FP };
	row->registers[PFR_X86_PC] = (struct pfr_place){ -8, PFR_PLACE_AT_OFFSET, 0 };
	if (saved_fp != 0)
		row->registers[PFR_X86_FP] =
			(struct pfr_place){ (int32_t)saved_fp, PFR_PLACE_AT_OFFSET, 0 };
	return 1;
}

static int make_root(struct pfr_row *row)
{
	row->registers[PFR_X86_PC].kind = PFR_PLACE_UNDEFINED;
	return 1;
}

/* From a path that began at the function's start, where the CFA was rsp + 8. */
static int row_since_start(struct pfr_row *row, const struct path *path)
{
	const int64_t saved_fp = path->stored.base == FROM_SP ? path->stored.offset - 8 : 0;

	if (path->outermost)
		return make_root(row);
	if (same(path->fp, path->stored))
		return make_row(row, (struct value){ FROM_FP, 8 - path->fp.offset }, saved_fp);
	if (path->sp.base != FROM_SP || (!saved_fp && !fp_untouched(path)))
		return 0;
	return make_row(row, (struct value){ FROM_SP, 8 - path->sp.offset }, saved_fp);
}

/* From a path that ends in the function's return. */
static int row_until_return(struct pfr_row *row, const struct path *path)
{
	const struct value cfa = plus(path->sp, 8);

	if (fp_untouched(path))
		return make_row(row, cfa, 0);
	if (path->loaded.base != cfa.base)
		return 0;
	return make_row(row, cfa, path->loaded.offset - cfa.offset);
}

/* The trampoline that a signal handler returns to, with the kernel's ucontext on the stack. */
static bool signal_row(const struct pfr_image *image, uint64_t pc, struct pfr_row *row)
{
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	/* DWARF's numbers, in the order of struct sigcontext. */
	static const uint8_t saved[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
	uint8_t code[9 + sizeof(sigreturn)];

	pfr_image_read(image, pc - 9, code, sizeof(code));
	/* Before the mov, before the syscall, or in it. */
	if (memcmp(code + 9, sigreturn, 9) != 0 && memcmp(code + 2, sigreturn, 9) != 0 &&
	    memcmp(code, sigreturn, 9) != 0)
		return false;
	row->signal = true;
	row->cfa = (struct pfr_place){ 40, PFR_PLACE_IN_REGISTER, PFR_X86_SP };
	for (int32_t i = 0; i < (int32_t)sizeof(saved); i++)
		row->registers[saved[i]] = (struct pfr_place){ 8 * i, PFR_PLACE_AT_OFFSET, 0 };
	return true;
}

int pfr_x86_row(const struct pfr_image *image, const struct pfr_range *function, uint64_t address,
		bool in_call, struct pfr_row *row)
{
	const uint64_t pc = address + in_call;

	*row = (struct pfr_row){ .return_register = PFR_X86_PC,
				 .function = function ? function->start : 0 };
	if (signal_row(image, pc, row))
		return 1;

	struct walk *walk = walk_new(image, pc, in_call);
	int result = 0, outcome = ENDS;

	if (!walk)
		return -ENOMEM;
	if (function)
		outcome = explore(walk, function->start);
	if (outcome == ARRIVES)
		result = function->start == image->entry ? make_root(row)
							 : row_since_start(row, &walk->path);
	const bool unframed = outcome == ARRIVES && !walk->path.framed;

	if (outcome >= 0 && result == 0) {
		walk->target = 0;
		outcome = explore(walk, pc);
		if (outcome == RETURNS)
			result = row_until_return(row, &walk->path);
		else if (outcome == HALTS)
			result = make_root(row);
	}
	free(walk);
	/* Following a frame pointer that is some caller's would leave out a frame. */
	if (result == 0 && unframed) {
		row->cfa.kind = PFR_PLACE_UNDEFINED;
		result = 1;
	}
	return outcome < 0 ? outcome : result;
}

int pfr_x86_frame_size(const struct pfr_image *image, uint64_t function, uint64_t address,
		       struct pfr_frame_size *size)
{
	struct walk *walk = walk_new(image, address, false);
	const int outcome = walk ? explore(walk, function) : -ENOMEM;

	*size = (struct pfr_frame_size){ 0 };
	if (outcome == ARRIVES || (outcome >= 0 && walk->first_call.pc)) {
		const struct path *path = outcome == ARRIVES ? &walk->path : &walk->first_call;

		if (path->fp.base == FROM_SP && path->fp.offset >= path->lowest)
			*size = (struct pfr_frame_size){ (uint32_t)(path->fp.offset - path->lowest),
							 outcome == ARRIVES &&
								 path->sp.base == FROM_SP };
	}
	free(walk);
	return PFR_MIN(outcome, 0);
}
