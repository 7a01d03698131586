/* SPDX-License-Identifier: MIT */
/* A parsed tracepoint format. */
#ifndef PFR_TRACEPOINT_FORMAT_H
#define PFR_TRACEPOINT_FORMAT_H

#include <perfring/tracepoint.h>

#include "base/vector.h"

#define PFR_STATE_BITS 16

struct perfring_tracepoint {
	struct perfring_tracepoint_source source;
	uint64_t id;
	char *name;
	PFR_VECTOR(struct perfring_field) fields;

	/* Each may be NULL. */
	const struct perfring_field *flags, *current, *target;
	char state_letters[PFR_STATE_BITS]; /* by bit of prev_state */
	uint64_t state_mask;		    /* the bits up to the last that has a letter */
};

/* Fills in the members from `flags` on. */
void pfr_tracepoint_resolve(struct perfring_tracepoint *tracepoint);

#endif
