/* SPDX-License-Identifier: MIT */
/*
 * One ELF file: its headers, and its bytes by address or by section. Addresses are the file's own
 * virtual addresses. What is malformed counts as absent, so calls fail only with a pfr_shortage.
 * In a build without libelf, no file is an ELF file.
 */
#ifndef PFR_IMAGE_ELF_H
#define PFR_IMAGE_ELF_H

#include <elf.h>

#include "base/vector.h"
#include "image/file.h"

/* Bytes of a file, and the address that they are loaded at. */
struct pfr_extent {
	uint64_t address, offset, size;
};

static inline bool pfr_extent_holds(const struct pfr_extent *extent, uint64_t address)
{
	return address - extent->address < extent->size;
}

struct pfr_segment {
	struct pfr_extent extent;
	bool executable;
};

/* A section's contents in memory. Whoever gets one frees `bytes`. */
struct pfr_section {
	uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct pfr_elf_headers {
	uint16_t machine; /* EM_X86_64 or EM_AARCH64; EM_NONE for all that cannot be unwound */
	uint64_t entry;
	struct perfring_build_id build_id;
	PFR_VECTOR(struct pfr_segment) segments;
	struct pfr_extent eh_frame_header;
};

struct pfr_elf;

/*
 * Takes over `fd`, even if it fails. Returns -ENOEXEC if that is no ELF file. `fd` may be a
 * negative errno, which is passed on.
 */
int pfr_elf_new(struct pfr_elf **elf, int fd);
void pfr_elf_free(struct pfr_elf *elf);

const struct pfr_elf_headers *pfr_elf_headers(const struct pfr_elf *elf);

/* The file as it was when it was opened. */
const struct stat *pfr_elf_status(const struct pfr_elf *elf);

/* Returns -1 while the file is closed. */
int pfr_elf_fd(const struct pfr_elf *elf);

/* Returns -1 also if the file has been written to since its headers were read. */
int pfr_elf_unchanged_fd(const struct pfr_elf *elf);

void pfr_elf_close(struct pfr_elf *elf);

/* Gives a closed file the descriptor of `same`, which is the same file opened again. */
void pfr_elf_reopen(struct pfr_elf *elf, struct pfr_elf *same);

/* What is loaded at `address`, up to the end of its segment. The size is 0 if nothing is. */
struct pfr_extent pfr_elf_extent(const struct pfr_elf *elf, uint64_t address);

/* Reads an extent into a new buffer. It stays empty if the file lacks some of it. */
int pfr_elf_copy(const struct pfr_elf *elf, struct pfr_extent extent, struct pfr_section *section);

/* Reads and decompresses a section into a new buffer. It stays empty if there is none. */
int pfr_elf_section(const struct pfr_elf *elf, const char *name, struct pfr_section *section);

/* Returns 1 if the file has a full symbol table, or 0 if it has been stripped. */
int pfr_elf_has_symbol_table(const struct pfr_elf *elf);

#endif
