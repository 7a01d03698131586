/* SPDX-License-Identifier: MIT */
#ifndef SLEEPTRACE_FAILURE_H
#define SLEEPTRACE_FAILURE_H

#include <perfring/base.h>

/* Fills `error`, adding the text of `code` unless that is 0, and returns a negative errno. */
int fail(struct perfring_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* A line on stderr. */
void complain(const char *message);

#endif
