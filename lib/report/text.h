/* SPDX-License-Identifier: MIT */
/* Any bytes as valid UTF-8, with no control character and no change of direction. */
#ifndef PFR_REPORT_TEXT_H
#define PFR_REPORT_TEXT_H

#include "report/sink.h"

enum pfr_text_style {
	PFR_TEXT_TERMINAL, /* an unsafe byte becomes \xNN */
	PFR_TEXT_JSON,	   /* the inside of a string; a byte that is not UTF-8 becomes U+FFFD */
	PFR_TEXT_XML,	   /* as for a terminal, with entities: content, or a quoted attribute */
	PFR_TEXT_FOLDED,   /* as for a terminal, and ';' becomes ':' */
};

/* The most that `size` bytes can grow to. */
#define PFR_TEXT_ROOM(size) (6 * (size))

/* Escapes `size` bytes into `out`, which has PFR_TEXT_ROOM(size). Returns the end; adds no NUL. */
char *pfr_text_escape(char *out, const char *bytes, size_t size, enum pfr_text_style style);

void pfr_text_put(struct pfr_sink *sink, const char *bytes, size_t size, enum pfr_text_style style);

#endif
