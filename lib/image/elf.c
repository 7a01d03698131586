// SPDX-License-Identifier: MIT
#include "image/elf.h"

#ifdef PFR_HAVE_ELFUTILS
#include <pthread.h>
#include <string.h>

#include "base/table.h"
#include "image/plt.h"

#define NOTES_LIMIT 65536
#define SEGMENT_LIMIT 256

static void declare_version(void)
{
	elf_version(EV_CURRENT);
}

Elf *pfr_elf_begin(const struct pfr_image *image)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} raw = { 0 };

	pthread_once(&once, declare_version);
	errno = 0;
	if (!pfr_image_readable(image))
		return NULL;
	pfr_file_read(image->fd, 0, &raw, sizeof(raw));

	/* A count of 0 sends libelf to an unbounded one, and it allocates for each section. */
	const bool wide = raw.wide.e_ident[EI_CLASS] == ELFCLASS64;

	if (memcmp(raw.wide.e_ident, ELFMAG, SELFMAG) != 0 ||
	    (wide ? !raw.wide.e_shnum && raw.wide.e_shoff
		  : !raw.narrow.e_shnum && raw.narrow.e_shoff))
		return NULL;
	return elf_begin(image->fd, ELF_C_READ, NULL);
}

int pfr_elf_end(Elf *elf, int result)
{
	if (errno == ENOMEM)
		result = -ENOMEM;
	elf_end(elf);
	return result;
}

Elf_Scn *pfr_elf_next(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name)
{
	size_t names;

	/* elf_strptr would inflate a compressed table of names, whatever its size. */
	if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(elf_getscn(elf, names), header) ||
	    header->sh_flags & SHF_COMPRESSED || header->sh_size > PFR_TABLE_LIMIT)
		return NULL;
	while ((section = elf_nextscn(elf, section))) {
		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS ||
		    header->sh_size > PFR_TABLE_LIMIT)
			continue;
		*name = elf_strptr(elf, names, header->sh_name);
		if (*name)
			break;
	}
	return section;
}

static void read_notes(struct pfr_image *image, Elf *elf, uint64_t offset, uint64_t size)
{
	if (image->build_id.size > 0 || size > NOTES_LIMIT)
		return;

	const Elf_Data *notes =
		elf_getdata_rawchunk(elf, (int64_t)offset, (size_t)size, ELF_T_NHDR);

	if (notes && notes->d_buf)
		pfr_build_id_parse(&image->build_id, notes->d_buf, notes->d_size);
}

int pfr_elf_headers(struct pfr_image *image)
{
	Elf *elf = pfr_elf_begin(image);
	GElf_Ehdr file;
	GElf_Phdr program;
	GElf_Shdr header;
	const char *name;

	if (!elf || !gelf_getehdr(elf, &file) || file.e_phnum > SEGMENT_LIMIT)
		return pfr_elf_end(elf, -ENOEXEC);
	image->entry = file.e_entry;
	if (file.e_ident[EI_CLASS] == ELFCLASS64 && file.e_ident[EI_DATA] == ELFDATA2LSB &&
	    (file.e_machine == EM_X86_64 || file.e_machine == EM_AARCH64))
		image->machine = file.e_machine;
	for (int i = 0; i < file.e_phnum && gelf_getphdr(elf, i, &program); i++) {
		const struct pfr_segment segment = {
			{ program.p_vaddr, program.p_offset, program.p_filesz },
			program.p_flags & PF_X,
		};

		if (program.p_type == PT_LOAD && !PFR_VECTOR_PUSH(&image->segments, segment))
			return pfr_elf_end(elf, -ENOMEM);
		if (program.p_type == PT_GNU_EH_FRAME)
			image->eh_frame_header = segment.extent;
		if (program.p_type == PT_NOTE)
			read_notes(image, elf, program.p_offset, program.p_filesz);
	}
	/* Some debug files have their notes only as sections. */
	for (Elf_Scn *section = NULL;
	     !image->build_id.size && (section = pfr_elf_next(elf, section, &header, &name));)
		if (header.sh_type == SHT_NOTE && strcmp(name, ".note.gnu.build-id") == 0)
			read_notes(image, elf, header.sh_offset, header.sh_size);
	return pfr_elf_end(elf, 0);
}

