/* SPDX-License-Identifier: MIT */
/*
 * Reads fields from bytes that cannot be trusted. Past the end, a cursor gives zeros and stays
 * failed, so a parser reads all of its fields and then checks once.
 */
#ifndef PFR_BASE_CURSOR_H
#define PFR_BASE_CURSOR_H

#include <byteswap.h>
#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct pfr_cursor {
	const uint8_t *at, *end;
	bool failed;
	bool swapped; /* pfr_cursor_u16() and its like reverse the bytes */
};

static inline struct pfr_cursor pfr_cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes;

	return (struct pfr_cursor){ .at = start, .end = start + size };
}

static inline size_t pfr_cursor_left(const struct pfr_cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void pfr_cursor_fail(struct pfr_cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Splits off the next `size` bytes. If there are fewer, both cursors fail. */
static inline struct pfr_cursor pfr_cursor_take(struct pfr_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (size > pfr_cursor_left(cursor)) {
		pfr_cursor_fail(cursor);
		return *cursor;
	}
	cursor->at += size;
	return (struct pfr_cursor){ .at = start, .end = cursor->at, .swapped = cursor->swapped };
}

static inline void pfr_cursor_copy(struct pfr_cursor *cursor, void *field, size_t size)
{
	const struct pfr_cursor bytes = pfr_cursor_take(cursor, size);

	if (bytes.failed)
		memset(field, 0, size);
	else
		memcpy(field, bytes.at, size);
}

/* Numbers in the byte order of the machine that wrote them, as in perf.data. */

static inline uint16_t pfr_cursor_u16(struct pfr_cursor *cursor)
{
	uint16_t number;

	pfr_cursor_copy(cursor, &number, sizeof(number));
	return cursor->swapped ? bswap_16(number) : number;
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

/*
 * Little-endian numbers of 1 to 8 bytes, as in DWARF and machine code. Signed ones come as two's
 * complement, so that sums wrap instead of overflowing.
 */

static inline uint64_t pfr_sign_extend(uint64_t value, unsigned int bits)
{
	const uint64_t sign = 1ULL << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static inline uint64_t pfr_cursor_unsigned(struct pfr_cursor *cursor, unsigned int size)
{
	const struct pfr_cursor bytes = pfr_cursor_take(cursor, size);
	uint64_t value = 0;

	if (!bytes.failed)
		memcpy(&value, bytes.at, size);
	return le64toh(value);
}

static inline uint64_t pfr_cursor_signed(struct pfr_cursor *cursor, unsigned int size)
{
	return pfr_sign_extend(pfr_cursor_unsigned(cursor, size), 8 * size);
}

/* DWARF's LEB128: seven bits in each byte, whose top bit says that another follows. */
static inline uint64_t pfr_cursor_leb(struct pfr_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned int bits = 0;

	do {
		byte = pfr_cursor_unsigned(cursor, 1);
		value |= (byte & 0x7f) << bits;
		bits += 7;
	} while (byte & 0x80 && bits < 64);
	return is_signed && bits < 64 ? pfr_sign_extend(value, bits) : value;
}

/* Text, which ends at a NUL or with the cursor. None of these moves the cursor. */

static inline size_t pfr_cursor_text_length(const struct pfr_cursor *text)
{
	return strnlen((const char *)text->at, pfr_cursor_left(text));
}

static inline bool pfr_cursor_starts_with(const struct pfr_cursor *text, const char *prefix)
{
	const size_t length = strlen(prefix);

	return pfr_cursor_left(text) >= length && memcmp(text->at, prefix, length) == 0;
}

/* Copies as much of the text as fits before a NUL. */
static inline void pfr_cursor_copy_text(const struct pfr_cursor *text, char *copy, size_t capacity)
{
	size_t length = pfr_cursor_text_length(text);

	if (length >= capacity)
		length = capacity - 1;
	memcpy(copy, text->at, length);
	copy[length] = '\0';
}

#endif
