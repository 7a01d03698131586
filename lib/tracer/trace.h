/* SPDX-License-Identifier: MIT */
/* What the tracer lends to its source, and the steps that sources have in common. */
#ifndef PFR_TRACER_TRACE_H
#define PFR_TRACER_TRACE_H

#include <perfring/sleep.h>

#include "sleep/notes.h"

struct pfr_trace {
	/* Its targets are the caller's memory, and are valid only until `start` returns. */
	struct perfring_tracer_options options;
	struct perfring_sleeps *sleeps;
	struct perfring_capture *capture;
	size_t notes; /* the event of all that is emitted; it is added between `open` and `start` */
	bool runs_cpu_wide; /* the command too is followed by CPU-wide events */
	unsigned short random_state[3];
};

/* Whether a failure to open an event means that it is forbidden or missing, and not a shortage. */
bool pfr_is_refusal(int result);

/* Makes `attr` a dummy event, which anyone who may use perf events at all may open. */
void pfr_attr_init_dummy(struct perfring_attr *attr, const char *name);

/* Adds an event to the capture, and returns its index. `placement` needs no size. */
int pfr_trace_add_event(struct pfr_trace *trace, const struct perfring_attr *attr,
			struct perfring_capture_event_options placement,
			struct perfring_error *error);

int pfr_trace_add_notes(struct pfr_trace *trace, struct perfring_error *error);

/* If the trace will need them, load them first: it takes so long that the rings could overflow. */
int pfr_trace_load_kernel_symbols(struct pfr_trace *trace, struct perfring_error *error);

/* Attaches the capture to every target, and then runs the command in it. */
int pfr_trace_attach(struct pfr_trace *trace, struct perfring_error *error);

/* Puts a record into the stream, in order of its time. `detail` may be NULL. */
int pfr_trace_emit(struct pfr_trace *trace, const struct perfring_record *record,
		   const struct perfring_detail *detail, struct perfring_error *error);

/* Emits a note that is about no thread. */
int pfr_trace_note(struct pfr_trace *trace, enum pfr_note note, uint64_t time,
		   struct perfring_error *error);

/* Returns a number from 0 up to 1. */
double pfr_trace_random(struct pfr_trace *trace);

#endif
