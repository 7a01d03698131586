/* SPDX-License-Identifier: MIT */
/*
 * libunwind as the second unwinder. It exports _Unwind_*, and on a program's link line it takes
 * over C++ exceptions and thread exits. So it is loaded privately, and only when it is chosen.
 */
#ifndef PFR_UNWIND_LIBUNWIND_H
#define PFR_UNWIND_LIBUNWIND_H

#include "unwind/walk.h"

struct pfr_libunwind;

/* Free `*libunwind` even if this fails. */
int pfr_libunwind_new(struct pfr_libunwind **libunwind, struct perfring_error *error);
void pfr_libunwind_free(struct pfr_libunwind *self);

/* Does what pfr_walk() does. */
int pfr_libunwind_walk(struct pfr_libunwind *self, struct pfr_walk *walk,
		       const struct pfr_registers *registers);

#endif
