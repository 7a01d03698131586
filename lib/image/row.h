/* SPDX-License-Identifier: MIT */
/* How to get from one instruction to its caller: a row of DWARF's call frame table. */
#ifndef PFR_IMAGE_ROW_H
#define PFR_IMAGE_ROW_H

#include "base/cursor.h"
#include "image/image.h"

/* DWARF's register numbers. Higher ones are vector registers, which no row has a place for. */
enum {
	PFR_X86_FP = 6,
	PFR_X86_SP = 7,
	PFR_X86_PC = 16,
	PFR_ARM64_FP = 29,
	PFR_ARM64_LR = 30,
	PFR_ARM64_SP = 31,
	PFR_ARM64_PC = 32,
	PFR_REGISTERS = 33,
	PFR_ARM64_VG = 46, /* the length of SVE vectors in words, which expressions may read */
};

/* Where the caller's value of a register is. */
enum pfr_place_kind {
	PFR_PLACE_SAME,
	PFR_PLACE_UNDEFINED,
	PFR_PLACE_AT_OFFSET,	 /* in memory, at the CFA plus `value` */
	PFR_PLACE_IS_OFFSET,	 /* that sum itself */
	PFR_PLACE_IN_REGISTER,	 /* in register `base`, plus `value` */
	PFR_PLACE_AT_EXPRESSION, /* in memory, at the result of the expression at offset `value` */
	PFR_PLACE_IS_EXPRESSION, /* that result itself */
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
	bool signal; /* the caller was interrupted, and made no call */
	bool is_from_eh_frame;
	uint64_t function, function_end; /* where the row's function is, or 0 if that is unknown */
	const struct pfr_section *expressions;
};

/* From .eh_frame or .debug_frame. Returns 1, or 0 if they have no row for `address`. */
int pfr_cfi_row(struct pfr_image *image, uint64_t address, struct pfr_row *row);

#endif
