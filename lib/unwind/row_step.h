/* SPDX-License-Identifier: MIT */
/* The slow and general step from a frame to its caller, which follows every register. */
#ifndef PFR_UNWIND_ROW_STEP_H
#define PFR_UNWIND_ROW_STEP_H

#include "unwind/state.h"

/* Returns PFR_GO_ON or a stop. `caller` may be `registers`, and changes only on success. */
int pfr_step_by_row(struct pfr_thread_state *thread, const struct pfr_row *row,
		    const struct pfr_registers *registers, struct pfr_registers *caller);

#endif
