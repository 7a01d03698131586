/* SPDX-License-Identifier: MIT */
/* Stacks as people read them: named, outermost first, and without the tracing's own frames. */
#ifndef SLEEPTRACE_PATHS_H
#define SLEEPTRACE_PATHS_H

#include <perfring/sleep.h>

#include "tally.h"

/* Both strings are interned, so steps compare as bytes. */
struct step {
	const char *name;
	const char *file;    /* "" for a step that is no function, such as "[cut]" */
	uintptr_t in_kernel; /* a whole word, to leave no padding */
};

/* Equal paths are the same pointer. */
struct path {
	const struct step *steps;
	size_t depth;
	size_t user_depth;	       /* the steps before the kernel's */
	const struct path *next_alike; /* with the same user steps */
};

struct paths {
	struct perfring_system *system;
	const char *missing_file; /* one whose frames have no names for that reason */
	struct tally by_steps, by_stack, by_user_steps;
};

/* `stack` may be NULL. A sleep's path has at least one step; a waker's may have none. */
int paths_of_sleep(struct paths *paths, const struct perfring_stack *stack,
		   const struct path **result, struct perfring_error *error);
int paths_of_waker(struct paths *paths, const struct perfring_stack *stack,
		   enum perfring_waker_kind kind, const struct path **result,
		   struct perfring_error *error);

/*
 * A stack that was read from outside lacks the scheduler's frames. Returns the sampled sleep's path
 * that has those too, if there is one, so that the same place shows once.
 */
const struct path *paths_completed(struct paths *paths, const struct path *path);

void paths_free(struct paths *paths);

/* The first of the kernel's steps that is not on the way into every system call. */
size_t path_kernel_start(const struct path *path);

/* The program's own innermost function, and what that called, or NULL. `path` has a step. */
struct headline {
	const struct step *place, *call;
};

struct headline path_headline(const struct path *path);

#endif
