/* SPDX-License-Identifier: MIT */
/* The names of functions in debug information. */
#ifndef PFR_IMAGE_SCOPES_H
#define PFR_IMAGE_SCOPES_H

#include <elfutils/libdw.h>

#include "base/table.h"

/* The qualified names that have been put together. All zeros is an empty one. */
struct pfr_scopes {
	struct pfr_table by_entry;
};

void pfr_scopes_free(struct pfr_scopes *scopes);

/*
 * Returns the name of `function`, whose code is in `unit`, or NULL if memory ran out. That is its
 * mangled name if it has one. Otherwise a C++ function's is qualified by the scopes around it.
 */
const char *pfr_scopes_name(struct pfr_scopes *scopes, Dwarf_Die *unit, Dwarf_Die *function);

#endif
