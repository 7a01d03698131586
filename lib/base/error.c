// SPDX-License-Identifier: MIT
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pfr_error_set(struct perfring_error *error, int code, const char *message)
{
	if (!error)
		return;
	const size_t length = strnlen(message, sizeof(error->message) - 1);

	error->code = code;
	memcpy(error->message, message, length);
	error->message[length] = '\0';
}

static __attribute__((format(printf, 4, 0))) void
compose(struct perfring_error *error, int code, const char *tail, const char *format, va_list args)
{
	const int saved = errno;
	/* The arguments may point into the message that is being replaced. */
	char text[sizeof(error->message)];

	vsnprintf(text, sizeof(text), format, args);
	if (tail) {
		/* A long path must not push the cause out. */
		const size_t room = sizeof(text) - PFR_MIN(strlen(tail) + 3, sizeof(text) - 100);
		const size_t used = strnlen(text, room);

		snprintf(text + used, sizeof(text) - used, ": %s", tail);
	}
	pfr_error_set(error, code, text);
	errno = saved;
}

void pfr_error_format(struct perfring_error *error, int code, const char *format, ...)
{
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	compose(error, code, NULL, format, args);
	va_end(args);
}

void pfr_error_format_errno(struct perfring_error *error, const char *format, ...)
{
	const int code = errno;
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	compose(error, code, strerror(code), format, args);
	va_end(args);
	errno = code;
}

void pfr_error_prefix(struct perfring_error *error, const char *format, ...)
{
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	compose(error, error->code, error->message, format, args);
	va_end(args);
}
