/* SPDX-License-Identifier: MIT */
/* Reads little-endian DWARF. Past the end it gives zeros and stays failed, so check once, after. */
#ifndef PFR_IMAGE_CURSOR_H
#define PFR_IMAGE_CURSOR_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct pfr_cursor {
	const uint8_t *at, *end;
	bool failed;
};

/* Splits off the next `size` bytes. */
static inline struct pfr_cursor pfr_take(struct pfr_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (size > (uint64_t)(cursor->end - start)) {
		*cursor = (struct pfr_cursor){ cursor->end, cursor->end, true };
		return *cursor;
	}
	cursor->at += size;
	return (struct pfr_cursor){ start, cursor->at, false };
}

static inline uint64_t pfr_unsigned(struct pfr_cursor *cursor, unsigned int size)
{
	const struct pfr_cursor bytes = pfr_take(cursor, size);
	uint64_t value = 0;

	if (!bytes.failed)
		memcpy(&value, bytes.at, size);
	return le64toh(value);
}

static inline uint64_t pfr_sign_extend(uint64_t value, unsigned int bits)
{
	const uint64_t sign = 1ULL << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* Signed values come as two's complement, so that sums wrap instead of overflowing. */
static inline uint64_t pfr_signed(struct pfr_cursor *cursor, unsigned int size)
{
	return pfr_sign_extend(pfr_unsigned(cursor, size), 8 * size);
}

static inline uint64_t pfr_leb(struct pfr_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned int bits = 0;

	do {
		byte = pfr_unsigned(cursor, 1);
		value |= (byte & 0x7f) << bits;
		bits += 7;
	} while (byte & 0x80 && bits < 64);
	return is_signed && bits < 64 ? pfr_sign_extend(value, bits) : value;
}

#endif
