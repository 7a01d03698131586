/* SPDX-License-Identifier: MIT */
/* Small spellings that every layer uses. */
#ifndef PFR_BASE_COMPILER_H
#define PFR_BASE_COMPILER_H

#define PFR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PFR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PFR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PFR_ROUND_UP(value, step) (((value) + (step)-1) / (step) * (step))

#define PFR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PFR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PFR_ALWAYS_INLINE inline __attribute__((always_inline))
#define PFR_NOINLINE __attribute__((noinline))
#define PFR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#endif
