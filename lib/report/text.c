// SPDX-License-Identifier: MIT
#include "report/text.h"

#define LONGEST_CHARACTER 4U
#define PIECE 4096U
#define REPLACEMENT_CHARACTER 0xfffdU

static const char *const replacements[][128] = {
	[PFR_TEXT_JSON] = { ['"'] = "\\\"", ['\\'] = "\\\\" },
	[PFR_TEXT_XML] = { ['&'] = "&amp;",
			   ['<'] = "&lt;",
			   ['>'] = "&gt;",
			   ['"'] = "&quot;",
			   ['\''] = "&#39;" },
	[PFR_TEXT_FOLDED] = { [';'] = ":" },
};

/* Controls, line separators, direction marks, and the two code points that XML forbids. */
static const struct {
	uint32_t first, last;
} unsafe_ranges[] = {
	{ 0, 0x1f },	    { 0x7f, 0x9f },	{ 0x61c, 0x61c },   { 0x200e, 0x200f },
	{ 0x2028, 0x202e }, { 0x2066, 0x2069 }, { 0xfffe, 0xffff },
};

static bool is_unsafe(uint32_t code)
{
	for (size_t i = 0; i < PFR_COUNT(unsafe_ranges); i++)
		if (code >= unsafe_ranges[i].first && code <= unsafe_ranges[i].last)
			return true;
	return false;
}

static bool is_continuation(unsigned char byte)
{
	return (byte & 0xc0) == 0x80;
}

static bool is_surrogate(uint32_t code)
{
	return code >= 0xd800 && code <= 0xdfff;
}

/* Returns how many bytes a UTF-8 character has that starts with `byte`, or 0 if none does. */
static size_t announced_length(unsigned char byte)
{
	if (byte < 0x80)
		return 1;
	if (is_continuation(byte) || byte > 0xf4)
		return 0;
	if (byte < 0xe0)
		return 2;
	return byte < 0xf0 ? 3 : 4;
}

/* Returns the length of the UTF-8 character at `bytes`, or 0 if there is no valid one. */
static size_t decode(const unsigned char *bytes, size_t size, uint32_t *code)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const size_t length = announced_length(bytes[0]);

	*code = bytes[0];
	if (length <= 1)
		return length;
	if (length > size)
		return 0;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if (!is_continuation(bytes[i]))
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	if (*code < least[length] || *code > 0x10ffff || is_surrogate(*code))
		return 0;
	return length;
}

static char *put_escape(char *out, char letter, uint32_t code, int digits)
{
	*out++ = '\\';
	*out++ = letter;
	while (digits-- > 0)
		*out++ = "0123456789abcdef"[(code >> 4 * digits) & 15];
	return out;
}

/* Escapes the character at `*next`, and steps over it. */
static char *escape_one(char *out, const char **next, const char *end, enum pfr_text_style style)
{
	const unsigned char *bytes = (const unsigned char *)*next;
	uint32_t code;
	size_t length = decode(bytes, (size_t)(end - *next), &code);
	const bool is_valid = length > 0;

	if (!is_valid)
		length = 1;
	*next += length;
	if (is_valid && !is_unsafe(code)) {
		const char *replacement = length == 1 ? replacements[style][code] : NULL;

		if (replacement)
			return mempcpy(out, replacement, strlen(replacement));
		return mempcpy(out, bytes, length);
	}
	if (style == PFR_TEXT_JSON)
		return put_escape(out, 'u', is_valid ? code : REPLACEMENT_CHARACTER, 4);
	for (size_t i = 0; i < length; i++)
		out = put_escape(out, 'x', bytes[i], 2);
	return out;
}

static bool stays_as_it_is(unsigned char byte, enum pfr_text_style style)
{
	return byte >= ' ' && byte <= '~' && !replacements[style][byte];
}

/* Escapes the characters that start before `stop`, and steps over them. */
static PFR_ALWAYS_INLINE char *escape_until(char *out, const char **next, const char *stop,
					    const char *end, enum pfr_text_style style)
{
	const char *at = *next;

	while (at < stop) {
		const char byte = *at;

		if (PFR_LIKELY(stays_as_it_is((unsigned char)byte, style))) {
			*out++ = byte;
			at++;
			continue;
		}
		*next = at;
		out = escape_one(out, next, end, style);
		at = *next;
	}
	*next = at;
	return out;
}

char *pfr_text_escape(char *out, const char *bytes, size_t size, enum pfr_text_style style)
{
	const char *end = bytes + size;

	return escape_until(out, &bytes, end, end, style);
}

void pfr_text_put(struct pfr_sink *sink, const char *bytes, size_t size, enum pfr_text_style style)
{
	for (const char *end = bytes + size; bytes < end;) {
		const size_t piece = PFR_MIN((size_t)(end - bytes), PIECE);
		char *out = pfr_sink_room(sink, PFR_TEXT_ROOM(PIECE + LONGEST_CHARACTER));

		sink->next = escape_until(out, &bytes, bytes + piece, end, style);
	}
}

char *perfring_text_escape(char *buffer, const char *text)
{
	char *end = pfr_text_escape(buffer, text, strlen(text), PFR_TEXT_TERMINAL);

	*end = '\0';
	return end;
}

/*
 * The main blocks of combining marks, East Asian characters and emoji. wcwidth() would need a
 * locale that the program may not have.
 */
static const struct {
	uint32_t first, last;
	size_t columns;
} widths[] = {
	{ 0x300, 0x36f, 0 },	 { 0x1100, 0x115f, 2 },	  { 0x200b, 0x200d, 0 },
	{ 0x2e80, 0xa4cf, 2 },	 { 0xac00, 0xd7a3, 2 },	  { 0xf900, 0xfaff, 2 },
	{ 0xfe00, 0xfe0f, 0 },	 { 0xfe30, 0xfe6f, 2 },	  { 0xff01, 0xff60, 2 },
	{ 0xffe0, 0xffe6, 2 },	 { 0x1f300, 0x1f64f, 2 }, { 0x1f680, 0x1f6ff, 2 },
	{ 0x1f900, 0x1faff, 2 }, { 0x20000, 0x3fffd, 2 },
};

/* Returns how many columns one character takes, once it is escaped. */
static size_t count_columns(const char *escaped, size_t size)
{
	uint32_t code;

	if (decode((const unsigned char *)escaped, size, &code) <= 1)
		return size;
	for (size_t i = 0; i < PFR_COUNT(widths); i++)
		if (code >= widths[i].first && code <= widths[i].last)
			return widths[i].columns;
	return 1;
}

size_t perfring_text_write(FILE *file, const char *text)
{
	size_t columns = 0;

	flockfile(file);
	for (const char *end = text + strlen(text); text < end;) {
		char escaped[PFR_TEXT_ROOM(LONGEST_CHARACTER)];
		const char *last = escape_until(escaped, &text, text + 1, end, PFR_TEXT_TERMINAL);

		for (const char *byte = escaped; byte < last; byte++)
			putc_unlocked(*byte, file);
		columns += count_columns(escaped, (size_t)(last - escaped));
	}
	funlockfile(file);
	return columns;
}
