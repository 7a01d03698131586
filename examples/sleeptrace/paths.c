// SPDX-License-Identifier: MIT
#include "paths.h"

#include <stdlib.h>
#include <string.h>

#include "folded.h"

static const char *const tracing_frames[] = { "perf_trace_", "__traceiter_", "perf_tp_event",
					      NULL };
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

static const struct step cut = { FOLDED_CUT, "", false };
static const struct step unattributed = { "[unattributed]", "", false };
static const struct step frameless = { "[unknown]", "", false };

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

static struct path *intern(struct paths *paths, const struct step *steps, size_t depth)
{
	const size_t size = depth * sizeof(*steps);
	struct path *path = tally_value(&paths->by_steps, steps, size, sizeof(*path));

	if (!path || path->steps)
		return path;
	path->steps = (const void *)paths->by_steps.entries[paths->by_steps.count - 1]->key;
	path->depth = depth;
	while (path->user_depth < depth && !steps[path->user_depth].in_kernel)
		path->user_depth++;
	return path;
}

/* Names the frames from the innermost out, filling `steps` from its end. Returns the first. */
static int name_frames(struct paths *paths, const struct perfring_stack *stack, bool is_interrupt,
		       struct step *steps, struct perfring_error *error)
{
	uint32_t first = stack->depth + 1;

	for (uint32_t i = 0; i < stack->depth; i++) {
		const bool in_kernel =
			perfring_frame_mode(stack->frames[i]) == PERFRING_MODE_KERNEL;
		const struct perfring_symbol *symbol;
		const int ret =
			perfring_system_symbol(paths->system, stack->frames[i], &symbol, error);

		if (ret < 0)
			return ret;
		if (symbol->lacks_file)
			paths->missing_file = symbol->path;
		if (in_kernel && first == stack->depth + 1 &&
		    starts_with_any(symbol->name, tracing_frames))
			continue;
		/* Linux 5.10 gives the function that holds a tracepoint twice. */
		if (in_kernel && i == 1 && first == stack->depth &&
		    steps[first].name == symbol->name)
			continue;
		steps[--first] = (struct step){ symbol->name, symbol->path, in_kernel };
		/* What lies further out belongs to the thread that happened to be running. */
		if (is_interrupt && starts_with_any(symbol->name, interrupt_entries))
			return (int)first;
	}
	if (stack->cut)
		steps[--first] = cut;
	return (int)first;
}

static int path_of(struct paths *paths, const struct perfring_stack *stack, bool is_interrupt,
		   struct path **path, struct perfring_error *error)
{
	const uint32_t key[] = { stack->id, is_interrupt };
	struct path **known = tally_value(&paths->by_stack, key, sizeof(key), sizeof(*known));

	if (known && !*known) {
		struct step *steps = calloc(stack->depth + 1, sizeof(*steps));
		const int first = steps ? name_frames(paths, stack, is_interrupt, steps, error)
					: out_of_memory(error);

		*known = first < 0 ? NULL
				   : intern(paths, steps + first, stack->depth + 1 - (size_t)first);
		free(steps);
		if (first < 0)
			return first;
	}
	*path = known ? *known : NULL;
	return *path ? 0 : out_of_memory(error);
}

static bool was_sampled(const struct path *path)
{
	return path->depth > path->user_depth &&
	       strcmp(path->steps[path->depth - 1].name, "__schedule") == 0;
}

/* The head of the list of sampled paths with the same user steps, or NULL if memory ran out. */
static const struct path **alike(struct paths *paths, const struct path *path)
{
	return tally_value(&paths->by_user_steps, path->steps,
			   path->user_depth * sizeof(*path->steps), sizeof(path));
}

int paths_of_sleep(struct paths *paths, const struct perfring_stack *stack,
		   const struct path **result, struct perfring_error *error)
{
	const size_t known = paths->by_steps.count;
	struct path *path = NULL;
	const int ret = stack ? path_of(paths, stack, false, &path, error) : 0;

	if (ret < 0)
		return ret;
	if (!path || path->depth == 0)
		path = intern(paths, stack ? &frameless : &unattributed, 1);
	*result = path;
	if (!path || paths->by_steps.count == known || !was_sampled(path))
		return path ? 0 : out_of_memory(error);

	const struct path **list = alike(paths, path);

	if (!list)
		return out_of_memory(error);
	path->next_alike = *list;
	*list = path;
	return 0;
}

int paths_of_waker(struct paths *paths, const struct perfring_stack *stack,
		   enum perfring_waker_kind kind, const struct path **result,
		   struct perfring_error *error)
{
	static const struct path empty;
	struct path *path = NULL;
	const int ret =
		stack ? path_of(paths, stack, kind == PERFRING_WAKER_INTERRUPT, &path, error) : 0;

	*result = path ? path : &empty;
	return ret;
}

static bool has_steps_in_order(const struct path *whole, const struct path *part)
{
	size_t matched = part->user_depth;

	for (size_t i = whole->user_depth; i < whole->depth && matched < part->depth; i++)
		matched += strcmp(whole->steps[i].name, part->steps[matched].name) == 0;
	return matched == part->depth;
}

const struct path *paths_completed(struct paths *paths, const struct path *path)
{
	const struct path **list =
		was_sampled(path) || path->depth == path->user_depth ? NULL : alike(paths, path);
	const struct path *best = NULL;

	for (const struct path *other = list ? *list : NULL; other; other = other->next_alike)
		if (has_steps_in_order(other, path) && (!best || other->depth <= best->depth))
			best = other;
	return best ? best : path;
}

void paths_free(struct paths *paths)
{
	tally_free(&paths->by_steps);
	tally_free(&paths->by_stack);
	tally_free(&paths->by_user_steps);
}

size_t path_kernel_start(const struct path *path)
{
	size_t at = path->user_depth;

	while (at + 1 < path->depth && starts_with_any(path->steps[at].name, system_call_entries))
		at++;
	return at;
}

/* Such as "python3+0x1d64b3". */
static bool is_unnamed(const struct step *step)
{
	return strstr(step->name, "+0x") != NULL;
}

static bool is_own(const struct step *step)
{
	const char *slash = strrchr(step->file, '/');

	return *step->file && !is_unnamed(step) &&
	       !starts_with_any(slash ? slash + 1 : step->file, system_libraries);
}

struct headline path_headline(const struct path *path)
{
	size_t at = path->user_depth;

	while (at > 0 && !is_own(&path->steps[at - 1]))
		at--;
	for (size_t call = at; at > 0; call++)
		if (call == path->user_depth || !is_unnamed(&path->steps[call]))
			return (struct headline){ &path->steps[at - 1], call < path->user_depth
										? &path->steps[call]
										: NULL };
	/* Else the innermost that says more than that the thread sleeps. */
	at = path->user_depth > 0 ? path->user_depth : path->depth;
	while (at > 1 && path->steps[at - 1].in_kernel &&
	       strstr(path->steps[at - 1].name, "schedule"))
		at--;
	return (struct headline){ &path->steps[at - 1], NULL };
}
