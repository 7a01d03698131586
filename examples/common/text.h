/* SPDX-License-Identifier: MIT */
/*
 * Thread names, paths and symbols come from the traced program, and may hold any bytes. These keep
 * them text: what comes out is valid UTF-8 with no control character and no change of direction.
 */
#ifndef EXAMPLES_TEXT_H
#define EXAMPLES_TEXT_H

#include <stddef.h>
#include <stdio.h>

enum text_style {
	TEXT_TERMINAL, /* an unsafe byte becomes \xNN */
	TEXT_JSON,     /* the inside of a string; a byte that is not UTF-8 becomes U+FFFD */
	TEXT_XML,      /* as for a terminal, with entities: content, or a quoted attribute */
	TEXT_FOLDED,   /* as for a terminal, and ';' becomes ':' */
};

/* The most that `size` bytes can grow to. */
#define TEXT_ROOM(size) (6 * (size))

/* Escapes `size` bytes into `out`, which has TEXT_ROOM(size). Returns the end; adds no NUL. */
char *text_escape(char *out, const char *bytes, size_t size, enum text_style style);

/* Writes a string. Returns how many characters that took, for padding a column. */
size_t text_write(FILE *out, const char *text, enum text_style style);

#endif
