/* SPDX-License-Identifier: MIT */
/* How much memory this process can take without getting another one killed. */
#ifndef PFR_BASE_MEMORY_H
#define PFR_BASE_MEMORY_H

#include <stdint.h>

/*
 * The bytes that the machine has available, or the least that one of the caller's cgroups has left
 * below its limit. UINT64_MAX if neither is known. Default buffers take an eighth of it at most.
 */
uint64_t pfr_available_memory(void);

#endif
