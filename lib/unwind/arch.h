/* SPDX-License-Identifier: MIT */
/* What differs between x86-64 and arm64. Either can be unwound on any machine. */
#ifndef PFR_UNWIND_ARCH_H
#define PFR_UNWIND_ARCH_H

#include "image/row.h"

/* The addresses of a function in its image. */
struct pfr_function {
	uint64_t start, end;
};

/* What an architecture's instructions tell. Addresses are the image's. */
struct pfr_instruction_set {
	/*
	 * Works out a row for code that has no table. Returns 1, or 0 if it cannot. `symbol` may be
	 * NULL. `address` is an instruction, or if `in_call` the last byte of a call.
	 */
	int (*row)(const struct pfr_image *image, const struct pfr_range *symbol, uint64_t address,
		   bool in_call, struct pfr_row *row);

	/*
	 * Gives how far the frame pointer is above the stack pointer at `address`, and returns 1.
	 * Returns 0 unless that is the same on every way there, which it is not after alloca.
	 */
	int (*frame_size)(const struct pfr_image *image, struct pfr_function function,
			  uint64_t address, uint32_t *size);

	/* Whether the 8 bytes before `address` end in a call. `*target` is 0 if that is indirect.
	 */
	bool (*ends_in_call)(const uint8_t code[8], uint64_t address, uint64_t *target);

	/* Whether the function has a jump that may lead out of it, as a tail call does. */
	bool (*may_jump_out)(const struct pfr_image *image, struct pfr_function function);
};

extern const struct pfr_instruction_set pfr_x86_instructions, pfr_arm64_instructions;

/* Register numbers are DWARF's. */
struct pfr_arch {
	uint16_t machine;
	uint8_t sp, fp, pc;
	uint8_t link; /* the register that holds a return address, or `pc` if none does */
	uint8_t sampled[PFR_REGISTERS]; /* by the kernel's numbers; above `pc` if it is of no use */
	uint8_t arguments[6];		/* of a system call */
	const struct pfr_instruction_set *instructions;
};

/* Returns NULL for a machine that cannot be unwound. */
const struct pfr_arch *pfr_arch(uint16_t machine);

#endif
