/* SPDX-License-Identifier: MIT */
/* The DWARF expressions of uncommon rows: PLT stubs, signal frames, realigned frames, SVE. */
#ifndef PFR_UNWIND_EXPRESSION_H
#define PFR_UNWIND_EXPRESSION_H

#include "unwind/state.h"

/*
 * Evaluates the expression at `offset` in `section`, with `*cfa` pushed first unless that is NULL.
 * Returns PFR_GO_ON or a stop.
 */
int pfr_evaluate(struct pfr_thread_state *thread, const struct pfr_registers *registers,
		 const struct pfr_section *section, int32_t offset, const uint64_t *cfa,
		 uint64_t *value);

#endif
