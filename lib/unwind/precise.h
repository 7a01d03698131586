/* SPDX-License-Identifier: MIT */
/*
 * A precise sample is of two moments. The CPU notes the exact instruction, and runs on for a while
 * before the kernel takes the callchain or copies the stack. The distance is called skid.
 */
#ifndef PFR_UNWIND_PRECISE_H
#define PFR_UNWIND_PRECISE_H

#include "unwind/rules.h"

struct pfr_precise;

/* Returns NULL if memory ran out. */
struct pfr_precise *pfr_precise_new(struct pfr_rules *rules);
void pfr_precise_free(struct pfr_precise *precise);

/* Turns `frames`, which are of the later moment, into those of the instruction at `exact`. */
int pfr_precise_undo_skid(struct pfr_precise *precise, perfring_frame exact,
			  struct pfr_frames *frames);

/*
 * The frames from `first` on were unwound from registers and memory of different moments. Cuts
 * them where a caller cannot have made the call.
 */
int pfr_precise_check_callers(struct pfr_precise *precise, size_t first, struct pfr_frames *frames);

#endif
