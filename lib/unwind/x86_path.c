// SPDX-License-Identifier: MIT
#include "unwind/x86_path.h"

enum opcode {
	XOR_TO_RM = 0x31,
	CMP_TO_RM = 0x39,
	CMP_TO_REG = 0x3b,
	PUSH = 0x50, /* with the register in the low three bits */
	POP = 0x58,  /* the same */
	PUSH_WORD = 0x68,
	PUSH_BYTE = 0x6a,
	ARITHMETIC_WORD = 0x81,
	ARITHMETIC_BYTE = 0x83,
	XCHG = 0x87,
	MOV_TO_RM = 0x89,
	MOV_TO_REG = 0x8b,
	LEA = 0x8d,
	POP_RM = 0x8f,
	PUSH_FLAGS = 0x9c,
	POP_FLAGS = 0x9d,
	LEAVE = 0xc9,
	GROUP_5 = 0xff,
};

/* What ModRM's register field means for the opcodes that take it as an extension. */
enum extension {
	ARITHMETIC_ADD = 0,
	ARITHMETIC_SUB = 5,
	ARITHMETIC_CMP = 7,
	GROUP_5_PUSH = 6,
};

static const struct pfr_x86_value unknown = { PFR_X86_UNKNOWN, 0 };

static struct pfr_x86_value value_of(const struct pfr_x86_path *path, unsigned int reg)
{
	switch (reg) {
	case PFR_RSP:
		return path->sp;
	case PFR_RBP:
		return path->fp;
	default:
		return unknown;
	}
}

static void assign(struct pfr_x86_path *path, unsigned int reg, struct pfr_x86_value value)
{
	if (reg == PFR_RSP) {
		path->sp = value;
	} else if (reg == PFR_R11) {
		path->r11 = value;
	} else if (reg == PFR_RBP) {
		path->fp = value;
		path->loaded = unknown;
		path->is_framed = false;
	}
}

static bool fp_is_unsaved(const struct pfr_x86_path *path)
{
	return pfr_x86_fp_is_intact(path) && path->stored.base == PFR_X86_UNKNOWN;
}

static void store(struct pfr_x86_path *path, unsigned int reg, struct pfr_x86_value where)
{
	if (reg == PFR_RBP && fp_is_unsaved(path))
		path->stored = where;
}

static void load(struct pfr_x86_path *path, unsigned int reg, struct pfr_x86_value where)
{
	assign(path, reg, unknown);
	if (reg != PFR_RBP)
		return;
	if (pfr_x86_same(where, path->stored)) {
		path->fp.base = PFR_X86_FROM_FP;
		path->stored = unknown;
	} else {
		path->loaded = where;
	}
}

static void push(struct pfr_x86_path *path, unsigned int reg)
{
	path->sp = pfr_x86_plus(path->sp, -8);
	store(path, reg, path->sp);
}

static void pop(struct pfr_x86_path *path, unsigned int reg)
{
	const struct pfr_x86_value top = path->sp;

	path->sp = pfr_x86_plus(top, 8);
	load(path, reg, top);
}

/* The register that ModRM's other field names, unless that is a memory operand. */
static unsigned int rm_register(const struct pfr_x86_instruction *instruction)
{
	return instruction->memory ? PFR_NO_REGISTER : instruction->rm;
}

/* That register's value, or the memory operand's address. */
static struct pfr_x86_value rm_value(const struct pfr_x86_path *path,
				     const struct pfr_x86_instruction *instruction)
{
	if (!instruction->wide)
		return unknown;
	return pfr_x86_plus(value_of(path, instruction->rm), instruction->displacement);
}

static void move_to_rm(struct pfr_x86_path *path, const struct pfr_x86_instruction *instruction)
{
	if (instruction->memory) {
		store(path, instruction->reg, rm_value(path, instruction));
		return;
	}
	assign(path, instruction->rm,
	       instruction->wide ? value_of(path, instruction->reg) : unknown);
	if (instruction->reg == PFR_RSP && instruction->rm == PFR_RBP)
		path->is_framed = true;
}

