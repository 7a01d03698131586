// SPDX-License-Identifier: MIT
#include "failure.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "text.h"

int fail(struct perfring_error *error, int code, const char *format, ...)
{
	char text[400];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	snprintf(error->message, sizeof(error->message), "%s%s%s", text, code ? ": " : "",
		 code ? strerror(code) : "");
	error->code = code > 0 ? code : EINVAL;
	return -error->code;
}

void complain(const char *message)
{
	fputs("sleeptrace: ", stderr);
	text_write(stderr, message, TEXT_TERMINAL);
	fputc('\n', stderr);
	fflush(stderr);
}
