/* SPDX-License-Identifier: MIT */
/* Where reports go. A file is opened before the trace, but emptied only by the first report. */
#ifndef SLEEPTRACE_OUTPUT_H
#define SLEEPTRACE_OUTPUT_H

#include "findings.h"
#include "options.h"

struct output;

int output_open(struct output **output, const struct options *options,
		struct perfring_error *error);
void output_close(struct output *output);

/* Removes a file that was made for reports, if it has had none. It is async-signal-safe. */
void output_abandon(void);

/* Keeps a sleep, if the format shows each one. `group` may be NULL. */
int output_add_sleep(struct output *output, const struct perfring_sleep *sleep,
		     const struct group *group, struct perfring_error *error);

int output_report(struct output *output, const struct findings *findings,
		  struct perfring_error *error);
bool output_has_report(const struct output *output);

#endif
