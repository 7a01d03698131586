// SPDX-License-Identifier: MIT
#include "image/elf.h"

#include <endian.h>
#include <string.h>

#include "base/host.h"
#include "image/build_id.h"

struct pfr_elf {
	int fd;
	struct stat status;
	struct pfr_elf_headers headers;
};

#ifdef PFR_HAVE_ELFUTILS

#include "image/libelf.h"

#define NOTES_LIMIT 65536
#define SEGMENT_LIMIT 256

static void read_notes(struct pfr_elf_headers *headers, Elf *handle, uint64_t offset, uint64_t size)
{
	if (headers->build_id.size > 0 || size > NOTES_LIMIT)
		return;

	const Elf_Data *notes =
		elf_getdata_rawchunk(handle, (int64_t)offset, (size_t)size, ELF_T_NHDR);

	if (notes && notes->d_buf)
		pfr_build_id_parse(&headers->build_id, notes->d_buf, notes->d_size);
}

static int read_segments(struct pfr_elf_headers *headers, Elf *handle, int count)
{
	GElf_Phdr program;

	for (int i = 0; i < count && gelf_getphdr(handle, i, &program); i++) {
		const struct pfr_segment segment = {
			.extent = { program.p_vaddr, program.p_offset, program.p_filesz },
			.executable = program.p_flags & PF_X,
		};

		if (program.p_type == PT_LOAD && !PFR_VECTOR_PUSH(&headers->segments, segment))
			return -ENOMEM;
		if (program.p_type == PT_GNU_EH_FRAME)
			headers->eh_frame_header = segment.extent;
		if (program.p_type == PT_NOTE)
			read_notes(headers, handle, program.p_offset, program.p_filesz);
	}
	return 0;
}

static bool can_be_unwound(const GElf_Ehdr *file)
{
	return file->e_ident[EI_CLASS] == ELFCLASS64 && file->e_ident[EI_DATA] == ELFDATA2LSB &&
	       (file->e_machine == EM_X86_64 || file->e_machine == EM_AARCH64);
}

static int read_headers(struct pfr_elf_headers *headers, int fd)
{
	Elf *handle = pfr_libelf_begin(fd);
	GElf_Ehdr file;

	if (!gelf_getehdr(handle, &file) || file.e_phnum > SEGMENT_LIMIT)
		return pfr_libelf_end(handle, -ENOEXEC);
	headers->entry = file.e_entry;
	headers->machine = can_be_unwound(&file) ? file.e_machine : EM_NONE;

	const int ret = read_segments(headers, handle, file.e_phnum);

	/* Some debug files have their notes only as sections. */
	if (headers->build_id.size == 0) {
		const struct pfr_libelf_section notes =
			pfr_libelf_find_name(handle, ".note.gnu.build-id");

		if (notes.header.sh_type == SHT_NOTE)
			read_notes(headers, handle, notes.header.sh_offset, notes.header.sh_size);
	}
	return pfr_libelf_end(handle, ret);
}

/* The contents of a ".zdebug" section start with "ZLIB" and their big-endian size. */
static bool inflate_in_gnu_style(Elf_Scn *scn)
{
	const Elf_Data *raw = elf_rawdata(scn, NULL);
	uint64_t size;

	if (!raw || raw->d_size < 4 + sizeof(size) || memcmp(raw->d_buf, "ZLIB", 4) != 0)
		return false;
	memcpy(&size, (const uint8_t *)raw->d_buf + 4, sizeof(size));
	return be64toh(size) <= PFR_TABLE_LIMIT && elf_compress_gnu(scn, 0, 0) >= 0;
}

static bool inflate_in_elf_style(Elf_Scn *scn)
{
	GElf_Chdr header;

	return gelf_getchdr(scn, &header) && header.ch_size <= PFR_TABLE_LIMIT &&
	       elf_compress(scn, 0, 0) >= 0;
}

static int copy_inflated(Elf_Scn *scn, struct pfr_section *section)
{
	const Elf_Data *data = elf_getdata(scn, NULL);

	if (!data || data->d_size == 0)
		return 0;
	section->bytes = malloc(data->d_size);
	if (!section->bytes)
		return -ENOMEM;
	section->size = data->d_size;
	memcpy(section->bytes, data->d_buf, data->d_size);
	return 0;
}

/* Whether `name` is such as ".zdebug_frame" for the `plain` name ".debug_frame". */
static bool is_gnu_style_name(const char *name, const char *plain)
{
	return strncmp(name, ".z", 2) == 0 && strcmp(name + 2, plain + 1) == 0;
}

