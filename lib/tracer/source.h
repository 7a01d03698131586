/* SPDX-License-Identifier: MIT */
/*
 * A source is one way to learn of sleeps. It turns what it learns into records in the trace's
 * capture, and the tracer passes those to the join. The table in tracer.c lists the sources.
 */
#ifndef PFR_TRACER_SOURCE_H
#define PFR_TRACER_SOURCE_H

#include "tracer/trace.h"

/* The calls are in the order in which the tracer makes them. `state` is the source's own. */
struct pfr_source {
	enum perfring_tracer_source id;
	const char *name;
	bool wants_cpu_wide; /* its capture opens no event on a process or a command */

	/* Optional. Says what in the options the source could not do for any user, or gives NULL.
	 */
	const char *(*cannot_do)(const struct perfring_tracer_options *options);

	/*
	 * Adds the source's events to the capture, which is new. If this user or this kernel may
	 * not have the source, it fails with the reason and sets `*is_refused`, and the tracer
	 * tries the next. `trace` outlives the state, which is freed after a failure too.
	 */
	int (*open)(void **state, struct pfr_trace *trace, bool *is_refused,
		    struct perfring_error *error);

	/* Follows the targets, and runs the command last, so that it never runs untraced. */
	int (*start)(void *state, struct perfring_error *error);

	/* Optional. Returns a descriptor that is readable while `step` has work. */
	int (*fd)(const void *state);

	/*
	 * Optional. Sees each record before the join does, and may put another in its place.
	 * Returns 1 to pass the record on, or 0 to drop it.
	 */
	int (*convert)(void *state, struct perfring_record *record, struct perfring_error *error);

	/* Optional. Sees each record, after the join has. */
	int (*take)(void *state, const struct perfring_record *record,
		    struct perfring_error *error);

	/*
	 * Does the work that is due, if any. It is called whenever the join has had all the records
	 * that are ready, and also when it is far behind. It lowers `*due` to the time by which it
	 * must be called again. Returns 1, or 0 if it has found that the targets have ended.
	 */
	int (*step)(void *state, uint64_t now, uint64_t *due, struct perfring_error *error);

	/* Emits its last records. It is not called if the capture ends first, with its targets. */
	int (*stop)(void *state, struct perfring_error *error);

	/* Optional. The stream has delivered all up to `now`, and ends after what this emits. */
	int (*end)(void *state, uint64_t now, struct perfring_error *error);

	/* `state` may be NULL. In a forked child this must leave the parent's trace as it is. */
	void (*free)(void *state);
};

extern const struct pfr_source pfr_bpf_source;
extern const struct pfr_source pfr_perf_source;
extern const struct pfr_source pfr_proc_source;

#endif
