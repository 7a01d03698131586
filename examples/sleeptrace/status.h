/* SPDX-License-Identifier: MIT */
/* A status line at the foot of the terminal, out of the way of what the command prints. */
#ifndef SLEEPTRACE_STATUS_H
#define SLEEPTRACE_STATUS_H

#include <perfring/sleep.h>

/* Does nothing unless stderr is a terminal that we are in the foreground of. */
void status_show(const struct perfring_window *window);
void status_hide(void);

#endif
