/* SPDX-License-Identifier: MIT */
/* The frames of a sample: from its callchain, its branch stack or its stack dump. */
#ifndef PFR_UNWIND_SAMPLE_H
#define PFR_UNWIND_SAMPLE_H

#include "process/trust.h"
#include "unwind/rules.h"

struct pfr_unwinder;

/* `rules` and `trust` must outlive it. */
int pfr_unwinder_new(struct pfr_unwinder **unwinder, enum perfring_unwinder choice,
		     struct pfr_rules *rules, const struct pfr_trust *trust,
		     struct perfring_error *error);
void pfr_unwinder_free(struct pfr_unwinder *unwinder);

static inline bool pfr_has_stack_dump(const struct perfring_record *record)
{
	const uint64_t both = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

	return record->attr && (record->attr->sample_type & both) == both && record->header &&
	       record->type == PERF_RECORD_SAMPLE;
}

/* Fills `frames` for a SAMPLE or CALLCHAIN_DEFERRED record. Some may be provisional. */
int pfr_unwind_sample(struct pfr_unwinder *unwinder, const struct pfr_space *space,
		      const struct perfring_record *record, struct pfr_frames *frames);

/*
 * perf drops a callchain that has a marker which it does not know. So a callchain that we write
 * tells its stop by how many PERF_CONTEXT_USER end it: this many more than the stop's value. The
 * kernel leaves at most one.
 */
#define PFR_STOP_MARKERS 2U

#endif
