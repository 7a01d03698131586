/* SPDX-License-Identifier: MIT */
/* What a capture has to tell a person, short of an error. All zeros is an empty list. */
#ifndef PFR_CAPTURE_NOTICES_H
#define PFR_CAPTURE_NOTICES_H

#include <stdarg.h>

#include "base/compiler.h"
#include "base/vector.h"

struct pfr_notices {
	PFR_VECTOR(char *) texts;
};

/* Drops a notice that is there already, or that finds no room. */
void pfr_notices_add(struct pfr_notices *notices, const char *format, ...) PFR_PRINTF(2);
void pfr_notices_add_list(struct pfr_notices *notices, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));

/* Returns notice `index`, or NULL after the last. */
const char *pfr_notices_at(const struct pfr_notices *notices, size_t index);

void pfr_notices_free(struct pfr_notices *notices);

#endif
