// SPDX-License-Identifier: MIT
/* printf would take most of the time, so numbers are formatted here. */
#include "line.h"

#include <endian.h>

#include "text.h"

#define LONGEST_NUMBER 24U
#define EIGHT_DIGITS 100000000U
#define PIECE 4096U

void line_flush(struct line *line)
{
	fwrite(line->bytes, 1, line->used, stdout);
	fflush(stdout);
	line->used = 0;
}

static inline char *room(struct line *line, size_t size)
{
	if (size > sizeof(line->bytes) - line->used)
		line_flush(line);
	return line->bytes + line->used;
}

static inline void end_at(struct line *line, const char *end)
{
	line->used = (size_t)(end - line->bytes);
}

void line_put(struct line *line, const char *bytes, size_t size)
{
	for (; size > PIECE; size -= PIECE, bytes += PIECE)
		end_at(line, mempcpy(room(line, PIECE), bytes, PIECE));
	end_at(line, mempcpy(room(line, size), bytes, size));
}

/* Writes the separator and the name, and returns room for `size` bytes after them. */
static inline char *begin(struct line *line, const char *name, size_t size)
{
	char *out = room(line, LINE_LONGEST_NAME + 4 + size);

	if (!line->first)
		*out++ = line->json || !name ? ',' : ' ';
	line->first = false;
	if (!name)
		return out;
	if (line->json)
		*out++ = '"';
	while (*name)
		*out++ = *name++;
	if (line->json)
		*out++ = '"';
	*out++ = line->json ? ':' : '=';
	return out;
}

/* Eight digits at once, as byte values with the first lowest: halve the number, and each half. */
static inline uint64_t split_digits(uint64_t number)
{
	uint64_t parts = number / 10000 | number % 10000 << 32;
	uint64_t high = parts * 5243 >> 19 & 0x0000007f0000007fULL;

	parts = high | (parts - high * 100) << 16;
	high = parts * 103 >> 10 & 0x000f000f000f000fULL;
	return high | (parts - high * 10) << 8;
}

static inline char *put_digits(char *out, uint64_t number, bool padded)
{
	const uint64_t digits = split_digits(number);
	const int zeros = padded ? 0 : __builtin_ctzll(digits | 1ULL << 56) / 8;
	const uint64_t text = htole64((digits + 0x3030303030303030ULL) >> 8 * zeros);

	memcpy(out, &text, sizeof(text));
	return out + 8 - zeros;
}

static inline char *put_decimal(char *out, uint64_t number)
{
	const uint64_t high = number / EIGHT_DIGITS;

	if (high >= EIGHT_DIGITS)
		out = put_digits(out, high / EIGHT_DIGITS, false);
	if (high > 0)
		out = put_digits(out, high % EIGHT_DIGITS, high >= EIGHT_DIGITS);
	return put_digits(out, number % EIGHT_DIGITS, high > 0);
}

/* Eight digits at once: spread the nibbles over the bytes, then lift those above 9 to letters. */
static inline void put_hex32(char *out, uint64_t half)
{
	half = (half | half << 16) & 0x0000ffff0000ffffULL;
	half = (half | half << 8) & 0x00ff00ff00ff00ffULL;
	half = (half | half << 4) & 0x0f0f0f0f0f0f0f0fULL;

	const uint64_t letters = (half + 0x0606060606060606ULL) >> 4 & 0x0101010101010101ULL;

	half = htobe64(half + 0x3030303030303030ULL + letters * ('a' - '9' - 1));
	memcpy(out, &half, sizeof(half));
}

void line_seconds(struct line *line, uint64_t nanoseconds)
{
	char *out = put_decimal(room(line, (size_t)2 * LONGEST_NUMBER), nanoseconds / 1000000000);

	*out++ = '.';
	*out++ = (char)('0' + nanoseconds / EIGHT_DIGITS % 10);
	end_at(line, put_digits(out, nanoseconds % EIGHT_DIGITS, true));
}

void line_unsigned(struct line *line, const char *name, uint64_t number)
{
	end_at(line, put_decimal(begin(line, name, LONGEST_NUMBER), number));
}

void line_signed(struct line *line, const char *name, int64_t number)
{
	char *out = begin(line, name, 1 + LONGEST_NUMBER);

	*out = '-';
	end_at(line,
	       put_decimal(out + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number));
}

static inline char *put_address(char *out, uint64_t address, bool quoted)
{
	const int zeros = __builtin_clzll(address | 1) / 4;

	*out = '"';
	out += quoted;
	*out++ = '0';
	*out++ = 'x';
	address <<= 4 * zeros;
	put_hex32(out, address >> 32);
	put_hex32(out + 8, (uint32_t)address);
	out += 16 - zeros;
	*out = '"';
	return out + quoted;
}

void line_address(struct line *line, const char *name, uint64_t address)
{
	end_at(line, put_address(begin(line, name, LONGEST_NUMBER), address, line->json));
}

/* A record has under 8,192 words, so they all fit the buffer at once. */
void line_addresses(struct line *line, const char *name, const uint64_t *addresses, size_t count)
{
	const bool quoted = line->json;
	char *out = begin(line, name, 2 + count * LONGEST_NUMBER);

	*out++ = '[';
	for (size_t i = 0; i < count; i++) {
		out = put_address(out, addresses[i], quoted);
		*out++ = ',';
	}
	out -= count > 0;
	*out++ = ']';
	end_at(line, out);
}

void line_indented(struct line *line, const char *bytes, size_t size)
{
	if (size > PIECE) {
		line_text(line, "\t");
		line_put(line, bytes, size);
		line_text(line, "\n");
		return;
	}

	char *out = room(line, size + 2);

	out[0] = '\t';
	out[size + 1] = '\n';
	line->used += size + 2;
	memcpy(out + 1, bytes, size);
}

void line_flag(struct line *line, const char *name, bool flag)
{
	end_at(line, stpcpy(begin(line, name, sizeof("false")), flag ? "true" : "false"));
}

void line_bytes(struct line *line, const char *name, const void *bytes, size_t size)
{
	line_open(line, name, '"');
	for (const unsigned char *byte = bytes; size > 0; size--, byte++) {
		char *out = room(line, 2);

		out[0] = "0123456789abcdef"[*byte >> 4];
		out[1] = "0123456789abcdef"[*byte & 15];
		line->used += 2;
	}
	line_close(line, '"');
}

void line_sized_string(struct line *line, const char *name, const char *text, size_t size)
{
	line_open(line, name, '"');
	while (size > 0) {
		size_t piece = size < PIECE ? size : PIECE;

		/* A piece must not end inside a character. */
		while (piece < size && piece > PIECE - 4 && (text[piece] & 0xc0) == 0x80)
			piece--;
		end_at(line, text_escape(room(line, TEXT_ROOM(piece)), text, piece,
					 line->json ? TEXT_JSON : TEXT_TERMINAL));
		text += piece;
		size -= piece;
	}
	line_close(line, '"');
}

void line_string(struct line *line, const char *name, const char *text)
{
	line_sized_string(line, name, text, strlen(text));
}

void line_open(struct line *line, const char *name, char bracket)
{
	char *out = begin(line, name, 1);

	*out = bracket;
	end_at(line, out + 1);
	line->first = true;
}

void line_close(struct line *line, char bracket)
{
	*room(line, 1) = bracket;
	line->used++;
	line->first = false;
}
