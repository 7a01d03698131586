/* SPDX-License-Identifier: MIT */
/* The command that sleeptrace runs. Without one, the calls after command_fork do nothing. */
#ifndef SLEEPTRACE_COMMAND_H
#define SLEEPTRACE_COMMAND_H

#include <perfring/task.h>

/* Forks the command, which waits until a tracer runs it. `argv` is main's. */
int command_fork(struct perfring_command **command, char *const words[], char **argv,
		 struct perfring_error *error);

/*
 * Passes on a signal that we got. A command that has not started is cancelled instead. It is
 * async-signal-safe.
 */
void command_signal(int number);
bool command_was_cancelled(void);

/* After a tracer failed to start: whether that was because the command could not be run. */
bool command_could_not_run(void);

/* Waits for a command that was run, for up to `timeout_ms`. Returns whether it has ended. */
bool command_has_ended(int timeout_ms);

/* Returns the exit status of a command that has ended, as a shell gives it. */
int command_status(struct perfring_error *error);

/* A command that was never run is ended. One that is running carries on. */
void command_free(void);

#endif
