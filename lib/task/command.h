/* SPDX-License-Identifier: MIT */
/* What a capture needs of a command, besides its public calls. */
#ifndef PFR_TASK_COMMAND_H
#define PFR_TASK_COMMAND_H

#include <perfring/task.h>

/* Reaps a child that has ended before it was let go, and says how. Returns -ECANCELED. */
int pfr_command_explain_early_end(struct perfring_command *command, struct perfring_error *error);

#endif
