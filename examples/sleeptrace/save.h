/* SPDX-License-Identifier: MIT */
/* --save: the tracer's records as a perf.data, with stacks unwound and their memory left out. */
#ifndef SLEEPTRACE_SAVE_H
#define SLEEPTRACE_SAVE_H

#include <perfring/perfring.h>

int save_events(struct perfring_writer *writer, const struct perfring_stream *stream,
		struct perfring_error *error);

/* `now` is the join's clock. */
int save_record(struct perfring_writer *writer, struct perfring_system *system,
		struct perfring_record record, uint64_t now, struct perfring_error *error);

#endif
