// SPDX-License-Identifier: MIT
#include "image/lines.h"

#ifdef PFR_HAVE_ELFUTILS

#include <dwarf.h>
#include <setjmp.h>

#include "image/dwarf.h"
#include "image/ranges.h"
#include "image/scopes.h"

#define NESTING_LIMIT 128
#define RANGE_LIMIT (1U << 24)

struct pfr_lines {
	struct pfr_dwarf *dwarf; /* NULL if there is no debug information */
	pfr_ranges units;	 /* the `value` of each is the offset of its entry */
	struct pfr_scopes scopes;
};

/* libdw exits when memory runs out, unless its handler leaves some other way. */
static _Thread_local jmp_buf *escape;

static __attribute__((noreturn)) void out_of_memory(void)
{
	longjmp(*escape, 1);
}

static int add_unit(pfr_ranges *units, Dwarf *dwarf, Dwarf_Off offset)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t position = 0;
	Dwarf_Die unit;

	if (!dwarf_offdie(dwarf, offset, &unit))
		return 0;
	while (units->count < RANGE_LIMIT &&
	       (position = dwarf_ranges(&unit, position, &base, &start, &end)) > 0) {
		const struct pfr_range range = {
			.start = start,
			.size = (uint32_t)(end - start),
			.value = (uint32_t)offset,
		};

		/* The linker leaves the code that it discards at address 0. */
		if (start != 0 && !PFR_VECTOR_PUSH(units, range))
			return -ENOMEM;
	}
	return 0;
}

/* clang writes no .debug_aranges, so each unit is asked for its ranges. */
static int index_units(pfr_ranges *units, Dwarf *dwarf)
{
	Dwarf_Off offset = 0, next;
	size_t header_size;

	while (offset < UINT32_MAX &&
	       dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0) {
		const int ret = add_unit(units, dwarf, offset + header_size);

		if (ret < 0)
			return ret;
		offset = next;
	}
	return pfr_ranges_sort(units) ? 0 : -ENOMEM;
}

static PFR_NOINLINE int load(struct pfr_lines *lines, const struct pfr_search *search,
			     const struct pfr_elf *elf, const char *path)
{
	const int ret = pfr_dwarf_new(&lines->dwarf, search, elf, path, out_of_memory);

	if (!lines->dwarf)
		return ret;
	return index_units(&lines->units, pfr_dwarf_handle(lines->dwarf));
}

static PFR_NOINLINE int load_or_escape(struct pfr_lines *lines, const struct pfr_search *search,
				       const struct pfr_elf *elf, const char *path)
{
	jmp_buf here;

	escape = &here;
	if (setjmp(here) != 0) {
		escape = NULL;
		return -ENOMEM;
	}

	const int ret = load(lines, search, elf, path);

	escape = NULL;
	return ret;
}

int pfr_lines_new(struct pfr_lines **lines, const struct pfr_search *search,
		  const struct pfr_elf *elf, const char *path)
{
	struct pfr_lines *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;

	const int ret = load_or_escape(made, search, elf, path);

	if (ret < 0) {
		pfr_lines_free(made);
		return ret;
	}
	*lines = made;
	return 0;
}

void pfr_lines_free(struct pfr_lines *lines)
{
	if (!lines)
		return;
	pfr_dwarf_free(lines->dwarf);
	free(lines->units.items);
	pfr_scopes_free(&lines->scopes);
	free(lines);
}

/* The functions that hold an address, outermost first. All but the first are inlined. */
struct functions {
	Dwarf_Die entries[PFR_INLINE_LIMIT];
	size_t count;
};

static bool is_function(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
}

static bool has_code(int tag)
{
	return is_function(tag) || tag == DW_TAG_lexical_block;
}

/* The code of a lambda or a method can be described inside whatever declares it. */
static bool may_declare_functions(int tag)
{
	return has_code(tag) || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
}

/* Collects the functions under `parent` that hold `address`. True once it has found any code. */
static bool descend(struct functions *functions, Dwarf_Die *parent, uint64_t address,
		    unsigned int depth)
{
	Dwarf_Die child;

	if (depth == NESTING_LIMIT || dwarf_child(parent, &child) != 0)
		return false;
	do {
		const int tag = dwarf_tag(&child);

		if (has_code(tag) && dwarf_haspc(&child, address) == 1) {
			if (is_function(tag) && functions->count < PFR_INLINE_LIMIT)
				functions->entries[functions->count++] = child;
			descend(functions, &child, address, depth + 1);
			return true;
		}
		if (functions->count == 0 && may_declare_functions(tag) &&
		    descend(functions, &child, address, depth + 1))
			return true;
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

/* Returns 0 if the entry lacks that attribute. */
static uint32_t read_number(Dwarf_Die *entry, unsigned int kind)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(entry, kind, &attribute), &value);
	return (uint32_t)value;
}

static struct pfr_line line_of_row(Dwarf_Line *row)
{
	const char *file = dwarf_linesrc(row, NULL, NULL);
	int line = 0, column = 0;

	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	return (struct pfr_line){ "", file ? file : "", (uint32_t)line, (uint32_t)column };
}

static struct pfr_line line_of_call(Dwarf_Die *inlined, Dwarf_Files *files)
{
	const char *file = dwarf_filesrc(files, read_number(inlined, DW_AT_call_file), NULL, NULL);

	return (struct pfr_line){ "", file ? file : "", read_number(inlined, DW_AT_call_line),
				  read_number(inlined, DW_AT_call_column) };
}

static PFR_NOINLINE int find(struct pfr_lines *lines, uint64_t address, struct pfr_line *found)
{
	const struct pfr_range *range = pfr_ranges_find(&lines->units, address, NULL);
	struct functions functions;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (!range || !dwarf_offdie(pfr_dwarf_handle(lines->dwarf), range->value, &unit))
		return 0;

	Dwarf_Line *row = dwarf_getsrc_die(&unit, address);

	if (!row || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return 0;
	functions.count = 0;
	descend(&functions, &unit, address, 0);
	found[0] = line_of_row(row);
	for (size_t i = 0; i < functions.count; i++) {
		Dwarf_Die *function = &functions.entries[functions.count - 1 - i];

		found[i].function = pfr_scopes_name(&lines->scopes, &unit, function);
		if (!found[i].function)
			return -ENOMEM;
		/* An inlined function knows the line of its caller. */
		if (i + 1 < functions.count)
			found[i + 1] = line_of_call(function, files);
	}
	return (int)PFR_MAX(functions.count, 1U);
}

int pfr_lines_find(struct pfr_lines *lines, uint64_t address,
		   struct pfr_line found[PFR_INLINE_LIMIT])
{
	jmp_buf here;

	escape = &here;
	if (setjmp(here) != 0) {
		escape = NULL;
		return -ENOMEM;
	}
	/* Some of libdw's allocations fail without its handler, and only errno shows that. */
	errno = 0;

	const int count = find(lines, address, found);

	escape = NULL;
	return errno == ENOMEM ? -ENOMEM : count;
}

#else

int pfr_lines_new(struct pfr_lines **lines, const struct pfr_search *search,
		  const struct pfr_elf *elf, const char *path)
{
	(void)search, (void)elf, (void)path;
	*lines = NULL;
	return 0;
}

void pfr_lines_free(struct pfr_lines *lines)
{
	(void)lines;
}

int pfr_lines_find(struct pfr_lines *lines, uint64_t address,
		   struct pfr_line found[PFR_INLINE_LIMIT])
{
	(void)lines, (void)address, (void)found;
	return 0;
}

#endif
