// SPDX-License-Identifier: MIT
#include "image/demangle.h"

#ifdef PFR_HAVE_DEMANGLE

#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/compiler.h"

/*
 * libiberty keeps all of its work on the stack. It cannot tell how much there is, so it refuses a
 * C++ name that is longer than this, unless the caller vouches for the stack.
 */
#define SHORT_NAME_LENGTH (DEMANGLE_RECURSION_LIMIT / 2)

/* Ample for its arrays and its recursion in parsing, and for its recursion in printing. */
#define STACK_PER_BYTE 512U
#define STACK_FOR_PRINTING (512U << 10)
/* It also keeps a list of templates for each reference to a template's parameter. */
#define STACK_PER_TEMPLATE_AND_REFERENCE 64U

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

/* An upper bound: letters that merely look like a template or a reference count too. */
static uint64_t stack_needed(const char *name, size_t length)
{
	uint64_t templates = 0, references = 0;

	for (size_t i = 0; i < length; i++) {
		if (name[i] == 'I')
			templates++;
		/* A reference is R or O, and what it refers to may be a back reference. */
		if ((name[i] == 'R' || name[i] == 'O') &&
		    (name[i + 1] == 'T' || name[i + 1] == 'S'))
			references++;
	}
	return STACK_FOR_PRINTING + (uint64_t)length * STACK_PER_BYTE +
	       templates * references * STACK_PER_TEMPLATE_AND_REFERENCE;
}

/* Returns 0 if that is unknown, as on the stack of a coroutine. */
static size_t stack_left(void)
{
	/* For the first thread, libc has to read /proc to find these. */
	static _Thread_local void *lowest;
	static _Thread_local size_t size;
	pthread_attr_t attributes;

	if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
		pthread_attr_getstack(&attributes, &lowest, &size);
		pthread_attr_destroy(&attributes);
	}

	const size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;

	return left < size ? left : 0;
}

static bool demangle_cxx(const char *name, struct output *output)
{
	const size_t length = strlen(name);
	char start[SHORT_NAME_LENGTH + 1];

	if (length <= SHORT_NAME_LENGTH)
		return cplus_demangle_v3_callback(name, 0, append, output);
	if (stack_needed(name, length) < stack_left())
		return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, output);
	/* The parameters come last and are not wanted, so the start of the name may be enough. */
	snprintf(start, sizeof(start), "%s", name);
	return cplus_demangle_v3_callback(start, 0, append, output);
}

/* It uses the callback forms, because the others exit when memory runs out. */
static PFR_NOINLINE bool demangle(const char *name, const char *suffix, struct output *output)
{
	/* Rust comes first, since its older names are valid C++ names too. */
	if (!rust_demangle_callback(name, 0, append, output)) {
		output->length = 0;
		if (!demangle_cxx(name, output))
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

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

const char *pfr_demangle(const char *name, char buffer[PFR_NAME_LIMIT])
{
	struct output output;
	char bare[PFR_NAME_LIMIT];

	if (!is_mangled(name))
		return name;
	output.text = buffer;
	output.length = 0;

	/* A version, or "@plt", is no part of the mangled name. */
	const char *suffix = strchr(name, '@');

	if (!suffix)
		return demangle_until_full(name, "", &output) ? buffer : name;

	const size_t length = PFR_MIN((size_t)(suffix - name), sizeof(bare) - 1);

	memcpy(bare, name, length);
	bare[length] = '\0';
	return demangle_until_full(bare, suffix, &output) ? buffer : name;
}

#else

// NOLINTNEXTLINE(readability-non-const-parameter)
const char *pfr_demangle(const char *name, char buffer[PFR_NAME_LIMIT])
{
	(void)buffer;
	return name;
}

#endif