static int inflate_section(Elf_Scn *found, bool gnu_style, struct pfr_section *section)
{
	GElf_Chdr compressed;

	if (gnu_style) {
		const Elf_Data *raw = elf_rawdata(found, NULL);

		/* "ZLIB", then a big-endian size whose first five bytes put it under the limit. */
		if (!raw || raw->d_size < 12 || memcmp(raw->d_buf, "ZLIB\0\0\0", 8) != 0 ||
		    ((const uint8_t *)raw->d_buf)[8] >= PFR_TABLE_LIMIT >> 24 ||
		    elf_compress_gnu(found, 0, 0) < 0)
			return 0;
	} else if (!gelf_getchdr(found, &compressed) || compressed.ch_size > PFR_TABLE_LIMIT ||
		   elf_compress(found, 0, 0) < 0) {
		return 0;
	}

	const Elf_Data *data = elf_getdata(found, NULL);

	if (!data || data->d_size == 0)
		return 0;
	section->bytes = malloc(data->d_size);
	if (!section->bytes)
		return -ENOMEM;
	section->size = data->d_size;
	memcpy(section->bytes, data->d_buf, data->d_size);
	return 0;
}

static struct pfr_extent extent_of(const GElf_Shdr *header)
{
	return (struct pfr_extent){ header->sh_addr, header->sh_offset, header->sh_size };
}

int pfr_elf_section(const struct pfr_image *image, const char *wanted, struct pfr_section *section)
{
	Elf *elf = pfr_elf_begin(image);
	GElf_Shdr header;
	const char *name;
	int result = 0;

	*section = (struct pfr_section){ 0 };
	for (Elf_Scn *found = NULL; (found = pfr_elf_next(elf, found, &header, &name));) {
		const bool gnu_style = strncmp(name, ".z", 2) == 0 && !strcmp(name + 2, wanted + 1);

		if (!gnu_style && strcmp(name, wanted) != 0)
			continue;
		if (gnu_style || header.sh_flags & SHF_COMPRESSED)
			result = inflate_section(found, gnu_style, section);
		else
			result = pfr_image_copy(image, extent_of(&header), section);
		break;
	}
	/* With the bytes in hand, nothing else matters. */
	if (section->bytes)
		errno = 0;
	return pfr_elf_end(elf, result);
}

/* A symbol table, whose strings are `size` bytes at `base` among an image's names. */
struct table {
	Elf_Data *entries;
	size_t base, size;
};

static int open_table(struct table *table, const struct pfr_image *image, Elf *elf,
		      Elf_Scn *section, struct pfr_symbols *symbols)
{
	GElf_Shdr header, strings;

	*table = (struct table){ .base = symbols->names.count };
	if (!gelf_getshdr(section, &header) ||
	    !gelf_getshdr(elf_getscn(elf, header.sh_link), &strings) ||
	    strings.sh_size > PFR_MIN((uint64_t)image->status.st_size, PFR_TABLE_LIMIT))
		return 0;
	if (!PFR_VECTOR_RESERVE(&symbols->names, table->base + (size_t)strings.sh_size + 1))
		return -ENOMEM;

	char *names = symbols->names.items + table->base;

	table->size = pfr_file_read(image->fd, strings.sh_offset, names, (size_t)strings.sh_size);
	names[table->size] = '\0';
	symbols->names.count += table->size + 1;
	table->entries = elf_getdata(section, NULL);
	return 0;
}

