/* SPDX-License-Identifier: MIT */
/* The `frame_size` of pfr_x86_instructions. */
#ifndef PFR_UNWIND_X86_FRAME_H
#define PFR_UNWIND_X86_FRAME_H

#include "unwind/arch.h"

int pfr_x86_frame_size(const struct pfr_image *image, struct pfr_function function,
		       uint64_t address, uint32_t *size);

#endif
