/* SPDX-License-Identifier: MIT */
/* The `row` of pfr_x86_instructions. */
#ifndef PFR_UNWIND_X86_ROWS_H
#define PFR_UNWIND_X86_ROWS_H

#include "image/row.h"

int pfr_x86_row(const struct pfr_image *image, const struct pfr_range *symbol, uint64_t address,
		bool in_call, struct pfr_row *row);

#endif
