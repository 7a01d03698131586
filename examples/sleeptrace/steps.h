/* SPDX-License-Identifier: MIT */
/* Stacks as people read them, and what is known of a frame by its name. */
#ifndef SLEEPTRACE_STEPS_H
#define SLEEPTRACE_STEPS_H

#include <perfring/stack.h>

/* A named frame. */
struct step {
	const char *name;
	const char *file;     /* "" for a step that is no code, such as "[cut]" */
	perfring_frame frame; /* 0 for such a step */
	bool in_kernel;
};

/* A stack's steps, outermost first, without the tracing's own. */
struct path {
	struct step *steps;
	size_t depth;
	size_t user_depth; /* the steps before the kernel's */
	uint32_t reading;  /* equal for paths whose steps have the same names */
};

/* Whether a step is the kernel's way into perf events, or an interrupt's way into the kernel. */
bool step_is_tracing(const struct step *step);
bool step_is_interrupt_entry(const struct step *step);

/* Returns the first of the kernel's steps that is not on the way into every system call. */
size_t path_kernel_start(const struct path *path);

/* Returns a new string with ";" between the names and "_[k]" after the kernel's, or NULL. */
char *path_text(const struct path *path);

/* The rest need a path that has a step. */

/* The program's own innermost function that has a name, and what that called, or NULL. */
struct headline {
	const struct step *place, *call;
};

struct headline path_headline(const struct path *path);

/* Returns how many steps are left without the innermost ones that only say how a thread waits. */
size_t path_own_depth(const struct path *path);

#endif
