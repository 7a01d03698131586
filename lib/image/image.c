// SPDX-License-Identifier: MIT
#include "image/image.h"

#include <string.h>

#include "image/cfi.h"
#include "image/locate.h"
#include "image/mini_debug.h"
#include "image/row.h"
#include "image/symtab.h"

struct pfr_image {
	struct pfr_elf *elf;
	const struct pfr_elf_headers *headers; /* of `elf` */
	const char *path;
	const struct pfr_search *search;

	struct pfr_symbols symbols;
	/* Each is NULL until it has been loaded. */
	struct pfr_cfi *eh_frame, *debug_frame;
	struct pfr_lines *lines;
};

/* Takes over `elf`, even if it fails. */
static int wrap(struct pfr_image **image, struct pfr_elf *elf, const char *path,
		const struct pfr_search *search)
{
	*image = malloc(sizeof(**image));
	if (!*image) {
		pfr_elf_free(elf);
		return -ENOMEM;
	}
	**image = (struct pfr_image){
		.elf = elf,
		.headers = pfr_elf_headers(elf),
		.path = path,
		.search = search,
	};
	return 0;
}

int pfr_image_new(struct pfr_image **image, int fd, const char *path,
		  const struct pfr_search *search)
{
	struct pfr_elf *elf;
	const int ret = pfr_elf_new(&elf, fd);

	*image = NULL;
	return elf ? wrap(image, elf, path, search) : ret;
}

int pfr_image_new_copy(struct pfr_image **image, const struct pfr_search *search, const char *path,
		       const struct perfring_build_id *id)
{
	struct pfr_elf *elf;
	const int ret = pfr_locate_copy(&elf, search, path, id);

	*image = NULL;
	return elf ? wrap(image, elf, path, search) : ret;
}

void pfr_image_free(struct pfr_image *image)
{
	if (!image)
		return;
	pfr_lines_free(image->lines);
	pfr_cfi_free(image->eh_frame);
	pfr_cfi_free(image->debug_frame);
	pfr_symbols_free(&image->symbols);
	pfr_elf_free(image->elf);
	free(image);
}

const struct stat *pfr_image_status(const struct pfr_image *image)
{
	return pfr_elf_status(image->elf);
}

int pfr_image_fd(const struct pfr_image *image)
{
	return pfr_elf_fd(image->elf);
}

bool pfr_image_readable(const struct pfr_image *image)
{
	return pfr_elf_unchanged_fd(image->elf) >= 0;
}

void pfr_image_close(struct pfr_image *image)
{
	pfr_elf_close(image->elf);
}

void pfr_image_reopen(struct pfr_image *image, struct pfr_image *same)
{
	pfr_elf_reopen(image->elf, same->elf);
}

uint16_t pfr_image_machine(const struct pfr_image *image)
{
	return image->headers->machine;
}

uint64_t pfr_image_entry(const struct pfr_image *image)
{
	return image->headers->entry;
}

const struct perfring_build_id *pfr_image_build_id(const struct pfr_image *image)
{
	return &image->headers->build_id;
}

bool pfr_image_address(const struct pfr_image *image, uint64_t offset, uint64_t *address)
{
	PFR_FOR_EACH(segment, &image->headers->segments) {
		const uint64_t into = offset - segment->extent.offset;

		if (segment->executable && into < segment->extent.size) {
			*address = segment->extent.address + into;
			return true;
		}
	}
	return false;
}

struct pfr_extent pfr_image_extent(const struct pfr_image *image, uint64_t address)
{
	return pfr_elf_extent(image->elf, address);
}

struct pfr_extent pfr_image_code_segment(const struct pfr_image *image, uint64_t address)
{
	PFR_FOR_EACH(segment, &image->headers->segments)
		if (segment->executable && pfr_extent_holds(&segment->extent, address))
			return segment->extent;
	return (struct pfr_extent){ 0 };
}

size_t pfr_image_read(const struct pfr_image *image, uint64_t address, void *bytes, size_t size)
{
	const struct pfr_extent extent = pfr_elf_extent(image->elf, address);

	memset(bytes, 0, size);
	return pfr_file_read(pfr_elf_fd(image->elf), extent.offset, bytes,
			     (size_t)PFR_MIN(size, extent.size));
}

static int open_debug_file(struct pfr_elf **found, const struct pfr_image *image)
{
	*found = NULL;
	if (!image->search)
		return 0;
	return pfr_locate_debug_file(found, image->search, image->elf, image->path);
}

static int load_eh_frame(struct pfr_image *image)
{
	return image->eh_frame ? 0 : pfr_cfi_new_eh_frame(&image->eh_frame, image->elf);
}

