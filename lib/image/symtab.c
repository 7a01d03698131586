// SPDX-License-Identifier: MIT
#include "image/symtab.h"

#ifdef PFR_HAVE_ELFUTILS

#include "base/table.h"
#include "image/demangle.h"
#include "image/libelf.h"
#include "image/plt.h"

/* A section of symbols, whose strings have been appended to the names of a struct pfr_symbols. */
struct table {
	Elf_Data *entries; /* NULL if there is no such section */
	size_t strings_at, strings_size;
};

static int open_table(struct table *table, struct pfr_symbols *symbols, const struct pfr_elf *elf,
		      Elf *handle, const struct pfr_libelf_section *section)
{
	const uint64_t size_limit =
		PFR_MIN((uint64_t)pfr_elf_status(elf)->st_size, PFR_TABLE_LIMIT);
	GElf_Shdr header;

	*table = (struct table){ .strings_at = symbols->names.count };
	if (!section->scn || !gelf_getshdr(elf_getscn(handle, section->header.sh_link), &header) ||
	    header.sh_size > size_limit)
		return 0;
	if (!PFR_VECTOR_RESERVE(&symbols->names, table->strings_at + (size_t)header.sh_size + 1))
		return -ENOMEM;

	char *strings = symbols->names.items + table->strings_at;

	table->strings_size =
		pfr_file_read(pfr_elf_fd(elf), header.sh_offset, strings, (size_t)header.sh_size);
	strings[table->strings_size] = '\0';
	symbols->names.count += table->strings_size + 1;
	table->entries = elf_getdata(section->scn, NULL);
	return 0;
}

/* The section that the last symbol was in, which is likely to hold the next one too. */
struct last_section {
	size_t index;
	GElf_Shdr header;
};

/* Returns how many bytes of code there are from a symbol to the end of its section. */
static uint64_t code_left(Elf *handle, struct last_section *last, const GElf_Sym *entry)
{
	const GElf_Shdr *header = &last->header;

	if (entry->st_shndx != last->index) {
		last->index = entry->st_shndx;
		if (!gelf_getshdr(elf_getscn(handle, last->index), &last->header))
			last->header.sh_flags = 0;
	}

	const uint64_t into = entry->st_value - header->sh_addr;

	return header->sh_flags & SHF_EXECINSTR && into < header->sh_size ? header->sh_size - into
									  : 0;
}

static bool may_name_code(const GElf_Sym *entry, const char *strings, size_t strings_size)
{
	const int type = GELF_ST_TYPE(entry->st_info);

	if (entry->st_name == 0 || entry->st_name >= strings_size)
		return false;
	/* Arm's "$x" and "$d" only mark where code and data begin. */
	if (type == STT_NOTYPE)
		return strings[entry->st_name] != '$';
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static enum pfr_binding binding_of(const GElf_Sym *entry)
{
	if (GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC)
		return PFR_BINDING_RESOLVER;
	if (GELF_ST_TYPE(entry->st_info) != STT_FUNC)
		return PFR_BINDING_LABEL;
	return GELF_ST_BIND(entry->st_info) == STB_LOCAL ? PFR_BINDING_LOCAL : PFR_BINDING_PUBLIC;
}

static int add_entries(struct pfr_symbols *symbols, Elf *handle, const struct table *table,
		       bool is_full)
{
	struct last_section section = { .index = SHN_UNDEF };
	GElf_Sym entry;

	if (!table->entries)
		return 0;

	const char *strings = symbols->names.items + table->strings_at;

	for (int i = 0; gelf_getsym(table->entries, i, &entry); i++) {
		if (!may_name_code(&entry, strings, table->strings_size))
			continue;

		const uint64_t room = code_left(handle, &section, &entry);
		uint64_t size = entry.st_size;

		if (room == 0)
			continue;
		/* Only where every function has a symbol does the next one show where this ends. */
		if (size == 0)
			size = is_full ? room : 1;

		const struct pfr_range symbol = {
			.start = entry.st_value,
			.size = (uint32_t)PFR_MIN(size, UINT32_MAX),
			.value = (uint32_t)(table->strings_at + entry.st_name),
			.kind = (uint8_t)binding_of(&entry),
			.open_ended = entry.st_size == 0,
		};

		if (!PFR_VECTOR_PUSH(&symbols->ranges, symbol))
			return -ENOMEM;
	}
	return 0;
}

int pfr_symtab_add_symbols(struct pfr_symbols *symbols, const struct pfr_elf *elf)
{
	Elf *handle = pfr_libelf_begin(pfr_elf_unchanged_fd(elf));
	struct pfr_libelf_section section = pfr_libelf_find_type(handle, SHT_SYMTAB);
	const bool is_full = section.scn;
	struct table table;

	if (!is_full)
		section = pfr_libelf_find_type(handle, SHT_DYNSYM);

	int ret = open_table(&table, symbols, elf, handle, &section);

	if (ret < 0)
		return pfr_libelf_end(handle, ret);
	ret = add_entries(symbols, handle, &table, is_full);
	return pfr_libelf_end(handle, ret < 0 ? ret : is_full);
}

/* A stub is named after the relocation that fills the GOT slot through which it jumps. */
struct stubs {
	struct pfr_table unnamed; /* of struct pfr_range, by the address of that slot */
	struct pfr_symbols named;
	const struct pfr_symbols *defined;
	struct table imports;
	struct pfr_symbols import_names;
};

static int find_stubs_in(struct stubs *stubs, uint16_t machine, const struct pfr_section *code)
{
	for (size_t at = 0; at < code->size;) {
		const size_t left = code->size - at;
		const uint64_t address = code->address + at;
		const struct pfr_plt_entry entry =
			pfr_plt_entry(machine, pfr_cursor_over(code->bytes + at, left), address);

		at += entry.size;
		if (entry.got_slot == 0)
			continue;

		struct pfr_range *stub =
			pfr_table_insert(&stubs->unnamed, entry.got_slot, sizeof(*stub));

		if (!stub)
			return -ENOMEM;
		*stub = (struct pfr_range){
			.start = address,
			.size = (uint32_t)PFR_MIN(entry.size, left),
			.kind = PFR_BINDING_LOCAL,
		};
	}
	return 0;
}

static int find_stubs(struct stubs *stubs, const struct pfr_elf *elf, Elf *handle)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < PFR_COUNT(names); i++) {
		const GElf_Shdr header = pfr_libelf_find_name(handle, names[i]).header;
		const struct pfr_extent extent = { header.sh_addr, header.sh_offset,
						   header.sh_size };
		struct pfr_section code;
		int ret = pfr_elf_copy(elf, extent, &code);

		if (ret < 0)
			return ret;
		ret = find_stubs_in(stubs, pfr_elf_headers(elf)->machine, &code);
		free(code.bytes);
		if (ret < 0)
			return ret;
	}
	return 0;
}