static int read_section(const struct pfr_elf *elf, Elf *handle, const char *name,
			struct pfr_section *section)
{
	for (struct pfr_libelf_section found = { 0 }; pfr_libelf_next(handle, &found);) {
		const struct pfr_extent extent = { found.header.sh_addr, found.header.sh_offset,
						   found.header.sh_size };

		if (is_gnu_style_name(found.name, name))
			return inflate_in_gnu_style(found.scn) ? copy_inflated(found.scn, section)
							       : 0;
		if (strcmp(found.name, name) != 0)
			continue;
		if (found.header.sh_flags & SHF_COMPRESSED)
			return inflate_in_elf_style(found.scn) ? copy_inflated(found.scn, section)
							       : 0;
		return pfr_elf_copy(elf, extent, section);
	}
	return 0;
}

int pfr_elf_section(const struct pfr_elf *elf, const char *name, struct pfr_section *section)
{
	Elf *handle = pfr_libelf_begin(pfr_elf_unchanged_fd(elf));

	*section = (struct pfr_section){ 0 };

	const int ret = read_section(elf, handle, name, section);

	/* With the bytes in hand, a failure on the way to them does not matter. */
	if (section->bytes)
		errno = 0;
	return pfr_libelf_end(handle, ret);
}

int pfr_elf_has_symbol_table(const struct pfr_elf *elf)
{
	Elf *handle = pfr_libelf_begin(pfr_elf_unchanged_fd(elf));
	const bool found = pfr_libelf_find_type(handle, SHT_SYMTAB).scn;

	return pfr_libelf_end(handle, found);
}

#else

static int read_headers(struct pfr_elf_headers *headers, int fd)
{
	(void)headers, (void)fd;
	return -ENOEXEC;
}

int pfr_elf_section(const struct pfr_elf *elf, const char *name, struct pfr_section *section)
{
	(void)elf, (void)name;
	*section = (struct pfr_section){ 0 };
	return 0;
}

int pfr_elf_has_symbol_table(const struct pfr_elf *elf)
{
	(void)elf;
	return 0;
}

#endif

int pfr_elf_new(struct pfr_elf **elf, int fd)
{
	*elf = NULL;
	if (fd < 0)
		return fd;

	struct pfr_elf *made = calloc(1, sizeof(*made));

	if (!made) {
		pfr_close(fd);
		return -ENOMEM;
	}
	made->fd = fd;

	const int ret = fstat(fd, &made->status) == 0 ? read_headers(&made->headers, fd) : -ENOEXEC;

	if (ret < 0) {
		pfr_elf_free(made);
		return ret;
	}
	*elf = made;
	return 0;
}

void pfr_elf_free(struct pfr_elf *elf)
{
	if (!elf)
		return;
	free(elf->headers.segments.items);
	pfr_close(elf->fd);
	free(elf);
}

const struct pfr_elf_headers *pfr_elf_headers(const struct pfr_elf *elf)
{
	return &elf->headers;
}

const struct stat *pfr_elf_status(const struct pfr_elf *elf)
{
	return &elf->status;
}

int pfr_elf_fd(const struct pfr_elf *elf)
{
	return elf->fd;
}

int pfr_elf_unchanged_fd(const struct pfr_elf *elf)
{
	return elf->fd >= 0 && pfr_file_unchanged(elf->fd, &elf->status) ? elf->fd : -1;
}

void pfr_elf_close(struct pfr_elf *elf)
{
	pfr_close(elf->fd);
	elf->fd = -1;
}

void pfr_elf_reopen(struct pfr_elf *elf, struct pfr_elf *same)
{
	elf->fd = same->fd;
	elf->status = same->status;
	same->fd = -1;
}

struct pfr_extent pfr_elf_extent(const struct pfr_elf *elf, uint64_t address)
{
	PFR_FOR_EACH(segment, &elf->headers.segments) {
		const uint64_t into = address - segment->extent.address;

		if (pfr_extent_holds(&segment->extent, address))
			return (struct pfr_extent){ address, segment->extent.offset + into,
						    segment->extent.size - into };
	}
	return (struct pfr_extent){ 0 };
}

int pfr_elf_copy(const struct pfr_elf *elf, struct pfr_extent extent, struct pfr_section *section)
{
	*section = (struct pfr_section){ 0 };
	if (extent.size == 0 || extent.size > PFR_TABLE_LIMIT ||
	    extent.size > (uint64_t)elf->status.st_size)
		return 0;

	const size_t size = (size_t)extent.size;
	uint8_t *bytes = malloc(size);

	if (!bytes)
		return -ENOMEM;
	if (pfr_file_read(elf->fd, extent.offset, bytes, size) != size ||
	    pfr_elf_unchanged_fd(elf) < 0) {
		free(bytes);
		return 0;
	}
	*section = (struct pfr_section){ bytes, size, extent.address };
	return 0;
}
