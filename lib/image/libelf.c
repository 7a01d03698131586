// SPDX-License-Identifier: MIT
#include "image/libelf.h"

#include <pthread.h>
#include <string.h>

#include "image/file.h"

static void declare_version(void)
{
	elf_version(EV_CURRENT);
}

/* A count of 0 sections sends libelf to an unbounded one, and it allocates for each section. */
static bool has_safe_header(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header = { 0 };

	pfr_file_read(fd, 0, &header, sizeof(header));
	if (memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS64)
		return header.wide.e_shnum != 0 || header.wide.e_shoff == 0;
	return header.narrow.e_shnum != 0 || header.narrow.e_shoff == 0;
}

Elf *pfr_libelf_begin(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, declare_version);
	errno = 0;
	if (fd < 0 || !has_safe_header(fd))
		return NULL;
	return elf_begin(fd, ELF_C_READ, NULL);
}

int pfr_libelf_end(Elf *handle, int result)
{
	if (errno == ENOMEM)
		result = -ENOMEM;
	elf_end(handle);
	return result;
}

/* elf_strptr would inflate a compressed table of section names, whatever its size. */
static bool find_safe_names(Elf *handle, size_t *index)
{
	GElf_Shdr header;

	return elf_getshdrstrndx(handle, index) == 0 &&
	       gelf_getshdr(elf_getscn(handle, *index), &header) &&
	       !(header.sh_flags & SHF_COMPRESSED) && header.sh_size <= PFR_TABLE_LIMIT;
}

bool pfr_libelf_next(Elf *handle, struct pfr_libelf_section *section)
{
	const GElf_Shdr *header = &section->header;
	size_t names;

	if (!find_safe_names(handle, &names))
		return false;
	while ((section->scn = elf_nextscn(handle, section->scn))) {
		if (!gelf_getshdr(section->scn, &section->header) ||
		    header->sh_type == SHT_NOBITS || header->sh_size > PFR_TABLE_LIMIT)
			continue;
		section->name = elf_strptr(handle, names, header->sh_name);
		if (section->name)
			return true;
	}
	return false;
}

struct pfr_libelf_section pfr_libelf_find_name(Elf *handle, const char *name)
{
	for (struct pfr_libelf_section section = { 0 }; pfr_libelf_next(handle, &section);)
		if (strcmp(section.name, name) == 0)
			return section;
	return (struct pfr_libelf_section){ 0 };
}

struct pfr_libelf_section pfr_libelf_find_type(Elf *handle, GElf_Word type)
{
	for (struct pfr_libelf_section section = { 0 }; pfr_libelf_next(handle, &section);)
		if (section.header.sh_type == type)
			return section;
	return (struct pfr_libelf_section){ 0 };
}
