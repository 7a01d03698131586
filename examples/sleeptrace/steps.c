// SPDX-License-Identifier: MIT
#include "steps.h"

#include <stdlib.h>
#include <string.h>

#define KERNEL_MARK "_[k]"

/* Each of these lists has the starts of names, then NULL. */
static const char *const tracing_functions[] = {
	"perf_trace_",
	"__traceiter_",
	"perf_tp_event",
	NULL,
};
static const char *const interrupt_entries[] = {
	"asm_sysvec_", "asm_common_interrupt", "asm_exc_nmi",  "el1h_64_irq",
	"el0t_64_irq", "handle_softirqs",      "__do_softirq", "__softirqentry_text_start",
	NULL,
};
static const char *const system_call_entries[] = {
	"entry_SYSCALL", "do_syscall_64", "x64_sys_call",   "el0t_64_sync",
	"el0_svc",	 "do_el0_svc",	  "invoke_syscall", NULL,
};
static const char *const system_libraries[] = {
	"libc.", "libc-", "libpthread", "libstdc++", "libc++", "ld-", "[vdso]", NULL,
};

/* Standard libraries that are compiled into the program. */
static const char *const standard_functions[] = {
	"std::", "core::", "alloc::", "<std::", "<core::", "<alloc::", "runtime.", NULL,
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

bool step_is_tracing(const struct step *step)
{
	return step->in_kernel && starts_with_any(step->name, tracing_functions);
}

bool step_is_interrupt_entry(const struct step *step)
{
	return starts_with_any(step->name, interrupt_entries);
}

size_t path_kernel_start(const struct path *path)
{
	size_t at = path->user_depth;

	while (at + 1 < path->depth && starts_with_any(path->steps[at].name, system_call_entries))
		at++;
	return at;
}

char *path_text(const struct path *path)
{
	size_t size = 1;

	for (size_t i = 0; i < path->depth; i++)
		size += strlen(path->steps[i].name) + strlen(";" KERNEL_MARK);

	char *text = calloc(size, 1), *end = text;

	for (size_t i = 0; text && i < path->depth; i++) {
		end = stpcpy(end, i > 0 ? ";" : "");
		end = stpcpy(end, path->steps[i].name);
		end = stpcpy(end, path->steps[i].in_kernel ? KERNEL_MARK : "");
	}
	return text;
}

/* A frame that no symbol covers reads like "python3+0x1d64b3". */
static bool has_name(const struct step *step)
{
	return strstr(step->name, "+0x") == NULL;
}

/* Whether a user step is code of the program, and not of the system's libraries. */
static bool is_own(const struct step *step)
{
	const char *slash = strrchr(step->file, '/');

	return *step->file && !starts_with_any(slash ? slash + 1 : step->file, system_libraries);
}

/* For a path with no code of the program's: the innermost step that says more than "it sleeps". */
static size_t telling_depth(const struct path *path)
{
	size_t depth = path->depth;

	/* "[cut]" alone says less than the kernel's steps. */
	if (path->user_depth > 0 && *path->steps[path->user_depth - 1].file)
		return path->user_depth;
	while (depth > 1 && strstr(path->steps[depth - 1].name, "schedule"))
		depth--;
	return depth;
}

/* Returns the first user step from `at` on that has a name, or NULL. */
static const struct step *first_named(const struct path *path, size_t at)
{
	for (; at < path->user_depth; at++)
		if (has_name(&path->steps[at]))
			return &path->steps[at];
	return NULL;
}

/* Returns the innermost named step that the program's authors wrote, or else any in its files. */
static const struct step *own_place(const struct path *path)
{
	const struct step *standard = NULL;

	for (size_t at = path->user_depth; at-- > 0;) {
		const struct step *step = &path->steps[at];

		if (!is_own(step) || !has_name(step))
			continue;
		/* These say less than a standard function does. */
		if (standard &&
		    (strcmp(step->name, "main") == 0 || strcmp(step->name, "_start") == 0))
			break;
		if (!starts_with_any(step->name, standard_functions))
			return step;
		if (!standard)
			standard = step;
	}
	return standard;
}

struct headline path_headline(const struct path *path)
{
	const struct step *place = own_place(path);

	if (place)
		return (struct headline){ place,
					  first_named(path, (size_t)(place - path->steps) + 1) };
	return (struct headline){ &path->steps[telling_depth(path) - 1], NULL };
}

size_t path_own_depth(const struct path *path)
{
	for (size_t depth = path->user_depth; depth > 0; depth--)
		if (is_own(&path->steps[depth - 1]))
			return depth;
	return telling_depth(path);
}