static int add_symbols(struct pfr_symbols *symbols, Elf *elf, const struct table *table, bool full)
{
	GElf_Shdr code = { 0 };
	GElf_Sym entry;
	size_t code_index = SHN_UNDEF;

	for (int i = 0; table->entries && gelf_getsym(table->entries, i, &entry); i++) {
		const int type = GELF_ST_TYPE(entry.st_info);
		struct pfr_range symbol = { .start = entry.st_value,
					    .size = (uint32_t)PFR_MIN(entry.st_size, UINT32_MAX),
					    .value = (uint32_t)(table->base + entry.st_name) };

		if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
		    entry.st_name == 0 || entry.st_name >= table->size)
			continue;
		if (entry.st_shndx != code_index &&
		    !gelf_getshdr(elf_getscn(elf, entry.st_shndx), &code))
			code.sh_flags = 0;
		code_index = entry.st_shndx;
		if (!(code.sh_flags & SHF_EXECINSTR) ||
		    entry.st_value - code.sh_addr >= code.sh_size)
			continue;
		/* Arm's "$x" and "$d" only mark where code and data begin. */
		if (type == STT_NOTYPE && symbols->names.items[symbol.value] == '$')
			continue;
		if (type == STT_GNU_IFUNC)
			symbol.kind = PFR_BINDING_RESOLVER;
		else if (type == STT_FUNC)
			symbol.kind = GELF_ST_BIND(entry.st_info) == STB_LOCAL ? PFR_BINDING_LOCAL
									       : PFR_BINDING_PUBLIC;
		/* Only where every function has a symbol does the next one show where this ends. */
		if (symbol.size == 0) {
			symbol.open_ended = true;
			symbol.size =
				full ? (uint32_t)(code.sh_addr + code.sh_size - symbol.start) : 1;
		}
		if (!PFR_VECTOR_PUSH(&symbols->ranges, symbol))
			return -ENOMEM;
	}
	return 0;
}

static Elf_Scn *find_table(Elf *elf, uint32_t type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while ((section = pfr_elf_next(elf, section, &header, &name)) && header.sh_type != type)
		;
	return section;
}

int pfr_elf_symbols(const struct pfr_image *image, struct pfr_symbols *symbols)
{
	Elf *elf = pfr_elf_begin(image);
	Elf_Scn *full = find_table(elf, SHT_SYMTAB);
	struct table table;
	int result =
		open_table(&table, image, elf, full ? full : find_table(elf, SHT_DYNSYM), symbols);

	if (result == 0)
		result = add_symbols(symbols, elf, &table, full);
	return pfr_elf_end(elf, result < 0 ? result : full != NULL);
}

/* Enters each stub of a section under the address of the GOT slot that it jumps through. */
static int find_stubs(struct pfr_table *stubs, const struct pfr_image *image,
		      const GElf_Shdr *header)
{
	struct pfr_section code;
	int result = pfr_image_copy(image, extent_of(header), &code);

	for (size_t at = 0; result == 0 && at < code.size;) {
		const struct pfr_plt_entry entry = pfr_plt_entry(
			image->machine, pfr_cursor_over(code.bytes + at, code.size - at),
			code.address + at);
		const uint64_t slot = entry.got_slot;
		const size_t size = entry.size;
		struct pfr_range *stub = slot ? pfr_table_insert(stubs, slot, sizeof(*stub)) : NULL;

		if (stub)
			*stub = (struct pfr_range){ .start = code.address + at,
						    .size = (uint32_t)PFR_MIN(size, code.size - at),
						    .kind = PFR_BINDING_LOCAL };
		else if (slot)
			result = -ENOMEM;
		at += size;
	}
	free(code.bytes);
	return result;
}

