/* SPDX-License-Identifier: MIT */
/* Stacks back to callchains. */
#ifndef PFR_STACK_CALLCHAIN_H
#define PFR_STACK_CALLCHAIN_H

#include "process/space.h"

/* Writes `stack` with the addresses that it has in process `pid`. Returns how many entries. */
int pfr_callchain_write(uint64_t entries[PFR_CALLCHAIN_LIMIT], const struct perfring_stack *stack,
			const struct pfr_modules *modules, const struct pfr_space *space, pid_t pid,
			struct perfring_error *error);

#endif
