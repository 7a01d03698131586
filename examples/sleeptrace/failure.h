/* SPDX-License-Identifier: MIT */
/* Errors of sleeptrace's own, in the library's form, and the way to show one. */
#ifndef SLEEPTRACE_FAILURE_H
#define SLEEPTRACE_FAILURE_H

#include <errno.h>

#include <perfring/base.h>

/* Fills `error`, adding the text of `code` unless that is 0, and returns a negative errno. */
int fail(struct perfring_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

static inline int out_of_memory(struct perfring_error *error)
{
	*error = (struct perfring_error){ ENOMEM, "out of memory" };
	return -ENOMEM;
}

/* Writes a line on stderr. */
void complain(const char *message);

#endif
