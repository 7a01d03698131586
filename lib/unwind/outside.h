/* SPDX-License-Identifier: MIT */
/* The frames of a blocked thread, read from outside. */
#ifndef PFR_UNWIND_OUTSIDE_H
#define PFR_UNWIND_OUTSIDE_H

#include "process/process.h"
#include "unwind/rules.h"

/*
 * Fills `frames`, of which some may be provisional. Besides a pfr_shortage, it fails with the errno
 * of a read of the thread's memory, for pfr_blocked_end() to explain.
 */
int pfr_unwind_blocked(struct pfr_rules *rules, struct pfr_processes *processes,
		       const struct pfr_blocked *task, struct pfr_frames *frames);

#endif
