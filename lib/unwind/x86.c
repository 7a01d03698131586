// SPDX-License-Identifier: MIT
/* What x86-64 instructions tell the unwinder. */
#include "unwind/arch.h"
#include "unwind/x86_decode.h"
#include "unwind/x86_frame.h"
#include "unwind/x86_rows.h"

/* A larger function is not read through. */
#define FUNCTION_SIZE_LIMIT (1U << 20)

static bool ends_in_call(const uint8_t code[8], uint64_t address, uint64_t *target)
{
	/* A direct call, of five bytes, is the likeliest. */
	static const unsigned int lengths[] = { 5, 2, 3, 4, 6, 7 };
	struct pfr_x86_instruction call;

	*target = 0;
	for (size_t i = 0; i < PFR_COUNT(lengths); i++) {
		const unsigned int length = lengths[i];

		if (!pfr_x86_decode(&call, pfr_cursor_over(code + 8 - length, length)) ||
		    call.length != length)
			continue;
		if (call.flow == PFR_X86_CALL)
			*target = address + (uint64_t)call.immediate;
		if (call.flow == PFR_X86_CALL || call.flow == PFR_X86_INDIRECT_CALL)
			return true;
	}
	return false;
}

static bool may_jump_out(const struct pfr_image *image, struct pfr_function function)
{
	struct pfr_x86_reader reader = { .image = image };
	struct pfr_x86_instruction instruction;

	if (function.end - function.start > FUNCTION_SIZE_LIMIT)
		return true;
	for (uint64_t pc = function.start; pc < function.end; pc += instruction.length) {
		if (!pfr_x86_read(&reader, pc, &instruction) ||
		    instruction.flow == PFR_X86_INDIRECT_JUMP)
			return true;
		if (instruction.flow != PFR_X86_JUMP && instruction.flow != PFR_X86_BRANCH)
			continue;

		const uint64_t target = pc + instruction.length + (uint64_t)instruction.immediate;

		if (target < function.start || target >= function.end)
			return true;
	}
	return false;
}

const struct pfr_instruction_set pfr_x86_instructions = {
	.row = pfr_x86_row,
	.frame_size = pfr_x86_frame_size,
	.ends_in_call = ends_in_call,
	.may_jump_out = may_jump_out,
};
