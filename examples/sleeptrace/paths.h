/* SPDX-License-Identifier: MIT */
/* Makes a path of each stack, once. */
#ifndef SLEEPTRACE_PATHS_H
#define SLEEPTRACE_PATHS_H

#include "steps.h"

enum path_role {
	PATH_SLEEPER,	/* has at least one step */
	PATH_WAKER,	/* may have none */
	PATH_INTERRUPT, /* the same, and starts where the interrupt came in */
};

struct paths;

int paths_new(struct paths **paths, struct perfring_system *system, struct perfring_error *error);
void paths_free(struct paths *paths);

/* Forgets every path. */
void paths_reset(struct paths *paths);

/* Gives the path of `stack`, which may be NULL. */
int paths_get(struct paths *paths, const struct perfring_stack *stack, enum path_role role,
	      const struct path **path, struct perfring_error *error);

/*
 * A stack that was read from outside lacks the scheduler's frames. This gives each such path those
 * of a path that was sampled at the same place, if there is one, so that the place shows once.
 */
int paths_complete(struct paths *paths, struct perfring_error *error);

/* Returns the `index`th file whose frames have no names since it is missing or changed, or NULL. */
const char *paths_missing_file(const struct paths *paths, size_t index);

#endif
