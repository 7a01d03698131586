/* SPDX-License-Identifier: MIT */
/*
 * Passes our signals on to the command, unless it has had them already.
 *
 * A signal to our process group reaches the command without us, and a second one would cut short
 * many a program's orderly shutdown. The kernel does not say whether a signal was sent to a process
 * or to its group. So a small process waits in the group: if it got the signal, the command did.
 */
#ifndef SLEEPTRACE_RELAY_H
#define SLEEPTRACE_RELAY_H

#include <perfring/base.h>

/* Starts that process. Call it with every signal blocked. `argv` is main's. */
int relay_start(pid_t command, char **argv, struct perfring_error *error);

/* Tells it of a signal that we got. It is async-signal-safe, and does nothing without a relay. */
void relay_signal(int number);

/* Ends it. Call it before the command is reaped, while the command's id is still its own. */
void relay_stop(void);

#endif
