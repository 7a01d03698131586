/* SPDX-License-Identifier: MIT */
/* The kernel's symbols, as they were placed when the records were written. */
#ifndef PFR_PROCESS_KALLSYMS_H
#define PFR_PROCESS_KALLSYMS_H

#include "image/image.h"
#include "process/trust.h"

/*
 * Fills the empty `symbols` from /proc/kallsyms or from perf's copy of it, as far as either can be
 * believed. `recorded` has the name and address of each kernel mapping in a recording.
 */
int pfr_kernel_symbols_load(struct pfr_symbols *symbols, const struct pfr_symbols *recorded,
			    const struct pfr_trust *trust, const struct pfr_search *search);

/* Returns the function at `address`, or NULL. */
const struct pfr_range *pfr_kernel_symbols_find(const struct pfr_symbols *symbols,
						uint64_t address);

#endif
