// SPDX-License-Identifier: MIT
#include "unwind/arch.h"

#define UNUSED (PFR_X86_PC + 1)

/* clang-format off */
static const struct pfr_arch x86_64 = {
	.machine = EM_X86_64,
	.sp = PFR_X86_SP,
	.fp = PFR_X86_FP,
	.pc = PFR_X86_PC,
	.link = PFR_X86_PC,
	.sampled = {
		0, 3, 2, 1, 4, 5, PFR_X86_FP, PFR_X86_SP, PFR_X86_PC,	/* ax, bx, cx, dx, si, di */
		UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, /* flags and segments */
		8, 9, 10, 11, 12, 13, 14, 15,				/* r8 to r15 */
		UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED, UNUSED,
	},
	.arguments = { 5, 4, 1, 10, 8, 9 }, /* di, si, dx, r10, r8, r9 */
	.instructions = &pfr_x86_instructions,
};

static const struct pfr_arch arm64 = {
	.machine = EM_AARCH64,
	.sp = PFR_ARM64_SP,
	.fp = PFR_ARM64_FP,
	.pc = PFR_ARM64_PC,
	.link = PFR_ARM64_LR,
	.sampled = {
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
		17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
	},
	.arguments = { 0, 1, 2, 3, 4, 5 },
	.instructions = &pfr_arm64_instructions,
};
/* clang-format on */

const struct pfr_arch *pfr_arch(uint16_t machine)
{
	if (machine == EM_X86_64)
		return &x86_64;
	return machine == EM_AARCH64 ? &arm64 : NULL;
}
