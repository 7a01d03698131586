// SPDX-License-Identifier: MIT
#include "failure.h"

#include <stdarg.h>
#include <string.h>

#include <perfring/report.h>

#include "stall.h"

int fail(struct perfring_error *error, int code, const char *format, ...)
{
	char text[400];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (code)
		snprintf(error->message, sizeof(error->message), "%s: %s", text, strerror(code));
	else
		snprintf(error->message, sizeof(error->message), "%s", text);
	error->code = code > 0 ? code : EINVAL;
	return -error->code;
}

void complain(const char *message)
{
	stall_enter();
	fputs("sleeptrace: ", stderr);
	perfring_text_write(stderr, message);
	fputc('\n', stderr);
	fflush(stderr);
	stall_leave();
}
