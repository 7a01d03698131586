/* SPDX-License-Identifier: MIT */
/* Words and numbers in event names and in sysfs. */
#ifndef PFR_EVENT_TEXT_H
#define PFR_EVENT_TEXT_H

#include <perfring/base.h>

#define PFR_SPACE " \t\r\n"
#define PFR_DIGITS "0123456789"
#define PFR_HEX_DIGITS PFR_DIGITS "abcdefABCDEF"

/* Cuts white space off both ends, in place. */
char *pfr_trim(char *text);

/* Whether `text` is not empty, and has only characters of `set`. */
bool pfr_is_made_of(const char *text, const char *set);

/* Whether `text` starts with `prefix`, in any letter case. */
bool pfr_has_prefix(const char *text, const char *prefix);

/* Parses all of `text` as a decimal or 0x number. */
bool pfr_parse_number(const char *text, uint64_t *number);

#endif
