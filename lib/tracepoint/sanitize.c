// SPDX-License-Identifier: MIT
#include "tracepoint/sanitize.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define FIELD_LIMIT 1024
#define LINE_SIZE 512
#define LONGEST_ARRAY_LENGTH 5 /* in digits */

/* A format is three lines of header, the common fields, a blank line, and the event's own fields.
 */
enum {
	NAME_LINE = 1,
	ID_LINE,
	FORMAT_LINE
};

struct progress {
	unsigned int line;
	size_t fields;
	bool is_past_common;
};

static size_t identifier_length(const char *text)
{
	return strspn(text, DIGITS) > 0 ? 0 : strspn(text, WORD);
}

/* Steps over words and stars. Returns what follows, or NULL unless they are a type and a name. */
static char *skip_type_and_name(char *text)
{
	unsigned int words = 0;
	bool ends_in_word = false;

	for (;;) {
		text += strspn(text, " ");

		const size_t length = identifier_length(text);

		if (length > 0) {
			text += length;
			words++;
			ends_in_word = true;
		} else if (*text == '*' && words > 0) {
			text++;
			ends_in_word = false;
		} else {
			return ends_in_word && words >= 2 ? text : NULL;
		}
	}
}

/* Accepts words and stars, then at most one [length]. A length that is an expression is dropped. */
static bool sanitize_declaration(char *declaration)
{
	char *open = skip_type_and_name(declaration);

	if (!open)
		return false;
	if (*open == '\0')
		return true;

	const char *close = strchr(open, ']');

	if (*open != '[' || !close)
		return false;

	const size_t inside = (size_t)(close - open - 1);
	const char *rest = close + 1 + strspn(close + 1, " ");

	/* A dynamic array has its name last: "__data_loc char[] name". */
	if (*rest && *rest != '[')
		return inside == 0 && identifier_length(rest) == strlen(rest);

	const bool has_plain_length =
		inside <= LONGEST_ARRAY_LENGTH && strspn(open + 1, DIGITS) == inside;

	if (*rest || !has_plain_length)
		memcpy(open, "[]", sizeof("[]"));
	return true;
}

static void drop_attributes(char *declaration)
{
	for (;;) {
		char *start = strstr(declaration, "__attribute__((");
		const char *end = start ? strstr(start, "))") : NULL;

		if (!end)
			return;
		end += strspn(end, ")");
		memmove(start, end, strlen(end) + 1);
	}
}

/* Each of these writes the line for libtraceevent to `clean`, or returns false. */
static bool sanitize_field(const char *line, char *clean)
{
	char declaration[256], offset[6], size[6], sign[2] = "0";

	if (sscanf(line, " field: %255[^;]; offset:%5[0-9]; size:%5[0-9]; signed:%1[01]",
		   declaration, offset, size, sign) < 3)
		return false;
	drop_attributes(declaration);
	/* Its tokenizer has special cases for these. */
	if (strstr(declaration, "_PR_FMT") || strstr(declaration, "__attribute__"))
		return false;
	if (!sanitize_declaration(declaration))
		return false;
	snprintf(clean, LINE_SIZE, "\tfield:%s;\toffset:%lu;\tsize:%lu;\tsigned:%s;\n", declaration,
		 strtoul(offset, NULL, 10), strtoul(size, NULL, 10), sign);
	return true;
}

static bool sanitize_id(const char *line, char *clean)
{
	char id[10];

	if (sscanf(line, "ID: %9[0-9]", id) != 1)
		return false;
	snprintf(clean, LINE_SIZE, "ID: %lu\n", strtoul(id, NULL, 10));
	return true;
}

static bool sanitize_line(struct progress *progress, const char *line, char *clean)
{
	switch (progress->line) {
	case NAME_LINE:
		/* The real name may be no C identifier. */
		snprintf(clean, LINE_SIZE, "name: tracepoint\n");
		return true;
	case ID_LINE:
		return sanitize_id(line, clean);
	case FORMAT_LINE:
		snprintf(clean, LINE_SIZE, "format:\n");
		return strncmp(line, "format:", strlen("format:")) == 0;
	default:
		break;
	}
	if (line[strspn(line, " \t\r")] == '\0') {
		snprintf(clean, LINE_SIZE, "%s", progress->is_past_common ? "" : "\n");
		progress->is_past_common = true;
		return progress->fields > 0;
	}
	progress->fields++;
	return progress->fields <= FIELD_LIMIT && sanitize_field(line, clean);
}

static bool append(struct pfr_sanitized *sanitized, const char *text)
{
	const size_t length = strlen(text);

	if (!PFR_VECTOR_RESERVE(&sanitized->text, sanitized->text.count + length + 1))
		return false;
	memcpy(sanitized->text.items + sanitized->text.count, text, length + 1);
	sanitized->text.count += length;
	return true;
}

int pfr_format_sanitize(struct pfr_sanitized *sanitized, const char *text,
			struct perfring_error *error)
{
	char line[LINE_SIZE], clean[LINE_SIZE];
	struct progress progress = { 0 };

	while (*text && strncmp(text, "print fmt:", strlen("print fmt:")) != 0) {
		const size_t length = strcspn(text, "\n");

		snprintf(line, sizeof(line), "%.*s", (int)length, text);
		progress.line++;
		if (!sanitize_line(&progress, line, clean))
			return PFR_FAIL(error, EBADMSG, "line %u of its format is malformed",
					progress.line);
		if (!append(sanitized, clean))
			return PFR_NO_MEMORY(error);
		text += length;
		if (*text == '\n')
			text++;
	}
	if (!progress.is_past_common || !*text)
		return PFR_FAIL(error, EBADMSG, "its format is cut short");
	sanitized->fields = progress.fields;
	return append(sanitized, "\nprint fmt: \"\"\n") ? 0 : PFR_NO_MEMORY(error);
}
