// SPDX-License-Identifier: MIT
#include "image/image.h"

#ifdef PFR_HAVE_DEMANGLE
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

struct output {
	char *text;
	size_t length;
	jmp_buf full;
};

/* Back references let a short name expand without bound, so leave once the buffer is full. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	const size_t room = PFR_NAME_LIMIT - 1 - output->length;

	memcpy(output->text + output->length, piece, PFR_MIN(length, room));
	output->length += PFR_MIN(length, room);
	output->text[output->length] = '\0';
	if (length > room)
		longjmp(output->full, 1);
}

/* The callback forms, because the others exit when memory runs out. */
static PFR_NOINLINE bool demangle(const char *name, const char *suffix, struct output *output)
{
	/* Rust first: its older names are valid C++ names too. */
	if (!rust_demangle_callback(name, 0, append, output)) {
		output->length = 0;
		if (!cplus_demangle_v3_callback(name, 0, append, output))
			return false;
	}
	append(suffix, strlen(suffix), output);
	return true;
}

static PFR_NOINLINE bool demangle_until_full(const char *name, const char *suffix,
					     struct output *output)
{
	if (setjmp(output->full))
		return true;
	return demangle(name, suffix, output);
}

const char *pfr_demangle(const char *name, char buffer[PFR_NAME_LIMIT])
{
	struct output output = { .length = 0 };
	char bare[PFR_NAME_LIMIT];
	const size_t length = strcspn(name, "@");

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || length >= sizeof(bare))
		return name;
	*(char *)mempcpy(bare, name, length) = '\0';
	output.text = buffer;
	return demangle_until_full(bare, name + length, &output) ? buffer : name;
}

#else

// NOLINTNEXTLINE(readability-non-const-parameter)
const char *pfr_demangle(const char *name, char buffer[PFR_NAME_LIMIT])
{
	(void)buffer;
	return name;
}

#endif
