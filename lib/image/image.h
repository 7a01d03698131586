/* SPDX-License-Identifier: MIT */
/*
 * One ELF file. Its headers are read at once and each table on first use. Addresses are the file's
 * own virtual addresses. A malformed table counts as absent: calls fail only with a pfr_shortage.
 */
#ifndef PFR_IMAGE_IMAGE_H
#define PFR_IMAGE_IMAGE_H

#include <elf.h>

#include "image/file.h"
#include "image/ranges.h"
#include "image/search.h"

/* Bytes of a file, and the address that they are loaded at. */
struct pfr_extent {
	uint64_t address, offset, size;
};

struct pfr_segment {
	struct pfr_extent extent;
	bool executable;
};

/* A section's contents in memory. */
struct pfr_section {
	uint8_t *bytes;
	size_t size;
	uint64_t address;
};

enum pfr_binding {
	PFR_BINDING_LABEL, /* not even marked as a function */
	PFR_BINDING_LOCAL,
	PFR_BINDING_PUBLIC,
	PFR_BINDING_RESOLVER, /* of an indirect function, which is public too */
};

/* A range's `value` is the offset of its name, and its `kind` an enum pfr_binding. */
struct pfr_symbols {
	pfr_ranges ranges;
	PFR_VECTOR(char) names;
	bool loaded;
};

/* .eh_frame or .debug_frame. */
struct pfr_cfi {
	struct pfr_section frames;
	struct pfr_section header; /* .eh_frame_hdr, if it has a search table */
	pfr_ranges index;	   /* in place of that table */
	bool loaded;
};

struct pfr_image {
	int fd; /* -1 while closed */
	struct stat status;
	const char *path; /* where debug files look for it; outlives the image */
	const struct pfr_search *search;

	uint16_t machine; /* EM_X86_64 or EM_AARCH64; EM_NONE for all that cannot be unwound */
	uint64_t entry;
	struct perfring_build_id build_id;
	PFR_VECTOR(struct pfr_segment) segments;
	struct pfr_extent eh_frame_header;

	struct pfr_symbols symbols;
	struct pfr_cfi eh_frame, debug_frame;
	struct pfr_lines *lines;
};

/* Takes over `fd`, even if it fails. -ENOEXEC if that is no ELF file. `search` may be NULL. */
int pfr_image_new(struct pfr_image **image, int fd, const char *path,
		  const struct pfr_search *search);
void pfr_image_free(struct pfr_image *image);

/*
 * Opens a copy of the file that was at `path`: in the sysroot, or by build id in a debug folder or
 * perf's cache. It has `id`. If that has size 0, only the sysroot is tried, and is believed.
 * `*image` stays NULL if there is no copy.
 */
int pfr_image_new_copy(struct pfr_image **image, const struct pfr_search *search, const char *path,
		       const struct perfring_build_id *id);

/* EM_X86_64 or EM_AARCH64; EM_NONE for all that cannot be unwound. */
uint16_t pfr_image_machine(const struct pfr_image *image);
uint64_t pfr_image_entry(const struct pfr_image *image);
const struct perfring_build_id *pfr_image_build_id(const struct pfr_image *image);

/* The file as it was when it was opened. */
const struct stat *pfr_image_status(const struct pfr_image *image);

/* Returns -1 while the file is closed. */
int pfr_image_fd(const struct pfr_image *image);

/* Closes the file, and keeps the tables that have been loaded. */
void pfr_image_close(struct pfr_image *image);

/* Gives a closed image the descriptor of `same`, which is the same file opened again. */
void pfr_image_reopen(struct pfr_image *image, struct pfr_image *same);

/* The symbols that have been loaded so far. */
const struct pfr_symbols *pfr_image_symbols(const struct pfr_image *image);

/* Whether pfr_image_lines() no longer needs the file. */
bool pfr_image_has_loaded_lines(const struct pfr_image *image);

