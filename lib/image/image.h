/* SPDX-License-Identifier: MIT */
/*
 * What one ELF file and its debug files say about its code. Each table is loaded on first use.
 * Addresses are the file's own virtual addresses. A malformed table counts as absent, so calls fail
 * only with a pfr_shortage. pfr_cfi_row(), in row.h, is one of these calls too.
 */
#ifndef PFR_IMAGE_IMAGE_H
#define PFR_IMAGE_IMAGE_H

#include "image/build_id.h"
#include "image/demangle.h"
#include "image/elf.h"
#include "image/lines.h"
#include "image/search.h"
#include "image/symbols.h"

struct pfr_image;

/*
 * Takes over `fd`, even if it fails. Returns -ENOEXEC if that is no ELF file. Debug files are
 * looked for by `path` and `search`, which must outlive the image. `search` may be NULL.
 */
int pfr_image_new(struct pfr_image **image, int fd, const char *path,
		  const struct pfr_search *search);

/*
 * Opens a copy of the file that was at `path` and had `id`: in the sysroot, or by its build id in a
 * debug folder or perf's cache. If `id` has size 0, only the sysroot is tried, and is believed.
 * `*image` stays NULL if there is no copy.
 */
int pfr_image_new_copy(struct pfr_image **image, const struct pfr_search *search, const char *path,
		       const struct perfring_build_id *id);

void pfr_image_free(struct pfr_image *image);

/* The file */

/* The file as it was when it was opened. */
const struct stat *pfr_image_status(const struct pfr_image *image);

/* Returns -1 while the file is closed. */
int pfr_image_fd(const struct pfr_image *image);

/* Whether the file is open, and has not been written to since its headers were read. */
bool pfr_image_readable(const struct pfr_image *image);

/* Loads what names and unwinding need, so that the file can be closed. */
int pfr_image_load(struct pfr_image *image);

/* Closes the file, and keeps the tables that have been loaded. */
void pfr_image_close(struct pfr_image *image);

/* Gives a closed image the descriptor of `same`, which is the same file opened again. */
void pfr_image_reopen(struct pfr_image *image, struct pfr_image *same);

/* Headers and code */

/* EM_X86_64 or EM_AARCH64; EM_NONE for all that cannot be unwound. */
uint16_t pfr_image_machine(const struct pfr_image *image);
uint64_t pfr_image_entry(const struct pfr_image *image);
const struct perfring_build_id *pfr_image_build_id(const struct pfr_image *image);

/* The address of the code at a file offset. */
bool pfr_image_address(const struct pfr_image *image, uint64_t offset, uint64_t *address);

/* What is loaded at `address`, up to the end of its segment. The size is 0 if nothing is. */
struct pfr_extent pfr_image_extent(const struct pfr_image *image, uint64_t address);

/* The whole executable segment that holds `address`. The size is 0 if none does. */
struct pfr_extent pfr_image_code_segment(const struct pfr_image *image, uint64_t address);

/* Reads up to `size` bytes at `address`, and clears the rest. Returns how many there were. */
size_t pfr_image_read(const struct pfr_image *image, uint64_t address, void *bytes, size_t size);

/* For another unwinder. `*header` is NULL unless .eh_frame_hdr has a search table. */
int pfr_image_eh_frame(struct pfr_image *image, const struct pfr_section **frames,
		       const struct pfr_section **header);

/* Symbols */

int pfr_image_load_symbols(struct pfr_image *image);

/* The symbols that have been loaded so far. */
const struct pfr_symbols *pfr_image_symbols(const struct pfr_image *image);

/* The best symbol that covers `address`, or NULL. */
int pfr_image_symbol(struct pfr_image *image, uint64_t address, const struct pfr_range **symbol);

/* Source lines */

/* Returns how many lines it found. Their strings, which are not demangled, are the image's. */
int pfr_image_lines(struct pfr_image *image, uint64_t address,
		    struct pfr_line lines[PFR_INLINE_LIMIT]);

/* Whether pfr_image_lines() no longer needs the file. */
bool pfr_image_has_loaded_lines(const struct pfr_image *image);

#endif
