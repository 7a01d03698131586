/* SPDX-License-Identifier: MIT */
/* Filling in a caller's struct perfring_error. Each macro gives the negative errno to return. */
#ifndef PFR_BASE_ERROR_H
#define PFR_BASE_ERROR_H

#include <errno.h>

#include <perfring/base.h>

#include "base/compiler.h"

void pfr_error_format(struct perfring_error *error, int code, const char *format, ...) PFR_PRINTF(3)
	__attribute__((cold));

/* Appends ": " and the text for errno, which it preserves. */
void pfr_error_format_errno(struct perfring_error *error, const char *format, ...) PFR_PRINTF(2)
	__attribute__((cold));

/* Puts context in front of the message that a lower layer wrote. */
void pfr_error_prefix(struct perfring_error *error, const char *format, ...) PFR_PRINTF(2);

/* Copies a fixed message without stdio, so it is async-signal-safe. */
void pfr_error_set(struct perfring_error *error, int code, const char *message);

/* Never 0, so that compilers and analysers see a failure as one. */
static inline int pfr_negative_errno(void)
{
	const int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Makes a system call again for as long as a signal interrupts it. */
#define PFR_RETRY(call)                                                                            \
	__extension__({                                                                            \
		__typeof__(call) result_;                                                          \
		while ((result_ = (call)) < 0 && errno == EINTR)                                   \
			continue;                                                                  \
		result_;                                                                           \
	})

/* `code` is a positive errno, and is evaluated twice. */
#define PFR_FAIL(error, code, ...) (pfr_error_format(error, code, __VA_ARGS__), -(code))
#define PFR_FAIL_ERRNO(error, ...)                                                                 \
	(pfr_error_format_errno(error, __VA_ARGS__), pfr_negative_errno())
#define PFR_FAIL_FIXED(error, code, message) (pfr_error_set(error, code, message), -(code))
#define PFR_NO_MEMORY(error) PFR_FAIL_FIXED(error, ENOMEM, "out of memory")
#define PFR_NOT_BUILT(error, what, option)                                                         \
	PFR_FAIL_FIXED(error, EOPNOTSUPP, what " needs libperfring built with -D" option "=enabled")

#endif
