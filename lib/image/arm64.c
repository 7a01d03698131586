// SPDX-License-Identifier: MIT
/* What arm64 instructions say where there is no unwind table. Encodings are the Arm manual's. */
#include <endian.h>

#include "image/row.h"

#define PROLOGUE_LIMIT 64

#define BTI_C 0xd503245fU
#define BR_X17 0xd61f0220U
#define MOV_X8_SIGRETURN 0xd2801168U
#define SVC 0xd4000001U
#define PUSH_X16_X30 0xa9bf7bf0U
#define RET 0xd65f03c0U

static bool is_adrp_x16(uint32_t word)
{
	return (word & 0x9f00001f) == 0x90000010;
}

static bool is_direct_call(uint32_t word)
{
	return word >> 26 == 0x25;
}

/* blr, and its forms that authenticate the target. */
static bool is_indirect_call(uint32_t word)
{
	return (word & 0xfefff000) == 0xd63f0000;
}

/* add x29, sp, #N */
static bool sets_fp(uint32_t word)
{
	return (word & 0xffc003ff) == 0x910003fd;
}

static uint32_t immediate12(uint32_t word)
{
	return (word >> 10 & 0xfff) << (word & 1U << 22 ? 12 : 0);
}

static void read_words(const struct pfr_image *image, uint64_t address, uint32_t *words,
		       size_t count)
{
	pfr_image_read(image, address, words, count * 4);
	for (size_t i = 0; i < count; i++)
		words[i] = le32toh(words[i]);
}

static uint32_t word_at(const struct pfr_section *code, size_t at)
{
	struct pfr_cursor cursor = { code->bytes, code->bytes + code->size, false };

	pfr_take(&cursor, at);
	return (uint32_t)pfr_unsigned(&cursor, 4);
}

size_t pfr_arm64_stub(const struct pfr_section *code, size_t at, uint64_t *slot)
{
	const size_t first = at + (word_at(code, at) == BTI_C ? 4 : 0);
	const uint32_t adrp = word_at(code, first), ldr = word_at(code, first + 4);

	if (!is_adrp_x16(adrp) || (ldr & 0xffc003ff) != 0xf9400211) /* ldr x17, [x16, #N] */
		return 4;

	const uint64_t pages = pfr_sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	*slot = (((code->address + first) >> 12) + pages) * 4096 +
		(uint64_t)(ldr >> 10 & 0xfff) * 8;
	return first - at + (word_at(code, first + 12) == BR_X17 ? 16 : 20);
}

bool pfr_arm64_ends_in_call(const uint8_t code[8], uint64_t address, uint64_t *target)
{
	struct pfr_cursor cursor = { code + 4, code + 8, false };
	const uint32_t word = (uint32_t)pfr_unsigned(&cursor, 4);

	*target = is_direct_call(word) ? address - 4 + pfr_sign_extend(word, 26) * 4 : 0;
	return is_direct_call(word) || is_indirect_call(word);
}

/* Whether the function has yet to touch the stack or call anything, when it reaches `pc`. */
static bool is_frameless(const struct pfr_image *image, uint64_t function, uint64_t pc)
{
	uint32_t words[PROLOGUE_LIMIT];

	read_words(image, function, words, PROLOGUE_LIMIT);
	for (size_t i = 0; i < PROLOGUE_LIMIT && function + 4 * i < pc; i++) {
		const uint32_t word = words[i];
		const bool from_sp = (word >> 5 & 31) == 31;

		/* Loads and stores, then sums with an immediate: for both, register 31 is sp. */
		if ((from_sp &&
		     ((word & 0x0a000000) == 0x08000000 || (word & 0x1f000000) == 0x11000000)) ||
		    is_direct_call(word) || is_indirect_call(word))
			return false;
	}
	return pc - function <= 4 * PROLOGUE_LIMIT;
}

/* Whether `pc` is in a PLT stub, or in the PLT's head, which pushes `*height` bytes. */
static bool is_in_plt(const struct pfr_image *image, uint64_t pc, int32_t *height)
{
	uint32_t words[10];
	size_t jump = 4;

	read_words(image, pc - 16, words, PFR_COUNT(words));
	while (jump < PFR_COUNT(words) && words[jump] != BR_X17)
		jump++;
	if (jump == PFR_COUNT(words) || !is_adrp_x16(words[jump - 3]))
		return false;
	*height = jump < 8 && words[jump - 4] == PUSH_X16_X30 ? 16 : 0;
	return jump < 8 || words[4] == PUSH_X16_X30 || words[4] == BTI_C;
}

int pfr_arm64_row(const struct pfr_image *image, const struct pfr_range *function, uint64_t address,
		  bool in_call, struct pfr_row *row)
{
	/* A siginfo, the start of a ucontext and the fault address come before the registers. */
	const int32_t saved_registers = 128 + 176 + 8;
	const uint64_t pc = address + in_call;
	uint32_t near[4];

	*row = (struct pfr_row){ .cfa = { 0, PFR_PLACE_IN_REGISTER, PFR_ARM64_SP },
				 .return_register = PFR_ARM64_LR,
				 .function = function ? function->start : 0 };
	read_words(image, pc - 8, near, 4);
	for (size_t i = 0; i < 3; i++) {
		if (near[i] != MOV_X8_SIGRETURN || near[i + 1] != SVC)
			continue;
		row->signal = true;
		row->return_register = PFR_ARM64_PC;
		for (int32_t reg = 0; reg < PFR_REGISTERS; reg++)
			row->registers[reg] = (struct pfr_place){ saved_registers + 8 * reg,
								  PFR_PLACE_AT_OFFSET, 0 };
		return 1;
	}
	if (function && function->start == image->entry) {
		row->registers[PFR_ARM64_LR].kind = PFR_PLACE_UNDEFINED;
		return 1;
	}
	/* The return address is still in the link register. */
	return !in_call && (near[2] == RET || is_in_plt(image, pc, &row->cfa.value) ||
			    (function && is_frameless(image, function->start, pc)));
}

int pfr_arm64_frame_size(const struct pfr_image *image, uint64_t function, uint64_t address,
			 struct pfr_frame_size *size)
{
	uint32_t words[PROLOGUE_LIMIT];
	bool set = false;

	*size = (struct pfr_frame_size){ 0 };
	read_words(image, function, words, PROLOGUE_LIMIT);
	for (size_t i = 0; i < PROLOGUE_LIMIT && function + 4 * i < address; i++) {
		const uint32_t word = words[i];

		if (set && (word & 0x1c000000) == 0x14000000) /* a branch ends the prologue */
			break;
		if (sets_fp(word) ||
		    (set && (word & 0xff8003ff) == 0xd10003ff)) /* sub sp, sp, #N */
			size->least += immediate12(word);
		set |= sets_fp(word);
	}
	return 0;
}
