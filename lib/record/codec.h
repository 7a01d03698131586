/* SPDX-License-Identifier: MIT */
/*
 * A bounds-checked pass over a record's bytes that reads, writes or byte-swaps each field, so that
 * format.h states every layout once. After a fault each further step does nothing, so callers check
 * only at the end.
 */
#ifndef PFR_RECORD_CODEC_H
#define PFR_RECORD_CODEC_H

#include <byteswap.h>
#include <string.h>

#include <perfring/record.h>

#include "base/compiler.h"

enum pfr_pass {
	PFR_DECODE,
	PFR_ENCODE,
	PFR_SWAP_TO_NATIVE,
	PFR_SWAP_TO_FOREIGN,
};

struct pfr_codec {
	enum pfr_pass pass;
	unsigned char *bytes; /* NULL to encode only for the size */
	size_t at;	      /* the offset of the next field */
	size_t size;
	const char *fault;   /* the first thing that was wrong, or NULL */
	bool short_branches; /* see pfr_format_branches */
};

static const char pfr_codec_overrun[] = "a record is too short for its fields";

static inline bool pfr_codec_swaps(const struct pfr_codec *codec)
{
	return codec->pass == PFR_SWAP_TO_NATIVE || codec->pass == PFR_SWAP_TO_FOREIGN;
}

static inline void pfr_codec_fail(struct pfr_codec *codec, const char *fault)
{
	if (!codec->fault)
		codec->fault = fault;
	codec->at = codec->size;
}

/* Steps over `count` items. Returns their bytes, or NULL after an overrun or with no buffer. */
static inline unsigned char *pfr_codec_take(struct pfr_codec *codec, uint64_t count, size_t each)
{
	const size_t start = codec->at;

	if (PFR_UNLIKELY(count > (codec->size - start) / each)) {
		pfr_codec_fail(codec, pfr_codec_overrun);
		return NULL;
	}
	codec->at += (size_t)count * each;
	return codec->bytes ? codec->bytes + start : NULL;
}

static inline void pfr_codec_reverse(unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		const unsigned char low = bytes[i];

		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = low;
	}
}

/* Encoding stores `*value`. The other passes load it, always in the native byte order. */
static PFR_ALWAYS_INLINE void pfr_codec_integer(struct pfr_codec *codec, void *value, size_t size)
{
	unsigned char *bytes = pfr_codec_take(codec, 1, size);

	if (!bytes)
		return;
	if (codec->pass == PFR_SWAP_TO_NATIVE)
		pfr_codec_reverse(bytes, size);
	if (codec->pass == PFR_ENCODE)
		memcpy(bytes, value, size);
	else
		memcpy(value, bytes, size);
	if (codec->pass == PFR_SWAP_TO_FOREIGN)
		pfr_codec_reverse(bytes, size);
}

#define PFR_FIELD(codec, lvalue) pfr_codec_integer(codec, &(lvalue), sizeof(lvalue))

/* Steps over padding, which encoding fills with zeros. */
static inline void pfr_codec_skip(struct pfr_codec *codec, uint64_t size)
{
	unsigned char *bytes = pfr_codec_take(codec, size, 1);

	if (bytes && codec->pass == PFR_ENCODE)
		memset(bytes, 0, (size_t)size);
}

/* Pads to a whole word. In a record that is read, a size has already covered the padding. */
static inline void pfr_codec_align(struct pfr_codec *codec)
{
	if (codec->pass == PFR_ENCODE)
		pfr_codec_skip(codec, (8 - codec->at % 8) % 8);
}

/*
 * Passes over an array that a view points to, and returns the pointer for the view. Encoding writes
 * `items`, or zeros if that is NULL. Swapping changes only items that consist of whole words.
 */
static inline const void *pfr_codec_array(struct pfr_codec *codec, const void *items,
					  uint64_t count, size_t each)
{
	const bool holds_words = each % 8 == 0;

	if (holds_words && codec->at % 8 != 0)
		pfr_codec_fail(codec, "a record has an array that is not 8-byte aligned");

	unsigned char *bytes = pfr_codec_take(codec, count, each);

	if (!bytes)
		return codec->pass == PFR_ENCODE ? items : NULL;

	const size_t size = (size_t)count * each;

	if (codec->pass == PFR_ENCODE && items)
		memcpy(bytes, items, size);
	else if (codec->pass == PFR_ENCODE)
		memset(bytes, 0, size);
	else if (pfr_codec_swaps(codec) && holds_words)
		for (size_t i = 0; i < size; i += 8)
			pfr_codec_reverse(bytes + i, 8);
	return bytes;
}

/* Passes over a u64 count, and then that many items. */
static inline const void *pfr_codec_counted(struct pfr_codec *codec, const void *items,
					    size_t *count, size_t each)
{
	uint64_t stated = *count;

	PFR_FIELD(codec, stated);
	*count = (size_t)stated;
	return pfr_codec_array(codec, items, stated, each);
}

/* Passes over a short array of which the view holds a copy. */
static inline void pfr_codec_copy(struct pfr_codec *codec, void *copy, size_t size)
{
	const void *bytes = pfr_codec_array(codec, copy, size, 1);

	if (bytes && codec->pass != PFR_ENCODE)
		memcpy(copy, bytes, size);
}

/* Passes over a string, which is always the last field before the trailer. */
static inline const char *pfr_codec_string(struct pfr_codec *codec, const char *text)
{
	if (codec->pass == PFR_ENCODE) {
		pfr_codec_array(codec, text, text ? strlen(text) + 1 : 1, 1);
		pfr_codec_align(codec);
		return text;
	}
	text = (const char *)codec->bytes + codec->at;
	if (!memchr(text, '\0', codec->size - codec->at))
		pfr_codec_fail(codec, "a record has a string with no end");
	return text;
}

#endif
