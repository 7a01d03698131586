/* SPDX-License-Identifier: MIT */
/*
 * Adds up the sleeps and threads that the options select. During a window sleeps are only put into
 * groups, which names no frame. At its end the groups become sites and their wakers.
 */
#ifndef SLEEPTRACE_SUMMARY_H
#define SLEEPTRACE_SUMMARY_H

#include "findings.h"
#include "options.h"

struct summary;

int summary_new(struct summary **summary, const struct options *options,
		struct perfring_system *system, struct perfring_error *error);
void summary_free(struct summary *summary);

/*
 * Returns 1 if the report is to show the sleep, and 0 if not. It then gives the sleep's group, or
 * NULL for one that only a timeline shows.
 */
int summary_add_sleep(struct summary *summary, const struct perfring_sleep *sleep,
		      const struct group **added, struct perfring_error *error);
int summary_add_thread(struct summary *summary, const struct perfring_thread *thread,
		       struct perfring_error *error);

/* The findings last until the summary is reset, which readies it for the next window. */
int summary_finish(struct summary *summary, const struct perfring_window *window,
		   const struct findings **findings, struct perfring_error *error);
void summary_reset(struct summary *summary);

const char *state_name(enum perfring_state state);

#endif