/* The name of the indirect function whose resolver is at `address`, or NULL. */
static const char *resolved_name(const struct pfr_symbols *defined, uint64_t address)
{
	const char *best = NULL;

	PFR_RANGES_FOR_EACH_AT(symbol, &defined->ranges, address) {
		const char *name = pfr_symbol_name(defined, symbol);

		if (symbol->kind != PFR_BINDING_RESOLVER || symbol->start != address)
			continue;
		if (!best || pfr_alias_is_better(name, best))
			best = name;
	}
	return best;
}

/* The name of what a relocation puts into its slot, or NULL. */
static const char *target_name(const struct stubs *stubs, const GElf_Rela *relocation)
{
	const int index = (int)(GELF_R_SYM(relocation->r_info) & INT32_MAX);
	GElf_Sym entry;

	/* One without a symbol calls a resolver in the same file. */
	if (index == 0)
		return resolved_name(stubs->defined, (uint64_t)relocation->r_addend);
	if (!gelf_getsym(stubs->imports.entries, index, &entry) ||
	    entry.st_name >= stubs->imports.strings_size)
		return NULL;
	return stubs->import_names.names.items + entry.st_name;
}

static int apply_relocations(struct stubs *stubs, Elf_Data *entries)
{
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(entries, i, &relocation); i++) {
		const struct pfr_range *stub = pfr_table_find(&stubs->unnamed, relocation.r_offset);

		if (!stub)
			continue;

		const char *name = target_name(stubs, &relocation);
		const size_t length = name ? PFR_MIN(strcspn(name, "@"), PFR_NAME_LIMIT) : 0;

		if (name && !pfr_symbols_add(&stubs->named, *stub, name, length, "@plt"))
			return -ENOMEM;
		pfr_table_remove(&stubs->unnamed, relocation.r_offset);
	}
	return 0;
}

static int name_stubs(struct stubs *stubs, const struct pfr_elf *elf, Elf *handle)
{
	const struct pfr_libelf_section imports = pfr_libelf_find_type(handle, SHT_DYNSYM);
	/* Sections may overlap, so together they could otherwise be far larger than the file. */
	uint64_t size_left = (uint64_t)pfr_elf_status(elf)->st_size;
	int ret = open_table(&stubs->imports, &stubs->import_names, elf, handle, &imports);

	if (ret < 0)
		return ret;
	for (struct pfr_libelf_section section = { 0 }; pfr_libelf_next(handle, &section);) {
		const GElf_Shdr *header = &section.header;

		if (header->sh_type != SHT_RELA || !(header->sh_flags & SHF_ALLOC) ||
		    header->sh_size > size_left)
			continue;
		size_left -= header->sh_size;
		ret = apply_relocations(stubs, elf_getdata(section.scn, NULL));
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int add_stubs(struct pfr_symbols *symbols, struct stubs *stubs, const struct pfr_elf *elf,
		     Elf *handle)
{
	int ret = find_stubs(stubs, elf, handle);

	if (ret < 0 || stubs->unnamed.count == 0)
		return ret;
	ret = name_stubs(stubs, elf, handle);
	if (ret < 0)
		return ret;
	/* They join the others only now, since naming them needs those sorted and unmoved. */
	PFR_FOR_EACH(stub, &stubs->named.ranges) {
		const char *name = pfr_symbol_name(&stubs->named, stub);

		if (!pfr_symbols_add(symbols, *stub, name, strlen(name), ""))
			return -ENOMEM;
	}
	return 0;
}

int pfr_symtab_add_stubs(struct pfr_symbols *symbols, const struct pfr_elf *elf)
{
	struct stubs stubs = { .defined = symbols };

	if (pfr_elf_headers(elf)->machine == EM_NONE)
		return 0;

	Elf *handle = pfr_libelf_begin(pfr_elf_unchanged_fd(elf));
	const int ret = add_stubs(symbols, &stubs, elf, handle);

	pfr_table_free(&stubs.unnamed);
	pfr_symbols_free(&stubs.named);
	pfr_symbols_free(&stubs.import_names);
	return pfr_libelf_end(handle, ret);
}

#else

int pfr_symtab_add_symbols(struct pfr_symbols *symbols, const struct pfr_elf *elf)
{
	(void)symbols, (void)elf;
	return 0;
}

int pfr_symtab_add_stubs(struct pfr_symbols *symbols, const struct pfr_elf *elf)
{
	(void)symbols, (void)elf;
	return 0;
}

#endif
