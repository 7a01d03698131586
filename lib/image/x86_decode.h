/* SPDX-License-Identifier: MIT */
/* As much of an x86-64 instruction as following the stack pointer takes. */
#ifndef PFR_IMAGE_X86_DECODE_H
#define PFR_IMAGE_X86_DECODE_H

#include "image/cursor.h"

#define PFR_X86_LONGEST 15

/* The processor's own register numbers, which are not DWARF's. */
enum {
	PFR_RSP = 4,
	PFR_RBP = 5,
	PFR_RIP = 16,
	PFR_NO_REGISTER = 17,
};

struct pfr_x86_instruction {
	unsigned int length;
	unsigned int opcode; /* its last byte, plus 0x100 times the number of its opcode map */
	unsigned int reg;    /* the register in the opcode or in ModRM, or an opcode's extension */
	unsigned int rm;     /* the other register, or the base of a memory operand with no index */
	bool memory;
	bool wide; /* 64-bit operands */
	int64_t displacement, immediate;
};

/* False if `code` does not start with an instruction. */
bool pfr_x86_decode(struct pfr_x86_instruction *instruction, struct pfr_cursor code);

#endif
