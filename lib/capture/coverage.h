/* SPDX-License-Identifier: MIT */
/*
 * Keeps every online CPU covered. A task's events wait on an offline CPU, but CPU-wide events end
 * when theirs goes offline, and are opened again when it is back. What is missed meanwhile is a
 * gap.
 */
#ifndef PFR_CAPTURE_COVERAGE_H
#define PFR_CAPTURE_COVERAGE_H

#include "capture/parts.h"

struct pfr_coverage;

int pfr_coverage_new(struct pfr_coverage **coverage, const struct pfr_capture_parts *parts,
		     struct perfring_error *error);
void pfr_coverage_free(struct pfr_coverage *coverage);

/*
 * Opens a CPU-wide scope on every online CPU, or none. If that works it owns a cgroup's descriptor.
 */
int pfr_coverage_add(struct pfr_coverage *coverage, const struct pfr_scope *scope,
		     struct perfring_error *error);

/* Catches up with the CPUs that have come or gone. The horizon must not pass `now` before that. */
int pfr_coverage_update(struct pfr_coverage *coverage, uint64_t now, struct perfring_error *error);

#endif
