/* SPDX-License-Identifier: MIT */
/* Sized option structs, from callers built against older or newer headers. */
#ifndef PFR_BASE_OPTIONS_H
#define PFR_BASE_OPTIONS_H

#include <perfring/base.h>

bool pfr_all_zero(const void *bytes, size_t size);

int pfr_options_load(void *ours, size_t our_size, const void *theirs, struct perfring_error *error);

/* Copies `theirs`, which may be NULL, into `*ours`; what it lacks becomes zero. */
#define PFR_OPTIONS_LOAD(ours, theirs, error) pfr_options_load(ours, sizeof(*(ours)), theirs, error)

#endif
