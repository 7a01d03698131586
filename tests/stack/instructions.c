// SPDX-License-Identifier: MIT
/* What is read from x86-64 instructions, against objdump and against the compiler's tables. */
#include <dlfcn.h>
#include <stdio.h>

#include "stack/rig.h"
#include "unwind/x86_decode.h"
#include "unwind/x86_rows.h"

#if defined(__x86_64__) && defined(PFR_HAVE_ELFUTILS)
/* Calls `visit` with each instruction of libc, as objdump sees it. */
static void disassemble(struct pfr_image *image, const char *path, void *context,
			void (*visit)(struct pfr_image *, uint64_t, size_t, const char *, void *))
{
	char *listing, *rest;

	test_need_program("objdump");
	ck_assert_int_eq(test_shell(&listing, "objdump -d -j .text --insn-width=16 '%s'", path), 0);
	for (char *line = strtok_r(listing, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		const char *bytes = strchr(line, '\t'),
			   *text = bytes ? strchr(bytes + 1, '\t') : NULL;
		size_t length = 0;

		while (text && bytes[1 + 3 * length] > ' ')
			length++;
		if (text)
			visit(image, strtoull(line, NULL, 16), length, text + 1, context);
	}
	free(listing);
}

struct score {
	size_t seen, right, wrong;
};

static void score_row(struct score *score, struct pfr_image *image, uint64_t address, bool in_call)
{
	const struct pfr_range *function;
	struct pfr_row table, code;

	if (pfr_cfi_row(image, address, &table) != 1 || table.cfa.kind != PFR_PLACE_IN_REGISTER ||
	    table.cfa.base != PFR_X86_SP || table.registers[PFR_X86_PC].kind != PFR_PLACE_AT_OFFSET)
		return;
	pfr_image_symbol(image, address, &function);
	score->seen++;
	if (pfr_x86_row(image, function, address, in_call, &code) != 1 ||
	    code.cfa.base != PFR_X86_SP)
		return;
	if (code.cfa.value == table.cfa.value)
		score->right++;
	else
		score->wrong++;
}

static void check_instruction(struct pfr_image *image, uint64_t address, size_t length,
			      const char *text, void *score)
{
	struct pfr_x86_instruction instruction;
	uint8_t code[PFR_X86_LONGEST];

	pfr_image_read(image, address, code, sizeof(code));
	/* objdump joins fwait to the instruction after it. */
	if (code[0] != 0x9b &&
	    (!pfr_x86_decode(&instruction, pfr_cursor_over(code, sizeof(code))) ||
	     instruction.length != length))
		ck_abort_msg("wrong length at %jx: %s", (uintmax_t)address, text);
	if (strncmp(text, "call", 4) == 0)
		score_row(score, image, address + length - 1, true);
	else if (address % 16 == 3 && !strstr(text, "nop") && !strstr(text, "%ax,%ax"))
		score_row(score, image, address, false);
}

/* The compiler's tables are the answer for the rows that are worked out without them. */
TEST(instructions_give_the_stack_heights_that_tables_do)
{
	struct score score = { 0 };
	struct pfr_image *image;
	Dl_info libc;

	test_need_host();
	ck_assert(dladdr(stdout, &libc));

	const char *path = libc.dli_fname;

	ASSERT_OK(pfr_image_new(&image, ASSERT_OK(pfr_file_open(0, "%s", path)), path, NULL));
	disassemble(image, path, &score, check_instruction);
	printf("# of %zu, %zu are right and %zu wrong\n", score.seen, score.right, score.wrong);
	ck_assert_uint_gt(score.right, score.seen * 9 / 10);
	ck_assert_uint_lt(score.wrong, score.seen / 500);
	pfr_image_free(image);
}
END_TEST
#endif
