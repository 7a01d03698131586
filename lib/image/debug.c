// SPDX-License-Identifier: MIT
/* Finding an image's separate debug file, on this machine only. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef PFR_HAVE_ELFUTILS
#include <zlib.h>
#endif
#ifdef PFR_HAVE_LZMA
#include <lzma.h>
#endif

#include "image/elf.h"

/* What a candidate must have: the build id if there is one, and otherwise the checksum. */
struct wanted {
	const struct perfring_build_id *id;
	uint32_t checksum;
};

static bool has_checksum(const struct pfr_image *image, uint32_t checksum)
{
#ifdef PFR_HAVE_ELFUTILS
	uint8_t block[16384];
	uLong sum = 0;
	size_t got;

	if (image->status.st_size > PFR_TABLE_LIMIT)
		return false;
	for (uint64_t at = 0; (got = pfr_file_read(image->fd, at, block, sizeof(block))); at += got)
		sum = crc32(sum, block, (uInt)got);
	return sum == checksum;
#else
	(void)image, (void)checksum;
	return false;
#endif
}

/* Takes `fd`, which may be an error, as `*found` if it is the wanted file. */
static int consider(struct pfr_image **found, int fd, const struct wanted *wanted)
{
	const int result = fd < 0 ? fd : pfr_image_new(found, fd, "", NULL);

	if (result == 0 && !(wanted->id->size ? pfr_build_id_equal(wanted->id, &(*found)->build_id)
					      : has_checksum(*found, wanted->checksum))) {
		pfr_image_free(*found);
		*found = NULL;
	}
	return pfr_shortage(result);
}

int pfr_image_by_build_id(struct pfr_image **found, const struct pfr_search *search,
			  const struct perfring_build_id *id, const char *suffix)
{
	const struct wanted wanted = { .id = id };
	char hex[2 * sizeof(id->bytes) + 1];
	int result = 0;

	*found = NULL;
	if (!search || id->size < 2)
		return 0;
	for (size_t i = 0; i < id->size && i < sizeof(id->bytes); i++)
		snprintf(hex + 2 * i, 3, "%02x", id->bytes[i]);
	for (size_t i = 0; result == 0 && !*found && i < search->folders.count; i++)
		result = consider(found,
				  pfr_file_open(0, "%s/.build-id/%.2s/%s%s",
						search->folders.items[i], hex, hex + 2, suffix),
				  &wanted);
	return result;
}

static int follow_link(struct pfr_image **found, const struct pfr_image *image, const char *name,
		       const struct wanted *wanted)
{
	const struct pfr_search *search = image->search;
	const char *const roots[] = { search->sysroot, search->sysroot, "", "" };
	const char *slash = strrchr(image->path, '/');
	const int length = slash ? (int)(slash - image->path) : 0;
	int result = 0;

	for (size_t i = 0; result == 0 && !*found && i < PFR_COUNT(roots); i++) {
		result = consider(found,
				  pfr_file_open(0, "%s%.*s/%s%s", roots[i], length, image->path,
						i % 2 ? ".debug/" : "", name),
				  wanted);
		/* The link often has the name of the stripped file itself. */
		if (*found && pfr_file_unchanged((*found)->fd, &image->status)) {
			pfr_image_free(*found);
			*found = NULL;
		}
	}
	/* Under the file's own folder within each debug folder, then at its top. */
	for (size_t i = 0; result == 0 && !*found && i < 2 * search->folders.count; i++)
		result = consider(found,
				  pfr_file_open(0, "%s%.*s/%s", search->folders.items[i / 2],
						i % 2 ? 0 : length, image->path, name),
				  wanted);
	return result;
}

int pfr_image_debug_file(struct pfr_image **found, const struct pfr_image *image)
{
	struct wanted wanted = { .id = &image->build_id };
	struct pfr_section link;
	int result = pfr_image_by_build_id(found, image->search, &image->build_id, ".debug");

	if (result < 0 || *found || !image->search)
		return result;
	result = pfr_elf_section(image, ".gnu_debuglink", &link);
	/* A file name, padded, then a CRC-32. */
	if (link.size > 4 && memchr(link.bytes, '\0', link.size - 4) &&
	    !strchr((const char *)link.bytes, '/')) {
		memcpy(&wanted.checksum, link.bytes + link.size - 4, 4);
		result = follow_link(found, image, (const char *)link.bytes, &wanted);
	}
	free(link.bytes);
	return result;
}

int pfr_image_shared_debug_file(struct pfr_image **found, const struct pfr_image *holder,
				const struct pfr_search *search, const char *path,
				const struct perfring_build_id *id)
{
	const struct wanted wanted = { .id = id };
	const int result = pfr_image_by_build_id(found, search, id, ".debug");
	char link[64], folder[PATH_MAX] = "";

	if (result < 0 || *found || !search || id->size == 0)
		return result;
	if (path[0] == '/')
		return consider(found, pfr_file_open(0, "%s%s", search->sysroot, path), &wanted);
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", holder->fd);
	if (readlink(link, folder, sizeof(folder) - 1) < 0)
		return 0;
	return consider(found, pfr_file_open(0, "%s/%s", dirname(folder), path), &wanted);
}

int pfr_image_mini_debug_file(struct pfr_image **found, const struct pfr_image *image)
{
	*found = NULL;
#ifdef PFR_HAVE_LZMA
	PFR_VECTOR(uint8_t) plain = { 0 };
	lzma_stream stream = LZMA_STREAM_INIT;
	struct pfr_section packed;
	int result = pfr_elf_section(image, ".gnu_debugdata", &packed);

	if (!packed.bytes)
		return result;

	lzma_ret status = lzma_stream_decoder(&stream, PFR_TABLE_LIMIT / 4, 0);

	stream.next_in = packed.bytes;
	stream.avail_in = packed.size;
	while (status == LZMA_OK && plain.count < PFR_TABLE_LIMIT / 4) {
		if (!PFR_VECTOR_RESERVE(&plain, plain.count + 65536)) {
			status = LZMA_MEM_ERROR;
			break;
		}
		stream.next_out = plain.items + plain.count;
		stream.avail_out = plain.capacity - plain.count;
		status = lzma_code(&stream, LZMA_FINISH);
		plain.count = plain.capacity - stream.avail_out;
	}
	if (status == LZMA_STREAM_END) {
		const int fd = pfr_file_from_memory(plain.items, plain.count);

		result = fd < 0 ? fd : pfr_image_new(found, fd, "", NULL);
	}
	lzma_end(&stream);
	free(packed.bytes);
	free(plain.items);
	return status == LZMA_MEM_ERROR ? -ENOMEM : pfr_shortage(result);
#else
	(void)image;
	return 0;
#endif
}