/* For another unwinder. `*header` is NULL unless .eh_frame_hdr has a search table. */
int pfr_image_eh_frame(struct pfr_image *image, const struct pfr_section **frames,
		       const struct pfr_section **header);

/* Whether the file is open, and has not been written to since its headers were read. */
bool pfr_image_readable(const struct pfr_image *image);

/* Loads what names and unwinding need, so that the file can be closed. */
int pfr_image_load(struct pfr_image *image);

/* The address of the code at a file offset. */
bool pfr_image_address(const struct pfr_image *image, uint64_t offset, uint64_t *address);

/* What is loaded at `address`, up to the end of its segment. The size is 0 if nothing is. */
struct pfr_extent pfr_image_extent(const struct pfr_image *image, uint64_t address);

/* The whole executable segment that holds `address`. The size is 0 if none does. */
struct pfr_extent pfr_image_code_segment(const struct pfr_image *image, uint64_t address);

/* Reads up to `size` bytes at `address`, and clears the rest. Returns how many there were. */
size_t pfr_image_read(const struct pfr_image *image, uint64_t address, void *bytes, size_t size);

/* Reads an extent into a new buffer. It stays empty if the file lacks some of it. */
int pfr_image_copy(const struct pfr_image *image, struct pfr_extent extent,
		   struct pfr_section *section);

/* Old recordings pad build ids with zeros. An absent id equals nothing. */
bool pfr_build_id_equal(const struct perfring_build_id *a, const struct perfring_build_id *b);

/* Finds the build id among notes in this machine's byte order. */
void pfr_build_id_parse(struct perfring_build_id *id, const void *notes, size_t size);

/* debug.c. Each leaves `*found` NULL if there is no such file. */

/* Looks for FOLDER/.build-id/12/3456 plus `suffix`. */
int pfr_image_by_build_id(struct pfr_image **found, const struct pfr_search *search,
			  const struct perfring_build_id *id, const char *suffix);
int pfr_image_debug_file(struct pfr_image **found, const struct pfr_image *image);
/* The file that dwz made for several debug files, one of which is `holder`. */
int pfr_image_shared_debug_file(struct pfr_image **found, const struct pfr_image *holder,
				const struct pfr_search *search, const char *path,
				const struct perfring_build_id *id);
/* The compressed symbol table in .gnu_debugdata. */
int pfr_image_mini_debug_file(struct pfr_image **found, const struct pfr_image *image);

/* symbols.c */

int pfr_image_load_symbols(struct pfr_image *image);
/* The best symbol that covers `address`, or NULL. */
int pfr_image_symbol(struct pfr_image *image, uint64_t address, const struct pfr_range **symbol);
/* Whether `name` is a better alias than `other`, with the same binding. */
bool pfr_alias_is_better(const char *name, const char *other);

static inline const char *pfr_symbol_name(const struct pfr_symbols *symbols,
					  const struct pfr_range *symbol)
{
	return symbols->names.items + symbol->value;
}

/* Appends `length` bytes and `suffix` as a name for `symbol`. False if memory ran out. */
bool pfr_symbols_add(struct pfr_symbols *symbols, struct pfr_range symbol, const char *name,
		     size_t length, const char *suffix);
void pfr_symbols_free(struct pfr_symbols *symbols);

/* demangle.c */

#define PFR_NAME_LIMIT 4096

/* Returns a C++ or Rust name in `buffer`, without parameters, or else `name` itself. */
const char *pfr_demangle(const char *name, char buffer[PFR_NAME_LIMIT]);

/* lines.c */

#define PFR_INLINE_LIMIT 64

struct pfr_line {
	const char *function, *file;
	uint32_t line, column;
};

/* Returns how many lines it wrote. Their strings, which are not demangled, are the image's. */
int pfr_image_lines(struct pfr_image *image, uint64_t address,
		    struct pfr_line lines[PFR_INLINE_LIMIT]);
void pfr_lines_free(struct pfr_lines *lines);

#endif
