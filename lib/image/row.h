/* SPDX-License-Identifier: MIT */
/* How to get from one instruction to its caller: a row of DWARF's call frame table. */
#ifndef PFR_IMAGE_ROW_H
#define PFR_IMAGE_ROW_H

#include "image/cursor.h"
#include "image/image.h"

/* DWARF's register numbers. Higher ones are vector registers, which no rule depends on. */
enum {
	PFR_X86_FP = 6,
	PFR_X86_SP = 7,
	PFR_X86_PC = 16,
	PFR_ARM64_FP = 29,
	PFR_ARM64_LR = 30,
	PFR_ARM64_SP = 31,
	PFR_ARM64_PC = 32,
	PFR_REGISTERS = 33,
};

/* Where the caller's value of a register is. */
enum pfr_place_kind {
	PFR_PLACE_SAME,
	PFR_PLACE_UNDEFINED,
	PFR_PLACE_AT_OFFSET,	 /* in memory, at the CFA plus `value` */
	PFR_PLACE_IS_OFFSET,	 /* that sum itself */
	PFR_PLACE_IN_REGISTER,	 /* in register `base`, plus `value` */
	PFR_PLACE_AT_EXPRESSION, /* in memory; `value` is the expression's offset in `expressions`
				  */
	PFR_PLACE_IS_EXPRESSION,
};

struct pfr_place {
	int32_t value;
	uint8_t kind;
	uint8_t base;
};

struct pfr_row {
	struct pfr_place cfa; /* the caller's stack pointer */
	struct pfr_place registers[PFR_REGISTERS];
	uint8_t return_register;
	bool signal;	   /* the caller was interrupted, and made no call */
	uint64_t function; /* where the row's function starts, or 0 if that is unknown */
	const struct pfr_section *expressions;
};

/* The calls for rows return 1, or 0 if they have none for `address`, or a shortage. */

/* cfi.c: from .eh_frame or .debug_frame. */
int pfr_cfi_row(struct pfr_image *image, uint64_t address, struct pfr_row *row);
int pfr_image_load_cfi(struct pfr_image *image);
void pfr_cfi_free(struct pfr_cfi *cfi);

/*
 * x86_walk.c and arm64.c: for code that has no table, from its instructions. `function` is its
 * symbol or NULL. `address` is an instruction, or if `in_call` the last byte of a call.
 */
int pfr_x86_row(const struct pfr_image *image, const struct pfr_range *function, uint64_t address,
		bool in_call, struct pfr_row *row);
int pfr_arm64_row(const struct pfr_image *image, const struct pfr_range *function, uint64_t address,
		  bool in_call, struct pfr_row *row);

/* How far above the stack pointer a function's frame pointer is. */
struct pfr_frame_size {
	uint32_t least;
	bool exact; /* no alloca or realignment adds to it */
};

/* At instruction `address` of the function that starts at `function`. */
int pfr_x86_frame_size(const struct pfr_image *image, uint64_t function, uint64_t address,
		       struct pfr_frame_size *size);
int pfr_arm64_frame_size(const struct pfr_image *image, uint64_t function, uint64_t address,
			 struct pfr_frame_size *size);

/* Whether the 8 bytes before a return `address` end in a call. `*target` is 0 if it is indirect. */
bool pfr_x86_ends_in_call(const uint8_t code[8], uint64_t address, uint64_t *target);
bool pfr_arm64_ends_in_call(const uint8_t code[8], uint64_t address, uint64_t *target);

/* Returns the size of what is `at` bytes into a PLT. If that is a stub, sets its GOT `slot`. */
size_t pfr_x86_stub(const struct pfr_section *code, size_t at, uint64_t *slot);
size_t pfr_arm64_stub(const struct pfr_section *code, size_t at, uint64_t *slot);

#endif
