// SPDX-License-Identifier: MIT
#include "report/gzip.h"

#include <stdlib.h>

#ifdef PFR_HAVE_ZLIB

#define ZLIB_CONST
#include <zlib.h>

/* zlib writes a gzip header when 16 is added to the window's bits. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8
#define PIECE 16384U

struct compressor {
	z_stream stream;
	struct pfr_sink *target;
};

static void run_deflate(struct compressor *compressor, int flush)
{
	z_stream *stream = &compressor->stream;

	do {
		stream->next_out = (Bytef *)pfr_sink_room(compressor->target, PIECE);
		stream->avail_out = PIECE;
		deflate(stream, flush);
		compressor->target->next = (char *)stream->next_out;
	} while (stream->avail_out == 0);
}

static int compress_bytes(const void *bytes, size_t size, void *context)
{
	struct compressor *compressor = context;

	compressor->stream.next_in = bytes;
	compressor->stream.avail_in = (uInt)size;
	run_deflate(compressor, Z_NO_FLUSH);
	return compressor->target->failure;
}

static void compressor_free(struct compressor *compressor)
{
	deflateEnd(&compressor->stream);
	free(compressor);
}

struct pfr_sink *pfr_gzip_new(struct pfr_sink *target)
{
	struct compressor *compressor = calloc(1, sizeof(*compressor));

	if (!compressor)
		return NULL;
	compressor->target = target;
	if (deflateInit2(&compressor->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
			 DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
		free(compressor);
		return NULL;
	}

	struct pfr_sink *gzip = pfr_sink_new(compress_bytes, compressor);

	if (!gzip)
		compressor_free(compressor);
	return gzip;
}

void pfr_gzip_finish(struct pfr_sink *gzip)
{
	pfr_sink_drain(gzip);
	run_deflate(gzip->context, Z_FINISH);
}

void pfr_gzip_free(struct pfr_sink *gzip)
{
	if (!gzip)
		return;
	compressor_free(gzip->context);
	free(gzip);
}

#else

static int pass_on(const void *bytes, size_t size, void *context)
{
	struct pfr_sink *target = context;

	pfr_sink_put(target, bytes, size);
	return target->failure;
}

struct pfr_sink *pfr_gzip_new(struct pfr_sink *target)
{
	return pfr_sink_new(pass_on, target);
}

void pfr_gzip_finish(struct pfr_sink *gzip)
{
	pfr_sink_drain(gzip);
}

void pfr_gzip_free(struct pfr_sink *gzip)
{
	free(gzip);
}

#endif
