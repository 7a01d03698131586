/* SPDX-License-Identifier: MIT */
/* Why a task left the CPU, by the letters that sched_switch's own format gives prev_state. */
#ifndef PFR_TRACEPOINT_STATES_H
#define PFR_TRACEPOINT_STATES_H

#include <perfring/tracepoint.h>

#define PFR_STATE_BITS 16

/* All zeros for a format without such letters. */
struct pfr_states {
	char letters[PFR_STATE_BITS]; /* by bit of prev_state */
	uint64_t mask;		      /* the bits up to the last that has a letter */
};

void pfr_states_parse(struct pfr_states *states, const char *format);

/* As perfring_tracepoint_state. */
enum perfring_state pfr_states_interpret(const struct pfr_states *states, int64_t prev_state,
					 char *letters);

#endif
