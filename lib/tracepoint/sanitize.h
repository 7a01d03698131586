/* SPDX-License-Identifier: MIT */
/*
 * libtraceevent trusts its input: it divides by zero in a print fmt, and leaks or crashes on broken
 * declarations. So it sees only a format whose lines were checked and written anew.
 */
#ifndef PFR_TRACEPOINT_SANITIZE_H
#define PFR_TRACEPOINT_SANITIZE_H

#include <perfring/base.h>

#include "base/vector.h"

struct pfr_sanitized {
	PFR_VECTOR(char) text; /* with a NUL after `count` */
	size_t fields;
};

/* Fills `sanitized`, which starts as zeros. Free its text whatever the result. */
int pfr_format_sanitize(struct pfr_sanitized *sanitized, const char *text,
			struct perfring_error *error);

#endif
