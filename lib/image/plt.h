/* SPDX-License-Identifier: MIT */
/* The stubs of a procedure linkage table, each of which jumps through a slot of the GOT. */
#ifndef PFR_IMAGE_PLT_H
#define PFR_IMAGE_PLT_H

#include "base/cursor.h"

struct pfr_plt_entry {
	size_t size;
	uint64_t got_slot; /* its address, or 0 if the entry is no stub */
};

/* Reads the entry at the start of `code`, which is loaded at `address`. */
struct pfr_plt_entry pfr_plt_entry(uint16_t machine, struct pfr_cursor code, uint64_t address);

#endif
