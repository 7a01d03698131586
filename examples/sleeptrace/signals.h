/* SPDX-License-Identifier: MIT */
/*
 * What SIGINT, SIGTERM, SIGHUP and SIGQUIT do. Before a trace they end sleeptrace at once, and the
 * command never starts. During one they end the trace, and the report is still written, unless
 * nobody reads it.
 */
#ifndef SLEEPTRACE_SIGNALS_H
#define SLEEPTRACE_SIGNALS_H

#include <perfring/sleep.h>

/* Call this after the command is forked, so that it keeps the dispositions that we were given. */
void signals_catch(void);

/* From now on a signal no longer ends the process at once. */
void signals_defer(void);

/* From now on a signal stops `tracer`, which may be NULL. So does one that has come already. */
void signals_stop_tracer(struct perfring_tracer *tracer);

/* Returns the last signal that has come, or 0. */
int signals_received(void);

/* Restores the terminal, removes an empty report, and ends the process by that signal. */
_Noreturn void signals_end_process(void);

#endif
