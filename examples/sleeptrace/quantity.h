/* SPDX-License-Identifier: MIT */
/* Times, sizes and counts, as people type them. Letter case and white space do not matter. */
#ifndef SLEEPTRACE_QUANTITY_H
#define SLEEPTRACE_QUANTITY_H

#include <perfring/base.h>

#define MICROSECOND_NS UINT64_C(1000)
#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

/*
 * Each of these gives a value, which stops at UINT64_MAX, or fails with a message that says what is
 * wrong with `text`.
 */

/*
 * Nanoseconds, from such as "500us", "2 seconds", "1m30s" or "0:01:30". A number alone counts in
 * `bare_unit`; if that is 0, only 0 may stand alone.
 */
int quantity_time(const char *text, uint64_t bare_unit, uint64_t *value,
		  struct perfring_error *error);

/* Bytes, from such as "4096", "16k" or "16 KiB". A k is 1,024. */
int quantity_size(const char *text, uint64_t *value, struct perfring_error *error);

/* A whole number, from such as "10000", "10,000", "10k" or "10k/s". A k is 1,000. */
int quantity_count(const char *text, uint64_t *value, struct perfring_error *error);

/* Whether `word` is a unit of one of the three, such as "ms" or "KiB". */
bool quantity_is_unit(const char *word);

#endif
