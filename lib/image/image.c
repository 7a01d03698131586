// SPDX-License-Identifier: MIT
#include "image/image.h"

#include <string.h>

#include "base/host.h"
#include "image/elf.h"
#include "image/row.h"

int pfr_image_new(struct pfr_image **image, int fd, const char *path,
		  const struct pfr_search *search)
{
	struct pfr_image *made = calloc(1, sizeof(*made));

	*image = NULL;
	if (!made) {
		pfr_close(fd);
		return -ENOMEM;
	}
	made->fd = fd;
	made->path = path;
	made->search = search;

	const int result = fstat(fd, &made->status) == 0 ? pfr_elf_headers(made) : -ENOEXEC;

	if (result < 0)
		pfr_image_free(made);
	else
		*image = made;
	return result;
}

void pfr_image_free(struct pfr_image *image)
{
	if (!image)
		return;
	pfr_lines_free(image->lines);
	pfr_cfi_free(&image->eh_frame);
	pfr_cfi_free(&image->debug_frame);
	pfr_symbols_free(&image->symbols);
	PFR_VECTOR_FREE(&image->segments);
	pfr_close(image->fd);
	free(image);
}

bool pfr_image_readable(const struct pfr_image *image)
{
	return image->fd >= 0 && pfr_file_unchanged(image->fd, &image->status);
}

int pfr_image_load(struct pfr_image *image)
{
	const int result = pfr_image_load_symbols(image);

	return result < 0 ? result : pfr_image_load_cfi(image);
}

bool pfr_image_address(const struct pfr_image *image, uint64_t offset, uint64_t *address)
{
	PFR_FOR_EACH(segment, &image->segments) {
		if (segment->executable && offset - segment->extent.offset < segment->extent.size) {
			*address = offset - segment->extent.offset + segment->extent.address;
			return true;
		}
	}
	return false;
}

struct pfr_extent pfr_image_extent(const struct pfr_image *image, uint64_t address)
{
	PFR_FOR_EACH(segment, &image->segments) {
		const uint64_t into = address - segment->extent.address;

		if (into < segment->extent.size)
			return (struct pfr_extent){ address, segment->extent.offset + into,
						    segment->extent.size - into };
	}
	return (struct pfr_extent){ 0 };
}

size_t pfr_image_read(const struct pfr_image *image, uint64_t address, void *bytes, size_t size)
{
	const struct pfr_extent extent = pfr_image_extent(image, address);

	memset(bytes, 0, size);
	return pfr_file_read(image->fd, extent.offset, bytes, (size_t)PFR_MIN(size, extent.size));
}

int pfr_image_copy(const struct pfr_image *image, struct pfr_extent extent,
		   struct pfr_section *section)
{
	*section = (struct pfr_section){ 0 };
	if (extent.size == 0 || extent.size > PFR_TABLE_LIMIT ||
	    extent.size > (uint64_t)image->status.st_size)
		return 0;

	const size_t size = (size_t)extent.size;
	uint8_t *bytes = malloc(size);

	if (!bytes)
		return -ENOMEM;
	if (pfr_file_read(image->fd, extent.offset, bytes, size) == size &&
	    pfr_image_readable(image))
		*section = (struct pfr_section){ bytes, size, extent.address };
	else
		free(bytes);
	return 0;
}

bool pfr_build_id_equal(const struct perfring_build_id *a, const struct perfring_build_id *b)
{
	for (size_t i = 0; i < sizeof(a->bytes); i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return a->size > 0 && b->size > 0;
}

void pfr_build_id_parse(struct perfring_build_id *id, const void *notes, size_t size)
{
	const uint8_t *bytes = notes;
	Elf32_Nhdr note;

	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		memcpy(&note, bytes + at, sizeof(note));

		const uint64_t name = at + sizeof(note);
		const uint64_t body = name + PFR_ROUND_UP((uint64_t)note.n_namesz, 4);

		if (body + note.n_descsz > size)
			return;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    memcmp(bytes + name, "GNU", 4) == 0) {
			id->size = (uint8_t)PFR_MIN(note.n_descsz, sizeof(id->bytes));
			memcpy(id->bytes, bytes + body, id->size);
			return;
		}
		at = body + PFR_ROUND_UP((uint64_t)note.n_descsz, 4);
	}
}

int pfr_image_new_copy(struct pfr_image **image, const struct pfr_search *search, const char *path,
		       const struct perfring_build_id *id)
{
	static const char *const suffixes[] = { "", "/elf", "/vdso" };
	int ret = 0;

	*image = NULL;
	if (*search->sysroot) {
		const int fd = pfr_file_open(0, "%s/%s", search->sysroot, path);

		ret = pfr_shortage(fd < 0 ? fd : pfr_image_new(image, fd, path, search));
	}
	if (*image && id->size && !pfr_build_id_equal(id, &(*image)->build_id)) {
		pfr_image_free(*image);
		*image = NULL;
	}
	for (size_t i = 0; ret == 0 && !*image && i < PFR_COUNT(suffixes); i++)
		ret = pfr_image_by_build_id(image, search, id, suffixes[i]);
	if (*image) {
		(*image)->path = path;
		(*image)->search = search;
	}
	return ret;
}

uint16_t pfr_image_machine(const struct pfr_image *image)
{
	return image->machine;
}

uint64_t pfr_image_entry(const struct pfr_image *image)
{
	return image->entry;
}

const struct perfring_build_id *pfr_image_build_id(const struct pfr_image *image)
{
	return &image->build_id;
}

const struct stat *pfr_image_status(const struct pfr_image *image)
{
	return &image->status;
}

int pfr_image_fd(const struct pfr_image *image)
{
	return image->fd;
}

void pfr_image_close(struct pfr_image *image)
{
	pfr_close(image->fd);
	image->fd = -1;
}

void pfr_image_reopen(struct pfr_image *image, struct pfr_image *same)
{
	image->fd = same->fd;
	image->status = same->status;
	same->fd = -1;
}

const struct pfr_symbols *pfr_image_symbols(const struct pfr_image *image)
{
	return &image->symbols;
}

bool pfr_image_has_loaded_lines(const struct pfr_image *image)
{
	return image->lines;
}

struct pfr_extent pfr_image_code_segment(const struct pfr_image *image, uint64_t address)
{
	PFR_FOR_EACH(segment, &image->segments)
		if (segment->executable && address - segment->extent.address < segment->extent.size)
			return segment->extent;
	return (struct pfr_extent){ 0 };
}
