// SPDX-License-Identifier: MIT
#include "file/read/decompress.h"

#include "file/read/limits.h"

#ifdef PFR_HAVE_ZSTD

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

struct pfr_decompressor {
	ZSTD_DCtx *zstd;
	uint64_t allowed; /* how many more bytes may come out */
};

int pfr_decompressor_check_built(struct perfring_error *error)
{
	(void)error;
	return 0;
}

int pfr_decompressor_new(struct pfr_decompressor **decompressor, struct perfring_error *error)
{
	struct pfr_decompressor *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->allowed = PFR_FILE_UNPACK_ALLOWANCE;
	made->zstd = ZSTD_createDCtx();
	if (!made->zstd) {
		free(made);
		return PFR_NO_MEMORY(error);
	}
	*decompressor = made;
	return 0;
}

void pfr_decompressor_free(struct pfr_decompressor *decompressor)
{
	if (!decompressor)
		return;
	ZSTD_freeDCtx(decompressor->zstd);
	free(decompressor);
}

ssize_t pfr_decompress(struct pfr_decompressor *decompressor, struct pfr_cursor *compressed,
		       void *room, size_t size, struct perfring_error *error)
{
	ZSTD_inBuffer in = { compressed->at, pfr_cursor_left(compressed), 0 };
	ZSTD_outBuffer out = { room, size, 0 };
	const size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);

	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return PFR_NO_MEMORY(error);
	if (ZSTD_isError(result))
		return PFR_FAIL(error, EBADMSG, "cannot decompress: %s", ZSTD_getErrorName(result));
	pfr_cursor_take(compressed, in.pos);
	decompressor->allowed += (uint64_t)in.pos * PFR_FILE_UNPACK_RATIO;
	if (out.pos > decompressor->allowed)
		return PFR_FAIL(error, EFBIG, "compressed data grows past the limit of %u times",
				PFR_FILE_UNPACK_RATIO);
	decompressor->allowed -= out.pos;
	return (ssize_t)out.pos;
}

#else

int pfr_decompressor_check_built(struct perfring_error *error)
{
	return PFR_NOT_BUILT(error, "a compressed recording", "zstd");
}

int pfr_decompressor_new(struct pfr_decompressor **decompressor, struct perfring_error *error)
{
	*decompressor = NULL;
	return pfr_decompressor_check_built(error);
}

void pfr_decompressor_free(struct pfr_decompressor *decompressor)
{
	(void)decompressor;
}

ssize_t pfr_decompress(struct pfr_decompressor *decompressor, struct pfr_cursor *compressed,
		       void *room, size_t size, struct perfring_error *error)
{
	(void)decompressor, (void)compressed, (void)room, (void)size;
	return pfr_decompressor_check_built(error);
}

#endif
