// SPDX-License-Identifier: MIT
/* Source lines and inlined calls, through libdw. */
#include "image/elf.h"

#ifdef PFR_HAVE_ELFUTILS
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <setjmp.h>
#include <string.h>

#define NESTING_LIMIT 128
#define RANGE_LIMIT (1U << 24)

struct debug_file {
	Elf *elf;
	Dwarf *dwarf;
};

struct pfr_lines {
	struct debug_file own;
	struct debug_file shared; /* what dwz moved out of it */
	pfr_ranges units;	  /* each with the offset of its entry */
};

/* libdw exits when memory runs out, unless its handler leaves some other way. */
static _Thread_local jmp_buf *escape;

static __attribute__((noreturn)) void out_of_memory(void)
{
	longjmp(*escape, 1);
}

/* Whether the file has debug information, of a size that libdw may be left to inflate. */
static bool is_usable(Elf *elf)
{
	GElf_Shdr header;
	GElf_Chdr compressed;
	const char *name;
	uint64_t inflated = 0;
	bool found = false;

	for (Elf_Scn *section = NULL; (section = pfr_elf_next(elf, section, &header, &name));) {
		if (header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &compressed))
			inflated += PFR_MIN(compressed.ch_size, UINT32_MAX);
		found |= strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0 ||
			 strcmp(name, ".debug_str") == 0;
	}
	return found && inflated < UINT32_MAX;
}

/* libdw trusts the last string of a section to end. */
static void end_strings(Elf *elf)
{
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL; (section = pfr_elf_next(elf, section, &header, &name));) {
		const size_t length = strlen(name);
		const Elf_Data *data = length > 4 && strcmp(name + length - 4, "_str") == 0
					       ? elf_getdata(section, NULL)
					       : NULL;

		if (data && data->d_size > 0)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}

/* Reads all of the file's debug sections, so that it need not stay open. */
static int open_file(struct debug_file *file, const struct pfr_image *image)
{
	Elf *elf = pfr_elf_begin(image);
	Dwarf *dwarf = is_usable(elf) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	if (!dwarf || !pfr_image_readable(image)) {
		dwarf_end(dwarf);
		return pfr_elf_end(elf, 0);
	}
	end_strings(elf);
	elf_cntl(elf, ELF_C_FDDONE);
	dwarf_new_oom_handler(dwarf, out_of_memory);
	*file = (struct debug_file){ elf, dwarf };
	return 0;
}

static void close_file(struct debug_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	*file = (struct debug_file){ 0 };
}

/* Left to itself, libdw would open whatever path the link holds, even a FIFO. */
static int open_shared(struct pfr_lines *lines, const struct pfr_image *holder,
		       const struct pfr_search *search)
{
	struct perfring_build_id id = { 0 };
	struct pfr_image *shared = NULL;
	struct pfr_section link;
	int result = pfr_elf_section(holder, ".gnu_debugaltlink", &link);
	const size_t length = link.bytes ? strnlen((const char *)link.bytes, link.size) : 0;

	if (link.bytes && length < link.size) {
		id.size = (uint8_t)PFR_MIN(link.size - length - 1, sizeof(id.bytes));
		memcpy(id.bytes, link.bytes + length + 1, id.size);
		result = pfr_image_shared_debug_file(&shared, holder, search,
						     (const char *)link.bytes, &id);
	}
	if (shared)
		result = open_file(&lines->shared, shared);
	if (link.bytes && !lines->shared.dwarf)
		close_file(&lines->own);
	else /* With no link, a file that refers to a shared one anyway gets itself. */
		dwarf_setalt(lines->own.dwarf, link.bytes ? lines->shared.dwarf : lines->own.dwarf);
	if (lines->shared.dwarf)
		dwarf_setalt(lines->shared.dwarf, lines->shared.dwarf);
	pfr_image_free(shared);
	free(link.bytes);
	return result;
}

/* clang writes no .debug_aranges, so ask each unit for its ranges. */
static int index_units(struct pfr_lines *lines)
{
	Dwarf *dwarf = lines->own.dwarf;
	Dwarf_Addr base, start, end;
	Dwarf_Die unit;
	size_t header_size;

	for (Dwarf_Off at = 0, next;
	     dwarf && at < UINT32_MAX &&
	     dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0;
	     at = next) {
		if (!dwarf_offdie(dwarf, at + header_size, &unit))
			continue;
		for (ptrdiff_t more = 0;
		     lines->units.count < RANGE_LIMIT &&
		     (more = dwarf_ranges(&unit, more, &base, &start, &end)) > 0;) {
			const struct pfr_range range = { .start = start,
							 .size = (uint32_t)(end - start),
							 .value = (uint32_t)(at + header_size) };

			if (start != 0 && !PFR_VECTOR_PUSH(&lines->units, range))
				return -ENOMEM;
		}
	}
	return pfr_ranges_sort(&lines->units) ? 0 : -ENOMEM;
}

