/* SPDX-License-Identifier: MIT */
/* A live trace: a tracer's records go through the join, and into the recording if there is one. */
#ifndef SLEEPTRACE_LIVE_H
#define SLEEPTRACE_LIVE_H

#include "options.h"

/*
 * Traces until the targets end, the time is up or a signal comes. Whatever ends the trace, the join
 * gives what was traced. `argv` is main's, for the recording.
 */
int live_run(const struct options *options, char **argv, struct perfring_system *system,
	     struct perfring_sleeps *sleeps, struct perfring_error *error);

/* Whether a trace began, and so the command runs. */
bool live_has_started(void);

#endif
