/* SPDX-License-Identifier: MIT */
/*
 * Numbers as text, eight digits at a time: printf would be most of the cost of a large report.
 * Each function needs PFR_NUMBER_ROOM bytes, which it may all overwrite, and returns the end.
 */
#ifndef PFR_REPORT_DIGITS_H
#define PFR_REPORT_DIGITS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

#define PFR_NUMBER_ROOM 48U
#define PFR_MOST_PLACES 19U
#define PFR_EIGHT_DIGITS 100000000U
#define PFR_EIGHT_ZEROS 0x3030303030303030ULL

/*
 * Returns the eight digits of `number` as the bytes of a word, the first digit lowest. It splits
 * the number in two, then each half, then each quarter. The multiplications divide by 100 and 10.
 */
static inline uint64_t pfr_split_digits(uint64_t number)
{
	const uint64_t halves = number / 10000 | (number % 10000) << 32;
	const uint64_t hundreds = (halves * 5243 >> 19) & 0x0000007f0000007fULL;
	const uint64_t quarters = hundreds | (halves - hundreds * 100) << 16;
	const uint64_t tens = (quarters * 103 >> 10) & 0x000f000f000f000fULL;

	return tens | (quarters - tens * 10) << 8;
}

/* Writes digits from pfr_split_digits, less the first `skipped`. */
static inline char *pfr_put_digits(char *out, uint64_t digits, unsigned int skipped)
{
	const uint64_t text = htole64((digits + PFR_EIGHT_ZEROS) >> 8 * skipped);

	memcpy(out, &text, sizeof(text));
	return out + 8 - skipped;
}

/* Writes a number of at most eight digits. */
static inline char *pfr_put_small(char *out, uint64_t number)
{
	const uint64_t digits = pfr_split_digits(number);
	const uint64_t last_digit = 1ULL << 56; /* which is written even if it is 0 */

	return pfr_put_digits(out, digits, (unsigned int)__builtin_ctzll(digits | last_digit) / 8);
}

static PFR_ALWAYS_INLINE char *pfr_put_decimal(char *out, uint64_t number)
{
	if (number < PFR_EIGHT_DIGITS)
		return pfr_put_small(out, number);

	const uint64_t high = number / PFR_EIGHT_DIGITS;

	if (high < PFR_EIGHT_DIGITS) {
		out = pfr_put_small(out, high);
	} else {
		out = pfr_put_small(out, high / PFR_EIGHT_DIGITS);
		out = pfr_put_digits(out, pfr_split_digits(high % PFR_EIGHT_DIGITS), 0);
	}
	return pfr_put_digits(out, pfr_split_digits(number % PFR_EIGHT_DIGITS), 0);
}

/* Writes `number` with a point before its last `places` digits, at most PFR_MOST_PLACES. */
static inline char *pfr_put_fixed_point(char *out, uint64_t number, unsigned int places)
{
	char *end = pfr_put_decimal(out, number);
	const size_t digits = (size_t)(end - out);
	char fraction[PFR_NUMBER_ROOM / 2];

	if (places == 0)
		return end;
	if (digits <= places) {
		memset(out, '0', sizeof(fraction));
		end = pfr_put_decimal(out + places + 1 - digits, number);
	}
	memcpy(fraction, end - places, sizeof(fraction));
	*(end - places) = '.';
	memcpy(end - places + 1, fraction, sizeof(fraction));
	return end + 1;
}

/* Spreads the eight nibbles of `half` over the bytes, and lifts those above 9 to letters. */
static inline void pfr_put_hex32(char *out, uint64_t half)
{
	half = (half | half << 16) & 0x0000ffff0000ffffULL;
	half = (half | half << 8) & 0x00ff00ff00ff00ffULL;
	half = (half | half << 4) & 0x0f0f0f0f0f0f0f0fULL;

	const uint64_t letters = (half + 0x0606060606060606ULL) >> 4 & 0x0101010101010101ULL;
	const uint64_t text = htobe64(half + PFR_EIGHT_ZEROS + letters * ('a' - '9' - 1));

	memcpy(out, &text, sizeof(text));
}

/* Writes "0x" and the digits. */
static inline char *pfr_put_hex(char *out, uint64_t number)
{
	const int zeros = __builtin_clzll(number | 1) / 4;

	*out++ = '0';
	*out++ = 'x';
	number <<= 4 * zeros;
	pfr_put_hex32(out, number >> 32);
	pfr_put_hex32(out + 8, (uint32_t)number);
	return out + 16 - zeros;
}

#endif
