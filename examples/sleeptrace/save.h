/* SPDX-License-Identifier: MIT */
/* --save: the tracer's records as a perf.data, with stacks unwound and their memory left out. */
#ifndef SLEEPTRACE_SAVE_H
#define SLEEPTRACE_SAVE_H

#include <perfring/stack.h>
#include <perfring/stream.h>

struct recording;

/* `command_line` and `system` must outlive the recording. */
int save_open(struct recording **recording, const char *path, char **command_line,
	      struct perfring_system *system, struct perfring_error *error);
void save_free(struct recording *recording);

int save_events(struct recording *recording, const struct perfring_stream *stream,
		struct perfring_error *error);

/* `now` is the join's clock, which has taken the record. */
int save_record(struct recording *recording, const struct perfring_record *record, uint64_t now,
		struct perfring_error *error);

/* `error` may be NULL. */
int save_finish(struct recording *recording, struct perfring_error *error);

#endif
