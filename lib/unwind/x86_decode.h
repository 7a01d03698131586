/* SPDX-License-Identifier: MIT */
/* As much of an x86-64 instruction as following the stack pointer takes. */
#ifndef PFR_UNWIND_X86_DECODE_H
#define PFR_UNWIND_X86_DECODE_H

#include "base/cursor.h"
#include "image/image.h"

#define PFR_X86_LONGEST 15

/* The processor's own register numbers, which are not DWARF's. */
enum {
	PFR_RSP = 4,
	PFR_RBP = 5,
	PFR_R11 = 11,
	PFR_RIP = 16,
	PFR_NO_REGISTER = 17,
};

/* Where control goes after an instruction. */
enum pfr_x86_flow {
	PFR_X86_NEXT,
	PFR_X86_CALL,	       /* by `immediate` from the next instruction */
	PFR_X86_JUMP,	       /* the same */
	PFR_X86_BRANCH,	       /* the same, or else to the next */
	PFR_X86_INDIRECT_CALL, /* to where a register or memory says */
	PFR_X86_INDIRECT_JUMP,
	PFR_X86_RETURN,
	PFR_X86_HALT,
	PFR_X86_TRAP,
};

struct pfr_x86_instruction {
	unsigned int length;
	unsigned int opcode; /* its last byte, plus 0x100 times the number of its opcode map */
	unsigned int reg;    /* the register in the opcode or in ModRM, or an opcode's extension */
	unsigned int rm;     /* the other register, or the base of a memory operand with no index */
	bool memory;
	bool wide; /* 64-bit operands */
	enum pfr_x86_flow flow;
	int64_t displacement, immediate;
};

/* Returns false if `code` does not start with an instruction. */
bool pfr_x86_decode(struct pfr_x86_instruction *instruction, struct pfr_cursor code);

/* Reads an image's instructions through a small buffer. Start with only `image` set. */
struct pfr_x86_reader {
	const struct pfr_image *image;
	uint64_t address;
	size_t size;
	uint8_t bytes[256];
};

/* Returns false if there is no instruction at `address`. */
bool pfr_x86_read(struct pfr_x86_reader *reader, uint64_t address,
		  struct pfr_x86_instruction *instruction);

#endif