static void compute_with_immediate(struct pfr_x86_path *path,
				   const struct pfr_x86_instruction *instruction)
{
	const unsigned int reg = rm_register(instruction);
	const struct pfr_x86_value before =
		reg == PFR_R11 ? path->r11 : rm_value(path, instruction);

	switch (instruction->reg & 7) {
	case ARITHMETIC_ADD:
		assign(path, reg, pfr_x86_plus(before, instruction->immediate));
		break;
	case ARITHMETIC_SUB:
		assign(path, reg, pfr_x86_plus(before, -instruction->immediate));
		break;
	case ARITHMETIC_CMP:
		break;
	default:
		assign(path, reg, unknown);
	}
}

/* Compilers probe a large frame page by page, in a loop that ends when rsp has come down to r11. */
static void compare(struct pfr_x86_path *path, const struct pfr_x86_instruction *instruction)
{
	const unsigned int a = instruction->reg, b = rm_register(instruction);

	if ((a == PFR_RSP && b == PFR_R11) || (a == PFR_R11 && b == PFR_RSP)) {
		path->sp = path->r11;
		path->has_probed = true;
	}
}

/* add, or, adc, sbb, and, sub and xor, on whole registers. Bit 1 says which one is written. */
static bool is_arithmetic_with_register(unsigned int opcode)
{
	return opcode < 0x38 && (opcode & 5) == 1;
}

static void compute_with_register(struct pfr_x86_path *path,
				  const struct pfr_x86_instruction *instruction)
{
	const unsigned int reg = instruction->reg, rm = rm_register(instruction);

	if (instruction->opcode == XOR_TO_RM && reg == PFR_RBP && rm == PFR_RBP &&
	    fp_is_unsaved(path))
		path->is_outermost = true;
	assign(path, instruction->opcode & 2 ? reg : rm, unknown);
}

static void compute(struct pfr_x86_path *path, const struct pfr_x86_instruction *instruction)
{
	const unsigned int opcode = instruction->opcode, reg = instruction->reg;

	switch (opcode) {
	case PUSH_WORD:
	case PUSH_BYTE:
	case PUSH_FLAGS:
		push(path, PFR_NO_REGISTER);
		break;
	case GROUP_5:
		if ((reg & 7) == GROUP_5_PUSH)
			push(path, PFR_NO_REGISTER);
		break;
	case POP_RM:
	case POP_FLAGS:
		pop(path, rm_register(instruction));
		break;
	case LEAVE:
		path->sp = path->fp;
		pop(path, PFR_RBP);
		break;
	case MOV_TO_RM:
		move_to_rm(path, instruction);
		break;
	case MOV_TO_REG:
	case LEA:
		if (opcode == MOV_TO_REG && instruction->memory)
			load(path, reg, rm_value(path, instruction));
		else
			assign(path, reg, rm_value(path, instruction));
		break;
	case ARITHMETIC_WORD:
	case ARITHMETIC_BYTE:
		compute_with_immediate(path, instruction);
		break;
	case CMP_TO_RM:
	case CMP_TO_REG:
		compare(path, instruction);
		break;
	case XCHG:
		assign(path, rm_register(instruction), unknown);
		assign(path, reg, unknown);
		break;
	default:
		if ((opcode & ~7U) == PUSH)
			push(path, reg);
		else if ((opcode & ~7U) == POP)
			pop(path, reg);
		else if (is_arithmetic_with_register(opcode))
			compute_with_register(path, instruction);
	}
}

bool pfr_x86_follow(struct pfr_x86_path *path, const struct pfr_x86_instruction *instruction)
{
	const bool has_probed = path->has_probed;

	path->pc += instruction->length;
	path->has_probed = false;
	switch (instruction->flow) {
	case PFR_X86_NEXT:
		compute(path, instruction);
		return false;
	case PFR_X86_JUMP:
		path->pc += (uint64_t)instruction->immediate;
		return false;
	case PFR_X86_BRANCH:
		return !has_probed;
	default:
		path->r11 = unknown;
		return false;
	}
}