static int open_files(struct pfr_lines *lines, const struct pfr_image *image)
{
	struct pfr_image *debug = NULL;
	int result = open_file(&lines->own, image);

	if (result == 0 && !lines->own.dwarf)
		result = pfr_image_debug_file(&debug, image);
	if (debug)
		result = open_file(&lines->own, debug);
	if (lines->own.dwarf)
		result = open_shared(lines, debug ? debug : image, image->search);
	pfr_image_free(debug);
	return result;
}

struct scopes {
	Dwarf_Die functions[PFR_INLINE_LIMIT]; /* outermost first */
	size_t count;
};

/* Collects the functions under `parent` that hold `address`. True once it has found any. */
static bool descend(struct scopes *scopes, Dwarf_Die *parent, uint64_t address, unsigned int depth)
{
	Dwarf_Die child;

	if (depth == NESTING_LIMIT || dwarf_child(parent, &child) != 0)
		return false;
	do {
		const int tag = dwarf_tag(&child);
		const bool function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

		if ((function || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&child, address) == 1) {
			if (function && scopes->count < PFR_INLINE_LIMIT)
				scopes->functions[scopes->count++] = child;
			descend(scopes, &child, address, depth + 1);
			return true;
		}
		/* The code of a lambda or a method can be described inside what declares it. */
		if (scopes->count == 0 &&
		    (function || tag == DW_TAG_namespace || tag == DW_TAG_module ||
		     tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
		     tag == DW_TAG_lexical_block) &&
		    descend(scopes, &child, address, depth + 1))
			return true;
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

static const char *function_name(Dwarf_Die *function)
{
	static const unsigned int names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
					      DW_AT_name };
	Dwarf_Attribute attribute;
	const char *name = NULL;

	for (size_t i = 0; !name && i < PFR_COUNT(names); i++)
		name = dwarf_formstring(dwarf_attr_integrate(function, names[i], &attribute));
	return name ? name : "";
}

static uint32_t number(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
	return (uint32_t)value;
}

static int find_lines(const struct pfr_lines *lines, uint64_t address, struct pfr_line *found)
{
	const struct pfr_range *range = pfr_ranges_find(&lines->units, address, NULL);
	struct scopes scopes = { .count = 0 };
	Dwarf_Files *files;
	Dwarf_Line *row;
	Dwarf_Die unit;
	int line = 0, column = 0;

	if (!range || !dwarf_offdie(lines->own.dwarf, range->value, &unit) ||
	    !(row = dwarf_getsrc_die(&unit, address)) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return 0;
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	descend(&scopes, &unit, address, 0);

	const char *file = dwarf_linesrc(row, NULL, NULL);

	found[0] = (struct pfr_line){ "", file ? file : "", (uint32_t)line, (uint32_t)column };
	for (size_t i = 0; i < scopes.count; i++) {
		Dwarf_Die *function = &scopes.functions[scopes.count - 1 - i];

		found[i].function = function_name(function);
		if (i + 1 == scopes.count)
			break;
		/* An inlined function knows the line of its caller. */
		file = dwarf_filesrc(files, number(function, DW_AT_call_file), NULL, NULL);
		found[i + 1] =
			(struct pfr_line){ "", file ? file : "", number(function, DW_AT_call_line),
					   number(function, DW_AT_call_column) };
	}
	return (int)PFR_MAX(scopes.count, 1U);
}

static int load(struct pfr_image *image)
{
	image->lines = calloc(1, sizeof(*image->lines));

	int result = image->lines ? open_files(image->lines, image) : -ENOMEM;

	return result < 0 ? result : index_units(image->lines);
}

int pfr_image_lines(struct pfr_image *image, uint64_t address,
		    struct pfr_line lines[PFR_INLINE_LIMIT])
{
	jmp_buf here;
	int result;

	escape = &here;
	if (setjmp(here) == 0) {
		result = image->lines ? 0 : load(image);
		errno = 0;
		if (result == 0)
			result = find_lines(image->lines, address, lines);
		if (errno == ENOMEM)
			result = -ENOMEM;
	} else {
		result = -ENOMEM;
	}
	escape = NULL;
	/* libdw remembers a failure as a lack of lines, so start afresh next time. */
	if (result < 0) {
		pfr_lines_free(image->lines);
		image->lines = NULL;
	}
	return result;
}

void pfr_lines_free(struct pfr_lines *lines)
{
	if (!lines)
		return;
	close_file(&lines->own);
	close_file(&lines->shared);
	free(lines->units.items);
	free(lines);
}

#else

int pfr_image_lines(struct pfr_image *image, uint64_t address,
		    struct pfr_line lines[PFR_INLINE_LIMIT])
{
	(void)image, (void)address, (void)lines;
	return 0;
}

void pfr_lines_free(struct pfr_lines *lines)
{
	(void)lines;
}

#endif
