/* SPDX-License-Identifier: MIT */
/* Named values on standard output, as `name=value` for people or as JSON, through one buffer. */
#ifndef DUMP_LINE_H
#define DUMP_LINE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LINE_LONGEST_NAME 255U

struct line {
	bool json;
	bool first; /* the next value needs no separator */
	size_t used;
	char bytes[256 << 10];
};

/* Hands the buffer to stdout, whose error flag tells of a failure. */
void line_flush(struct line *line);

/* Unescaped. */
void line_put(struct line *line, const char *bytes, size_t size);

static inline void line_text(struct line *line, const char *text)
{
	line_put(line, text, strlen(text));
}

void line_indented(struct line *line, const char *bytes, size_t size);
void line_seconds(struct line *line, uint64_t nanoseconds);

/* Each adds one value. `name` is not escaped; inside a list it is NULL. */
void line_unsigned(struct line *line, const char *name, uint64_t number);
void line_signed(struct line *line, const char *name, int64_t number);
void line_address(struct line *line, const char *name, uint64_t address);
void line_addresses(struct line *line, const char *name, const uint64_t *addresses, size_t count);
void line_flag(struct line *line, const char *name, bool flag);
void line_bytes(struct line *line, const char *name, const void *bytes, size_t size);
void line_string(struct line *line, const char *name, const char *text);
void line_sized_string(struct line *line, const char *name, const char *text, size_t size);

/* `bracket` is one of "[]{}". */
void line_open(struct line *line, const char *name, char bracket);
void line_close(struct line *line, char bracket);

#endif
