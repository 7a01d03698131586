// SPDX-License-Identifier: MIT
/* Unwind rows of real libraries, against libdw's. */
#include <dlfcn.h>
#include <stdio.h>

#include "image/row.h"
#include "stack/rig.h"

#ifdef PFR_HAVE_ELFUTILS
#include <dwarf.h>
#include <elfutils/libdw.h>

static const char *libc_path(void)
{
	Dl_info info;

	ck_assert(dladdr(stdout, &info));
	return info.dli_fname;
}

static struct pfr_image *open_image(const char *path)
{
	struct pfr_image *image;

	test_need_host();
	ASSERT_OK(pfr_image_new(&image, ASSERT_OK(pfr_file_open(0, "%s", path)), path, NULL));
	return image;
}

static bool same_place(Dwarf_Frame *frame, int number, struct pfr_place place)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
		return false;
	/* libdw gives the ABI's defaults where we keep a register as it is. */
	if (count == 0)
		return place.kind == PFR_PLACE_SAME ||
		       (place.kind == PFR_PLACE_UNDEFINED && operations);
	if (operations != room)
		return place.kind == PFR_PLACE_AT_EXPRESSION ||
		       place.kind == PFR_PLACE_IS_EXPRESSION;
	if (room[0].atom == DW_OP_regx)
		return place.kind == PFR_PLACE_IN_REGISTER && place.base == room[0].number;
	if (room[count - 1].atom == DW_OP_stack_value)
		return place.kind == PFR_PLACE_IS_OFFSET || place.kind == PFR_PLACE_SAME;
	return place.kind == PFR_PLACE_AT_OFFSET &&
	       place.value == (count > 1 ? (int64_t)room[1].number : 0);
}

static bool same_row(Dwarf_Frame *frame, const struct pfr_row *row)
{
	Dwarf_Op *cfa;
	size_t count;
	bool signal;

	if (dwarf_frame_info(frame, NULL, NULL, &signal) != row->return_register ||
	    signal != row->signal || dwarf_frame_cfa(frame, &cfa, &count) != 0)
		return false;
	for (int number = 0; number <= row->return_register; number++)
		if (!same_place(frame, number, row->registers[number]))
			return false;
	if (count != 1 || cfa->atom != DW_OP_bregx)
		return row->cfa.kind == PFR_PLACE_IS_EXPRESSION;
	return row->cfa.kind == PFR_PLACE_IN_REGISTER && row->cfa.base == cfa->number &&
	       row->cfa.value == (int64_t)cfa->number2;
}

TEST_EACH(every_row_is_libdws, 2)
{
	const char *path =
		_i ? rig_build("arm64", "aarch64-linux-gnu-gcc -O2 -static") : libc_path();
	struct pfr_image *image = open_image(path);
	Elf *elf = elf_begin(pfr_image_fd(image), ELF_C_READ, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct pfr_elf *file;
	size_t rows = 0;

	ck_assert_int_eq(pfr_elf_new(&file, pfr_file_open(0, "%s", path)), 0);
	PFR_FOR_EACH(segment, &pfr_elf_headers(file)->segments) {
		const uint64_t end = segment->extent.address + segment->extent.size;

		for (uint64_t at = segment->extent.address, next; segment->executable && at < end;
		     at = next) {
			Dwarf_Frame *frame;
			struct pfr_row row;
			const bool theirs = dwarf_cfi_addrframe(cfi, at, &frame) == 0;

			next = at + 1;
			if (pfr_cfi_row(image, at, &row) != theirs)
				ck_abort_msg("only one has a row at %jx", (uintmax_t)at);
			if (!theirs)
				continue;
			dwarf_frame_info(frame, NULL, &next, NULL);
			if (!same_row(frame, &row) || pfr_cfi_row(image, next - 1, &row) != 1 ||
			    !same_row(frame, &row))
				ck_abort_msg("the rows at %jx differ", (uintmax_t)at);
			rows++;
			free(frame);
		}
	}
	ck_assert_uint_gt(rows, 3000);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	pfr_elf_free(file);
	pfr_image_free(image);
}
END_TEST
#endif
