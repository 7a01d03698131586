// SPDX-License-Identifier: MIT
#include "image/plt.h"

#include <elf.h>

#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define X86_MOV_R11D "\x41\xbb" /* mold passes the stub's index in that register */
#define X86_BND "\xf2"
#define X86_JMP_RIP_RELATIVE "\xff\x25"
#define X86_PUSH "\x68"

#define ARM64_BTI_C 0xd503245fU
#define ARM64_BR_X17 0xd61f0220U

static bool skip(struct pfr_cursor *code, const char *bytes)
{
	if (!pfr_cursor_starts_with(code, bytes))
		return false;
	pfr_cursor_take(code, strlen(bytes));
	return true;
}

static struct pfr_plt_entry x86_entry(struct pfr_cursor code, uint64_t address)
{
	const uint8_t *const start = code.at;
	struct pfr_plt_entry entry = { .size = 16 };

	skip(&code, X86_ENDBR64);
	if (skip(&code, X86_MOV_R11D))
		pfr_cursor_take(&code, 4);
	skip(&code, X86_BND);
	if (!skip(&code, X86_JMP_RIP_RELATIVE))
		return entry;

	const uint64_t displacement = pfr_cursor_signed(&code, 4);
	const size_t length = (size_t)(code.at - start);

	if (code.failed)
		return entry;
	entry.got_slot = address + length + displacement;
	/* A stub that is bound lazily goes on with a push. One that is only a jump is short. */
	if (length < 8 && !pfr_cursor_starts_with(&code, X86_PUSH))
		entry.size = 8;
	return entry;
}

static uint32_t next_word(struct pfr_cursor *code)
{
	return (uint32_t)pfr_cursor_unsigned(code, 4);
}

static bool is_adrp_x16(uint32_t word)
{
	return (word & 0x9f00001f) == 0x90000010;
}

/* ldr x17, [x16, #N] */
static bool is_ldr_x17(uint32_t word)
{
	return (word & 0xffc003ff) == 0xf9400211;
}

/* A stub is adrp, ldr, add and br. It may start with bti, and may authenticate before br. */
static struct pfr_plt_entry arm64_entry(struct pfr_cursor code, uint64_t address)
{
	const uint32_t first = next_word(&code);
	const size_t bti_size = first == ARM64_BTI_C ? 4 : 0;
	const uint32_t adrp = bti_size ? next_word(&code) : first;
	const uint32_t ldr = next_word(&code);

	if (!is_adrp_x16(adrp) || !is_ldr_x17(ldr))
		return (struct pfr_plt_entry){ .size = 4 };
	next_word(&code);

	const bool authenticates = next_word(&code) != ARM64_BR_X17;
	const uint64_t pages = pfr_sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
	const uint64_t page = ((address + bti_size) >> 12) + pages;

	return (struct pfr_plt_entry){
		.size = bti_size + (authenticates ? 20 : 16),
		.got_slot = page * 4096 + (uint64_t)(ldr >> 10 & 0xfff) * 8,
	};
}

struct pfr_plt_entry pfr_plt_entry(uint16_t machine, struct pfr_cursor code, uint64_t address)
{
	return machine == EM_X86_64 ? x86_entry(code, address) : arm64_entry(code, address);
}