/* The name of what a relocation puts into a GOT slot, or NULL. */
static const char *target_of(const GElf_Rela *relocation, const struct table *imports,
			     const struct pfr_symbols *imported, const struct pfr_symbols *defined)
{
	const uint64_t resolver = (uint64_t)relocation->r_addend;
	const int index = (int)(GELF_R_SYM(relocation->r_info) & INT32_MAX);
	const char *best = NULL;
	GElf_Sym entry;

	if (index != 0)
		return gelf_getsym(imports->entries, index, &entry) && entry.st_name < imports->size
			       ? imported->names.items + entry.st_name
			       : NULL;
	for (const struct pfr_range *symbol = NULL;
	     (symbol = pfr_ranges_find(&defined->ranges, resolver, symbol));)
		if (symbol->kind == PFR_BINDING_RESOLVER && symbol->start == resolver &&
		    (!best || pfr_alias_is_better(pfr_symbol_name(defined, symbol), best)))
			best = pfr_symbol_name(defined, symbol);
	return best;
}

static int name_stubs(struct pfr_symbols *named, struct pfr_table *stubs,
		      const struct pfr_image *image, Elf *elf, const struct pfr_symbols *defined)
{
	struct pfr_symbols imported = { 0 };
	struct table imports;
	GElf_Shdr header;
	GElf_Rela relocation;
	const char *name;
	uint64_t budget = (uint64_t)image->status.st_size;
	int result = open_table(&imports, image, elf, find_table(elf, SHT_DYNSYM), &imported);

	for (Elf_Scn *section = NULL; (section = pfr_elf_next(elf, section, &header, &name));) {
		if (header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC) ||
		    __builtin_sub_overflow(budget, header.sh_size, &budget))
			continue;

		Elf_Data *entries = elf_getdata(section, NULL);

		for (int i = 0; result == 0 && gelf_getrela(entries, i, &relocation); i++) {
			const struct pfr_range *stub = pfr_table_find(stubs, relocation.r_offset);

			name = stub ? target_of(&relocation, &imports, &imported, defined) : NULL;
			if (name &&
			    !pfr_symbols_add(named, *stub, name,
					     PFR_MIN(strcspn(name, "@"), PFR_NAME_LIMIT), "@plt"))
				result = -ENOMEM;
			if (stub)
				pfr_table_remove(stubs, relocation.r_offset);
		}
	}
	pfr_symbols_free(&imported);
	return result;
}

int pfr_elf_stubs(const struct pfr_image *image, struct pfr_symbols *symbols)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	Elf *elf = image->machine == EM_NONE ? NULL : pfr_elf_begin(image);
	struct pfr_symbols named = { 0 };
	struct pfr_table stubs = { 0 };
	GElf_Shdr header;
	const char *name;
	int result = 0;

	for (size_t i = 0; result == 0 && i < PFR_COUNT(sections); i++) {
		Elf_Scn *section = NULL;

		while ((section = pfr_elf_next(elf, section, &header, &name)) &&
		       strcmp(name, sections[i]) != 0)
			;
		if (section)
			result = find_stubs(&stubs, image, &header);
	}
	if (result == 0 && stubs.count > 0)
		result = name_stubs(&named, &stubs, image, elf, symbols);
	PFR_FOR_EACH(stub, &named.ranges) {
		name = pfr_symbol_name(&named, stub);
		if (result == 0 && !pfr_symbols_add(symbols, *stub, name, strlen(name), ""))
			result = -ENOMEM;
	}
	pfr_symbols_free(&named);
	pfr_table_free(&stubs);
	return elf ? pfr_elf_end(elf, result) : result;
}

#else

int pfr_elf_headers(struct pfr_image *image)
{
	(void)image;
	return -ENOEXEC;
}

int pfr_elf_section(const struct pfr_image *image, const char *wanted, struct pfr_section *section)
{
	(void)image, (void)wanted;
	*section = (struct pfr_section){ 0 };
	return 0;
}

int pfr_elf_symbols(const struct pfr_image *image, struct pfr_symbols *symbols)
{
	(void)image, (void)symbols;
	return 0;
}

int pfr_elf_stubs(const struct pfr_image *image, struct pfr_symbols *symbols)
{
	return pfr_elf_symbols(image, symbols);
}

#endif
