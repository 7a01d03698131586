// SPDX-License-Identifier: MIT
/* What arm64 instructions tell the unwinder. The encodings are those of the Arm manual. */
#include <endian.h>

#include "unwind/arch.h"

/* In instructions. */
#define PROLOGUE_LIMIT 64U
/* In bytes. A larger function is not read through. */
#define FUNCTION_SIZE_LIMIT (1U << 20)

#define BTI_C 0xd503245fU
#define BR_X17 0xd61f0220U
#define MOV_X8_SIGRETURN 0xd2801168U
#define SVC 0xd4000001U
#define PUSH_X16_X30 0xa9bf7bf0U
#define RET 0xd65f03c0U

static unsigned int destination(uint32_t word)
{
	return word & 31;
}

static unsigned int first_source(uint32_t word)
{
	return word >> 5 & 31;
}

static uint32_t immediate12(uint32_t word)
{
	const bool is_shifted = word >> 22 & 1;

	return (word >> 10 & 0xfff) << (is_shifted ? 12 : 0);
}

static bool is_adrp_x16(uint32_t word)
{
	return (word & 0x9f00001f) == 0x90000010;
}

/* bl */
static bool is_direct_call(uint32_t word)
{
	return word >> 26 == 0x25;
}

/* Also blr, and its forms that authenticate the target. */
static bool is_call(uint32_t word)
{
	return is_direct_call(word) || (word & 0xfefff000) == 0xd63f0000;
}

/* br, and its forms that authenticate the target. */
static bool is_indirect_jump(uint32_t word)
{
	return (word & 0xfefff000) == 0xd61f0000;
}

/* Gives how many bytes b, b.cond, cbz, cbnz, tbz or tbnz jumps. */
static bool is_direct_jump(uint32_t word, uint64_t *distance)
{
	if (word >> 26 == 0x05)
		*distance = pfr_sign_extend(word, 26) * 4;
	else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000)
		*distance = pfr_sign_extend(word >> 5, 19) * 4;
	else if ((word & 0x7e000000) == 0x36000000)
		*distance = pfr_sign_extend(word >> 5, 14) * 4;
	else
		return false;
	return true;
}

static bool is_load_or_store(uint32_t word)
{
	return (word & 0x0a000000) == 0x08000000;
}

/* For this and for loads and stores, register 31 as the first source is sp. */
static bool is_sum_with_immediate(uint32_t word)
{
	return (word & 0x1f800000) == 0x11000000;
}

/* add x29, sp, #N */
static bool sets_fp(uint32_t word)
{
	return (word & 0xffc003ff) == 0x910003fd;
}

/* sub sp, sp, #N */
static bool lowers_sp_by_constant(uint32_t word)
{
	return (word & 0xff8003ff) == 0xd10003ff;
}

/* A store of one register or a pair that first lowers sp. */
static bool pushes(uint32_t word)
{
	const bool is_pair = (word & 0x3be00000) == 0x29a00000;
	const bool is_single = (word & 0x3b300c00) == 0x38100c00;

	return first_source(word) == PFR_ARM64_SP && (is_pair || is_single);
}

/* Whether it sets sp in some other way than an epilogue does, which is from sp or x29. */
static bool sets_sp_freely(uint32_t word)
{
	const bool sets_flags = word >> 29 & 1;
	const bool is_sum_with_register = (word & 0x1fe00000) == 0x0b200000;
	const bool is_masking = (word & 0x7f800000) == 0x12000000;
	const bool adds_vector_lengths = (word & 0xffa0f000) == 0x04205000;

	if (destination(word) != PFR_ARM64_SP)
		return false;
	/* In the forms that set the flags, such as cmp, destination 31 is no register. */
	if (is_sum_with_immediate(word) && !sets_flags)
		return first_source(word) != PFR_ARM64_SP && first_source(word) != PFR_ARM64_FP;
	if (is_sum_with_register && !sets_flags)
		return word >> 30 & 1; /* it subtracts */
	return is_masking || adds_vector_lengths;
}

static void read_words(const struct pfr_image *image, uint64_t address, uint32_t *words,
		       size_t count)
{
	pfr_image_read(image, address, words, count * 4);
	for (size_t i = 0; i < count; i++)
		words[i] = le32toh(words[i]);
}

/* Goes through a function's instructions. */
struct reader {
	const struct pfr_image *image;
	struct pfr_function function;
	size_t count; /* how many it has given */
	uint64_t pc;  /* of the last */
	uint32_t words[64];
};

static bool next_word(struct reader *reader, uint32_t *word)
{
	const size_t at = reader->count % PFR_COUNT(reader->words);

	reader->pc = reader->function.start + 4 * reader->count;
	if (4 * reader->count >= reader->function.end - reader->function.start)
		return false;
	if (at == 0)
		read_words(reader->image, reader->pc, reader->words, PFR_COUNT(reader->words));
	*word = reader->words[at];
	reader->count++;
	return true;
}

/* Whether the function has yet to touch the stack or call anything, when it reaches `pc`. */
static bool is_frameless(const struct pfr_image *image, uint64_t function, uint64_t pc)
{
	struct reader reader = { .image = image, .function = { function, pc } };
	uint32_t word;

	if (pc - function > 4 * PROLOGUE_LIMIT)
		return false;
	while (next_word(&reader, &word)) {
		const bool uses_sp = first_source(word) == PFR_ARM64_SP &&
				     (is_load_or_store(word) || is_sum_with_immediate(word));

		if (uses_sp || is_call(word))
			return false;
	}
	return true;
}

