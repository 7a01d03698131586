/* SPDX-License-Identifier: MIT */
/* Runs perfring-dump and record as a user would, in the test's scratch folder. */
#ifndef TESTS_EXAMPLES_COMMANDS_H
#define TESTS_EXAMPLES_COMMANDS_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "file/reading.h"

/* Returns what the commands print, valid until the next call. They must exit with `status`. */
static inline PFR_PRINTF(2) const char *run(int status, const char *format, ...)
{
	static char *output;
	char commands[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(commands, sizeof(commands), format, args);
	va_end(args);
	free(output);

	const int result = test_shell(&output, "cd %s; HOME=$PWD; PATH=%s:%s:$PATH; { %s; } 2>&1",
				      test_scratch("."), test_built("examples"),
				      test_built("tests/examples"), commands);

	ck_assert_msg(result == status, "%s gave %d: %.900s", commands, result, output);
	return output;
}

static inline const char *assert_has(const char *text, const char *words)
{
	ck_assert_msg(strstr(text, words), "no '%s' in: %.1500s", words, text);
	return text;
}

#endif
