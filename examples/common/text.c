// SPDX-License-Identifier: MIT
#include "text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LONGEST_CHARACTER 4

static bool continues(unsigned char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Returns the length of the UTF-8 character at `bytes`, or 0 if there is no valid one. */
static size_t decode(const unsigned char *bytes, size_t size, uint32_t *code)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (continues(bytes[0]) || bytes[0] > 0xf4 || length > size)
		return 0;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if (!continues(bytes[i]))
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Controls, line separators, direction marks, and the two code points that XML forbids. */
static bool unsafe(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static const char *const replacements[][128] = {
	[TEXT_JSON] = { ['"'] = "\\\"", ['\\'] = "\\\\" },
	[TEXT_XML] = { ['&'] = "&amp;",
		       ['<'] = "&lt;",
		       ['>'] = "&gt;",
		       ['"'] = "&quot;",
		       ['\''] = "&#39;" },
	[TEXT_FOLDED] = { [';'] = ":" },
};

static char *put_code(char *out, char letter, uint32_t code, int digits)
{
	*out++ = '\\';
	*out++ = letter;
	while (digits-- > 0)
		*out++ = "0123456789abcdef"[code >> 4 * digits & 15];
	return out;
}

/* Escapes the character at `*next`, and steps over it. */
static char *escape_one(char *out, const char **next, const char *end, enum text_style style)
{
	const unsigned char *bytes = (const unsigned char *)*next;
	uint32_t code;
	const size_t length = decode(bytes, (size_t)(end - *next), &code);

	*next += length ? length : 1;
	if (length == 0 || unsafe(code)) {
		if (style == TEXT_JSON)
			return put_code(out, 'u', length ? code : 0xfffd, 4);
		while (bytes < (const unsigned char *)*next)
			out = put_code(out, 'x', *bytes++, 2);
	} else if (length > 1) {
		out = mempcpy(out, bytes, length);
	} else if (replacements[style][code]) {
		out = mempcpy(out, replacements[style][code], strlen(replacements[style][code]));
	} else {
		*out++ = (char)code;
	}
	return out;
}

char *text_escape(char *out, const char *bytes, size_t size, enum text_style style)
{
	for (const char *end = bytes + size; bytes < end;) {
		const unsigned char byte = (unsigned char)*bytes;

		if (byte >= ' ' && byte <= '~' && !replacements[style][byte])
			*out++ = *bytes++;
		else
			out = escape_one(out, &bytes, end, style);
	}
	return out;
}

size_t text_write(FILE *out, const char *text, enum text_style style)
{
	size_t characters = 0;

	for (const char *end = text + strlen(text); text < end;) {
		char escaped[TEXT_ROOM(LONGEST_CHARACTER)];
		const char *last = escape_one(escaped, &text, end, style);

		for (const char *byte = escaped; byte < last; byte++) {
			characters += !continues((unsigned char)*byte);
			putc_unlocked(*byte, out);
		}
	}
	return characters;
}