/*
 * Whether `pc` is in a PLT, and gives how many bytes that has pushed. A stub is adrp x16, two more
 * instructions and br x17. The PLT's head has a push before those, and either may start with bti.
 */
static bool is_in_plt(const struct pfr_image *image, uint64_t pc, int32_t *pushed)
{
	enum {
		HERE = 4,
		STUB_LENGTH = 4
	};
	uint32_t words[HERE + 2 + STUB_LENGTH];
	size_t jump = HERE;

	read_words(image, pc - 4 * HERE, words, PFR_COUNT(words));
	while (jump < PFR_COUNT(words) && words[jump] != BR_X17)
		jump++;
	if (jump == PFR_COUNT(words))
		return false;

	const size_t stub = jump + 1 - STUB_LENGTH;

	if (!is_adrp_x16(words[stub]))
		return false;
	if (stub > HERE) {
		*pushed = 0;
		return words[HERE] == PUSH_X16_X30 || words[HERE] == BTI_C;
	}
	*pushed = words[stub - 1] == PUSH_X16_X30 ? 16 : 0;
	return true;
}

/* Whether `pc` is in the code that a signal handler returns to, or in its system call. */
static bool is_in_trampoline(const struct pfr_image *image, uint64_t pc)
{
	uint32_t words[4];

	read_words(image, pc - 8, words, PFR_COUNT(words));
	for (size_t i = 0; i + 1 < PFR_COUNT(words); i++)
		if (words[i] == MOV_X8_SIGRETURN && words[i + 1] == SVC)
			return true;
	return false;
}

static void make_signal_row(struct pfr_row *row)
{
	/* A siginfo, the start of a ucontext and the fault address come before the registers. */
	const int32_t first = 128 + 176 + 8;

	row->signal = true;
	row->return_register = PFR_ARM64_PC;
	for (int32_t i = 0; i < PFR_REGISTERS; i++)
		row->registers[i] = (struct pfr_place){ first + 8 * i, PFR_PLACE_AT_OFFSET, 0 };
}

static int find_row(const struct pfr_image *image, const struct pfr_range *symbol, uint64_t address,
		    bool in_call, struct pfr_row *row)
{
	const uint64_t pc = in_call ? address + 1 : address;
	uint32_t word;

	*row = (struct pfr_row){ .cfa = { 0, PFR_PLACE_IN_REGISTER, PFR_ARM64_SP },
				 .return_register = PFR_ARM64_LR };
	if (is_in_trampoline(image, pc)) {
		make_signal_row(row);
		return 1;
	}
	if (symbol && symbol->start == pfr_image_entry(image)) {
		row->registers[PFR_ARM64_LR].kind = PFR_PLACE_UNDEFINED;
		return 1;
	}
	if (in_call)
		return 0;
	/* In each of these places, the return address is in the link register. */
	read_words(image, pc, &word, 1);
	return word == RET || is_in_plt(image, pc, &row->cfa.value) ||
	       (symbol && is_frameless(image, symbol->start, pc));
}

/* The size is certain if sp goes down only in the prologue, which the first jump or call ends. */
static int frame_size(const struct pfr_image *image, struct pfr_function function, uint64_t address,
		      uint32_t *size)
{
	struct reader reader = { .image = image, .function = function };
	bool has_fp = false, in_prologue = true;
	uint64_t distance;
	uint32_t word;

	*size = 0;
	if (function.end - function.start > FUNCTION_SIZE_LIMIT)
		return 0;
	while (next_word(&reader, &word)) {
		const bool is_done = reader.pc + 4 <= address;

		if (sets_fp(word)) {
			if (has_fp || !is_done)
				return 0;
			has_fp = true;
			*size = immediate12(word);
		} else if (!has_fp) {
			continue;
		} else if (lowers_sp_by_constant(word)) {
			if (!in_prologue || !is_done)
				return 0;
			*size += immediate12(word);
		} else if (pushes(word) || sets_sp_freely(word)) {
			return 0;
		} else if (is_call(word) || is_direct_jump(word, &distance)) {
			in_prologue = false;
		}
	}
	return has_fp;
}

static bool ends_in_call(const uint8_t code[8], uint64_t address, uint64_t *target)
{
	struct pfr_cursor last = pfr_cursor_over(code + 4, 4);
	const uint32_t word = (uint32_t)pfr_cursor_unsigned(&last, 4);

	*target = is_direct_call(word) ? address - 4 + pfr_sign_extend(word, 26) * 4 : 0;
	return address % 4 == 0 && is_call(word);
}

static bool may_jump_out(const struct pfr_image *image, struct pfr_function function)
{
	struct reader reader = { .image = image, .function = function };
	uint64_t distance;
	uint32_t word;

	if (function.end - function.start > FUNCTION_SIZE_LIMIT)
		return true;
	while (next_word(&reader, &word)) {
		if (is_indirect_jump(word))
			return true;
		if (is_direct_jump(word, &distance) &&
		    (reader.pc + distance < function.start || reader.pc + distance >= function.end))
			return true;
	}
	return false;
}

const struct pfr_instruction_set pfr_arm64_instructions = {
	.row = find_row,
	.frame_size = frame_size,
	.ends_in_call = ends_in_call,
	.may_jump_out = may_jump_out,
};
