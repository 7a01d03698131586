/* SPDX-License-Identifier: MIT */
/*
 * A write to a pipe, a FIFO or a terminal can block for ever. Such calls are marked, so that a
 * signal handler can tell whether the process is stuck in one. All of this is async-signal-safe.
 */
#ifndef SLEEPTRACE_STALL_H
#define SLEEPTRACE_STALL_H

#include <stdbool.h>

/* These go around a call that waits for a reader. They do not nest. */
void stall_enter(void);
void stall_leave(void);

/* Returns 0 outside such a call, and otherwise a number that differs from one call to the next. */
int stall_current(void);

/* Writes a few bytes to stderr, unless that would block. Returns whether it did. */
bool stall_write_if_ready(const char *text);

#endif
