// SPDX-License-Identifier: MIT
#include "image/dwarf.h"

#include <string.h>

#include "image/libelf.h"
#include "image/locate.h"

struct debug_file {
	Elf *handle;
	Dwarf *dwarf; /* NULL if the file is not open */
};

struct pfr_dwarf {
	struct debug_file own;
	struct debug_file shared; /* what dwz moved out of it */
};

/* A file that dwz made may hold only strings. */
static bool is_main_section(const char *name)
{
	return strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0 ||
	       strcmp(name, ".debug_str") == 0;
}

/* Whether the file has debug information, of a size that libdw may be left to inflate. */
static bool is_usable(Elf *handle)
{
	uint64_t inflated_size = 0;
	bool has_main_section = false;

	for (struct pfr_libelf_section section = { 0 }; pfr_libelf_next(handle, &section);) {
		GElf_Chdr compressed;

		if (section.header.sh_flags & SHF_COMPRESSED &&
		    gelf_getchdr(section.scn, &compressed))
			inflated_size += PFR_MIN(compressed.ch_size, UINT32_MAX);
		if (is_main_section(section.name))
			has_main_section = true;
	}
	return has_main_section && inflated_size < UINT32_MAX;
}

static bool holds_strings(const char *name)
{
	static const char ending[] = "_str";
	const size_t length = strlen(name);

	return length > strlen(ending) && strcmp(name + length - strlen(ending), ending) == 0;
}

/* libdw trusts the last string of a section to end. */
static void end_strings(Elf *handle)
{
	for (struct pfr_libelf_section section = { 0 }; pfr_libelf_next(handle, &section);) {
		if (!holds_strings(section.name))
			continue;

		const Elf_Data *data = elf_getdata(section.scn, NULL);

		if (data && data->d_size > 0)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}

static int open_file(struct debug_file *file, const struct pfr_elf *elf, Dwarf_OOM out_of_memory)
{
	Elf *handle = pfr_libelf_begin(pfr_elf_unchanged_fd(elf));
	Dwarf *dwarf = is_usable(handle) ? dwarf_begin_elf(handle, DWARF_C_READ, NULL) : NULL;

	if (!dwarf || pfr_elf_unchanged_fd(elf) < 0) {
		dwarf_end(dwarf);
		return pfr_libelf_end(handle, 0);
	}
	end_strings(handle);
	elf_cntl(handle, ELF_C_FDDONE);
	dwarf_new_oom_handler(dwarf, out_of_memory);
	/* Left without a shared file, libdw would open whatever path it finds, even a FIFO. */
	dwarf_setalt(dwarf, dwarf);
	*file = (struct debug_file){ handle, dwarf };
	return 0;
}

static void close_file(struct debug_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->handle);
	*file = (struct debug_file){ 0 };
}

static int open_linked_file(struct debug_file *file, const struct pfr_search *search,
			    const struct pfr_elf *holder, const struct pfr_section *link,
			    Dwarf_OOM out_of_memory)
{
	struct pfr_elf *shared;

	if (!search)
		return 0;

	int ret = pfr_locate_shared_debug_file(&shared, search, holder, link);

	if (!shared)
		return ret;
	ret = open_file(file, shared, out_of_memory);
	pfr_elf_free(shared);
	return ret;
}

/* Opens `holder`, and the shared file that it links to. The one is of no use without the other. */
static int open_files(struct pfr_dwarf *dwarf, const struct pfr_search *search,
		      const struct pfr_elf *holder, Dwarf_OOM out_of_memory)
{
	struct pfr_section link;
	int ret = open_file(&dwarf->own, holder, out_of_memory);

	if (!dwarf->own.dwarf)
		return ret;
	ret = pfr_elf_section(holder, ".gnu_debugaltlink", &link);
	if (!link.bytes)
		return ret;
	ret = open_linked_file(&dwarf->shared, search, holder, &link, out_of_memory);
	free(link.bytes);
	if (dwarf->shared.dwarf)
		dwarf_setalt(dwarf->own.dwarf, dwarf->shared.dwarf);
	else
		close_file(&dwarf->own);
	return ret;
}

static int open_own_or_separate(struct pfr_dwarf *dwarf, const struct pfr_search *search,
				const struct pfr_elf *elf, const char *path,
				Dwarf_OOM out_of_memory)
{
	struct pfr_elf *separate;
	int ret = open_files(dwarf, search, elf, out_of_memory);

	if (ret < 0 || dwarf->own.dwarf || !search)
		return ret;
	ret = pfr_locate_debug_file(&separate, search, elf, path);
	if (!separate)
		return ret;
	ret = open_files(dwarf, search, separate, out_of_memory);
	pfr_elf_free(separate);
	return ret;
}

int pfr_dwarf_new(struct pfr_dwarf **dwarf, const struct pfr_search *search,
		  const struct pfr_elf *elf, const char *path, Dwarf_OOM out_of_memory)
{
	struct pfr_dwarf *made = calloc(1, sizeof(*made));

	*dwarf = NULL;
	if (!made)
		return -ENOMEM;

	const int ret = open_own_or_separate(made, search, elf, path, out_of_memory);

	if (ret < 0 || !made->own.dwarf) {
		pfr_dwarf_free(made);
		return ret;
	}
	*dwarf = made;
	return 0;
}

void pfr_dwarf_free(struct pfr_dwarf *dwarf)
{
	if (!dwarf)
		return;
	close_file(&dwarf->own);
	close_file(&dwarf->shared);
	free(dwarf);
}

Dwarf *pfr_dwarf_handle(const struct pfr_dwarf *dwarf)
{
	return dwarf->own.dwarf;
}
