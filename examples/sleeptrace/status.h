/* SPDX-License-Identifier: MIT */
/* A status line at the foot of the terminal, out of the way of what the command prints. */
#ifndef SLEEPTRACE_STATUS_H
#define SLEEPTRACE_STATUS_H

#include <perfring/sleep.h>

/* Whether `fd` is a terminal that understands escape codes. */
bool is_capable_terminal(int fd);

/* Does nothing unless stderr is such a terminal, we are in its foreground, and it takes output. */
void status_show(const struct perfring_window *window);

void status_hide(void);

/* The same for a signal handler, which must not block. */
void status_hide_if_ready(void);

#endif
