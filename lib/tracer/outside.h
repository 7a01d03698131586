/* SPDX-License-Identifier: MIT */
/*
 * Outside reads: the state and stack of a sleeper whose records gave none, taken from /proc and its
 * memory, and put into the stream as notes. A source that needs them makes a reader.
 */
#ifndef PFR_TRACER_OUTSIDE_H
#define PFR_TRACER_OUTSIDE_H

#include "tracer/trace.h"

struct pfr_outside;

struct pfr_outside_options {
	uint64_t least_age; /* a sleep that is younger than this waits for a later sweep */
	/* Optional. A stack of process `pid` led to code that the system has no mapping for. */
	void (*on_unmapped)(pid_t pid, void *context);
	void *context;
};

/* From now until the reader is freed, the trace's join lists the sleepers that lack a stack. */
int pfr_outside_new(struct pfr_outside **outside, struct pfr_trace *trace,
		    const struct pfr_outside_options *options, struct perfring_error *error);
void pfr_outside_free(struct pfr_outside *outside);

/* Reads as many of those sleepers as a short time and the allowance permit. */
int pfr_outside_sweep(struct pfr_outside *outside, struct perfring_error *error);

/* Reads all of them, at the end of a trace. */
int pfr_outside_sweep_all(struct pfr_outside *outside, struct perfring_error *error);

/* Emits the name of the thread that wrote `record`, unless the system has that name already. */
int pfr_outside_name_thread(struct pfr_outside *outside, const struct perfring_record *record,
			    struct perfring_error *error);

#endif