/* Replaces `*cfi` if there is a debug file. */
static int load_separate_debug_frame(const struct pfr_image *image, struct pfr_cfi **cfi)
{
	struct pfr_elf *debug;
	int ret = open_debug_file(&debug, image);

	if (!debug)
		return ret;
	pfr_cfi_free(*cfi);
	*cfi = NULL;
	ret = pfr_cfi_new_debug_frame(cfi, debug);
	pfr_elf_free(debug);
	return ret;
}

static int load_debug_frame(struct pfr_image *image)
{
	struct pfr_cfi *cfi;

	if (image->debug_frame)
		return 0;

	int ret = pfr_cfi_new_debug_frame(&cfi, image->elf);

	if (ret < 0)
		return ret;
	if (!pfr_cfi_frames(cfi)->bytes && image->headers->machine != EM_NONE)
		ret = load_separate_debug_frame(image, &cfi);
	if (ret < 0) {
		pfr_cfi_free(cfi);
		return ret;
	}
	image->debug_frame = cfi;
	return 0;
}

int pfr_image_eh_frame(struct pfr_image *image, const struct pfr_section **frames,
		       const struct pfr_section **header)
{
	static const struct pfr_section empty = { 0 };
	const int ret = load_eh_frame(image);

	*frames = ret < 0 ? &empty : pfr_cfi_frames(image->eh_frame);
	*header = ret < 0 ? NULL : pfr_cfi_header(image->eh_frame);
	return ret;
}

int pfr_cfi_row(struct pfr_image *image, uint64_t address, struct pfr_row *row)
{
	int ret = load_eh_frame(image);

	if (ret < 0)
		return ret;
	if (pfr_cfi_find_row(image->eh_frame, address, row)) {
		row->is_from_eh_frame = true;
		return 1;
	}
	ret = load_debug_frame(image);
	if (ret < 0)
		return ret;
	return pfr_cfi_find_row(image->debug_frame, address, row);
}

static int add_separate_symbols(struct pfr_image *image)
{
	struct pfr_elf *debug;
	int ret = open_debug_file(&debug, image);

	if (ret < 0)
		return ret;
	if (!debug)
		ret = pfr_mini_debug_open(&debug, image->elf);
	if (!debug)
		return ret;
	ret = pfr_symtab_add_symbols(&image->symbols, debug);
	pfr_elf_free(debug);
	return ret;
}

static int read_symbols(struct pfr_image *image)
{
	struct pfr_symbols *symbols = &image->symbols;
	const int has_full_table = pfr_symtab_add_symbols(symbols, image->elf);

	if (has_full_table < 0)
		return has_full_table;

	int ret = has_full_table ? 0 : add_separate_symbols(image);

	if (ret < 0)
		return ret;
	if (!pfr_ranges_sort(&symbols->ranges))
		return -ENOMEM;
	ret = pfr_symtab_add_stubs(symbols, image->elf);
	if (ret < 0)
		return ret;
	return pfr_ranges_sort(&symbols->ranges) ? 0 : -ENOMEM;
}

int pfr_image_load_symbols(struct pfr_image *image)
{
	if (image->symbols.loaded)
		return 0;

	const int ret = read_symbols(image);
	/* A file that was rewritten meanwhile may have given another program's names. */
	const bool was_rewritten = pfr_image_fd(image) >= 0 && !pfr_image_readable(image);

	if (ret < 0 || was_rewritten)
		pfr_symbols_free(&image->symbols);
	image->symbols.loaded = ret == 0;
	return ret;
}

const struct pfr_symbols *pfr_image_symbols(const struct pfr_image *image)
{
	return &image->symbols;
}

int pfr_image_symbol(struct pfr_image *image, uint64_t address, const struct pfr_range **symbol)
{
	struct pfr_row row;
	int ret = pfr_image_load_symbols(image);

	*symbol = pfr_symbols_find(&image->symbols, address);
	if (!*symbol || !(*symbol)->open_ended)
		return ret;
	/* The symbol has no size. An unwind entry that begins after it is another function's. */
	ret = pfr_cfi_row(image, address, &row);
	if (ret > 0 && row.function > (*symbol)->start)
		*symbol = NULL;
	return PFR_MIN(ret, 0);
}

int pfr_image_load(struct pfr_image *image)
{
	int ret = pfr_image_load_symbols(image);

	if (ret < 0)
		return ret;
	ret = load_eh_frame(image);
	if (ret < 0)
		return ret;
	return load_debug_frame(image);
}

int pfr_image_lines(struct pfr_image *image, uint64_t address,
		    struct pfr_line lines[PFR_INLINE_LIMIT])
{
	if (!image->lines) {
		const int ret =
			pfr_lines_new(&image->lines, image->search, image->elf, image->path);

		if (ret < 0)
			return ret;
	}

	const int count = pfr_lines_find(image->lines, address, lines);

	if (count < 0) {
		pfr_lines_free(image->lines);
		image->lines = NULL;
	}
	return count;
}

bool pfr_image_has_loaded_lines(const struct pfr_image *image)
{
	return image->lines;
}
