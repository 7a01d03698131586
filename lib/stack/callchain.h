/* SPDX-License-Identifier: MIT */
/* Stacks back to callchains. */
#ifndef PFR_STACK_CALLCHAIN_H
#define PFR_STACK_CALLCHAIN_H

#include "process/space.h"
#include "unwind/sample.h"

/* The most entries that pfr_callchain_write_stop() writes. */
#define PFR_LONGEST_STOP (PFR_STOP_MARKERS + PERFRING_STOP_ARCHITECTURE)

/* Writes the last entries of a callchain, which say why it stops. Returns how many. */
size_t pfr_callchain_write_stop(uint64_t *entries, enum perfring_stop stop);

/* Writes `stack` with the addresses that it has in process `pid`. Returns how many entries. */
int pfr_callchain_write(uint64_t entries[PFR_CALLCHAIN_LIMIT], const struct perfring_stack *stack,
			const struct pfr_modules *modules, const struct pfr_space *space, pid_t pid,
			struct perfring_error *error);

#endif
