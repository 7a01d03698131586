// SPDX-License-Identifier: MIT
#include "file/write/compress.h"

#include "base/error.h"
#include "file/format.h"

#define HIGHEST_LEVEL 19

static int check_level(int level, struct perfring_error *error)
{
	if (level < 1 || level > HIGHEST_LEVEL)
		return PFR_FAIL(error, EINVAL, "the compression level is %d, but must be 1 to %d",
				level, HIGHEST_LEVEL);
	return 0;
}

#ifdef PFR_HAVE_ZSTD

#include <zstd.h>

struct pfr_compressor {
	ZSTD_CCtx *zstd;
};

int pfr_compressor_new(struct pfr_compressor **compressor, int level, struct perfring_error *error)
{
	const int ret = check_level(level, error);

	if (ret < 0)
		return ret;

	struct pfr_compressor *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->zstd = ZSTD_createCCtx();
	if (!made->zstd) {
		free(made);
		return PFR_NO_MEMORY(error);
	}
	ZSTD_CCtx_setParameter(made->zstd, ZSTD_c_compressionLevel, level);
	*compressor = made;
	return 0;
}

void pfr_compressor_free(struct pfr_compressor *compressor)
{
	if (!compressor)
		return;
	ZSTD_freeCCtx(compressor->zstd);
	free(compressor);
}

/* Each piece is flushed, since perf fails on a compressed record that gives no bytes. */
static void compress_piece(ZSTD_CCtx *zstd, const void *bytes, size_t size, struct pfr_builder *out)
{
	struct perf_event_header header = { .type = PFR_TOOL_COMPRESSED };
	void *room = pfr_build_room(out, PERFRING_RECORD_SIZE_MAX);
	ZSTD_inBuffer piece = { bytes, size, 0 };
	ZSTD_outBuffer record = { room, PERFRING_RECORD_SIZE_MAX, sizeof(header) };

	if (!room || ZSTD_compressStream2(zstd, &record, &piece, ZSTD_e_flush) != 0) {
		out->failed = true;
		return;
	}
	header.size = (uint16_t)record.pos;
	memcpy(room, &header, sizeof(header));
	out->count += record.pos;
}

void pfr_compress(struct pfr_compressor *compressor, const struct pfr_builder *records,
		  struct pfr_builder *out)
{
	for (size_t at = 0; at < records->count; at += PFR_COMPRESS_PIECE_SIZE)
		compress_piece(compressor->zstd, records->items + at,
			       PFR_MIN(PFR_COMPRESS_PIECE_SIZE, records->count - at), out);
}

#else

int pfr_compressor_new(struct pfr_compressor **compressor, int level, struct perfring_error *error)
{
	const int ret = check_level(level, error);

	*compressor = NULL;
	return ret < 0 ? ret : PFR_NOT_BUILT(error, "a compressed recording", "zstd");
}

void pfr_compressor_free(struct pfr_compressor *compressor)
{
	(void)compressor;
}

void pfr_compress(struct pfr_compressor *compressor, const struct pfr_builder *records,
		  struct pfr_builder *out)
{
	(void)compressor, (void)records;
	out->failed = true;
}

#endif
