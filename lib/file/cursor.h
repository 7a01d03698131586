/* SPDX-License-Identifier: MIT */
/* Reads fields of either byte order. Past the end they are zeros, and `overrun` is set. */
#ifndef PFR_FILE_CURSOR_H
#define PFR_FILE_CURSOR_H

#include <byteswap.h>
#include <string.h>

#include <perfring/record.h>

struct pfr_cursor {
	const unsigned char *next;
	size_t left;
	bool swapped;
	bool overrun;
};

/* Splits off the next `size` bytes. */
static inline struct pfr_cursor pfr_cursor_take(struct pfr_cursor *cursor, uint64_t size)
{
	struct pfr_cursor taken = { cursor->next, (size_t)size, cursor->swapped, false };

	if (size > cursor->left) {
		cursor->left = taken.left = 0;
		cursor->overrun = taken.overrun = true;
	}
	cursor->next += taken.left;
	cursor->left -= taken.left;
	return taken;
}

static inline void pfr_cursor_copy(struct pfr_cursor *cursor, void *field, size_t size)
{
	const struct pfr_cursor taken = pfr_cursor_take(cursor, size);

	if (taken.overrun)
		memset(field, 0, size);
	else
		memcpy(field, taken.next, size);
}

static inline uint32_t pfr_cursor_u32(struct pfr_cursor *cursor)
{
	uint32_t number;

	pfr_cursor_copy(cursor, &number, sizeof(number));
	return cursor->swapped ? bswap_32(number) : number;
}

static inline uint64_t pfr_cursor_u64(struct pfr_cursor *cursor)
{
	uint64_t number;

	pfr_cursor_copy(cursor, &number, sizeof(number));
	return cursor->swapped ? bswap_64(number) : number;
}

static inline struct perf_event_header pfr_cursor_header(struct pfr_cursor *cursor)
{
	struct perf_event_header header;

	pfr_cursor_copy(cursor, &header, sizeof(header));
	if (cursor->swapped)
		return (struct perf_event_header){ bswap_32(header.type), bswap_16(header.misc),
						   bswap_16(header.size) };
	return header;
}

/* A 32-bit count of items that each take at least `item_size` of the bytes that are left. */
static inline uint32_t pfr_cursor_count(struct pfr_cursor *cursor, size_t item_size)
{
	const uint32_t count = pfr_cursor_u32(cursor);

	if (count <= cursor->left / item_size)
		return count;
	pfr_cursor_take(cursor, UINT64_MAX);
	return 0;
}

/* A string as features hold it: a 32-bit size, then the text and its padding. */
static inline struct pfr_cursor pfr_cursor_string(struct pfr_cursor *cursor)
{
	return pfr_cursor_take(cursor, pfr_cursor_u32(cursor));
}

/* How many bytes come before the first NUL, or before the end. */
static inline size_t pfr_cursor_length(struct pfr_cursor text)
{
	return strnlen((const char *)text.next, text.left);
}

static inline bool pfr_cursor_starts(struct pfr_cursor text, const char *prefix)
{
	return text.left >= strlen(prefix) && memcmp(text.next, prefix, strlen(prefix)) == 0;
}

/* Copies as much of the text as fits, and ends it. */
static inline void pfr_cursor_text(struct pfr_cursor text, char *copy, size_t capacity)
{
	const size_t length = pfr_cursor_length(text);

	*(char *)mempcpy(copy, text.next, length < capacity ? length : capacity - 1) = '\0';
}

#endif
