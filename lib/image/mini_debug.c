// SPDX-License-Identifier: MIT
#include "image/mini_debug.h"

#ifdef PFR_HAVE_LZMA

#include <lzma.h>

/* Of the decompressed file, and of the decoder's own memory. */
#define SIZE_LIMIT (PFR_TABLE_LIMIT / 4)
#define GROWTH_STEP 65536U

/* Returns a nameless file with the decompressed bytes, or a negative errno. */
static int decompress(const struct pfr_section *compressed)
{
	PFR_VECTOR(uint8_t) plain = { 0 };
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, SIZE_LIMIT, 0);
	int fd;

	stream.next_in = compressed->bytes;
	stream.avail_in = compressed->size;
	while (status == LZMA_OK && plain.count < SIZE_LIMIT) {
		if (!PFR_VECTOR_RESERVE(&plain, plain.count + GROWTH_STEP)) {
			status = LZMA_MEM_ERROR;
			break;
		}
		stream.next_out = plain.items + plain.count;
		stream.avail_out = plain.capacity - plain.count;
		status = lzma_code(&stream, LZMA_FINISH);
		plain.count = plain.capacity - stream.avail_out;
	}
	if (status == LZMA_STREAM_END)
		fd = pfr_file_from_memory(plain.items, plain.count);
	else
		fd = status == LZMA_MEM_ERROR ? -ENOMEM : -EBADMSG;
	lzma_end(&stream);
	free(plain.items);
	return fd;
}

int pfr_mini_debug_open(struct pfr_elf **found, const struct pfr_elf *elf)
{
	struct pfr_section compressed;
	int ret = pfr_elf_section(elf, ".gnu_debugdata", &compressed);

	*found = NULL;
	if (!compressed.bytes)
		return ret;
	ret = pfr_elf_new(found, decompress(&compressed));
	free(compressed.bytes);
	return pfr_shortage(ret);
}

#else

int pfr_mini_debug_open(struct pfr_elf **found, const struct pfr_elf *elf)
{
	(void)elf;
	*found = NULL;
	return 0;
}

#endif
