/* SPDX-License-Identifier: MIT */
/*
 * Runs the instructions of call frame information. They are interpreted here because the first
 * sight of each address sets the speed of unwinding, and because libdw reads all of a file's debug
 * information to reach .debug_frame. Tests compare the rows with libdw's.
 */
#ifndef PFR_IMAGE_CFI_RUN_H
#define PFR_IMAGE_CFI_RUN_H

#include "image/cfi_entry.h"
#include "image/row.h"

/* Works out the row for `address`, which `entry` covers. False if the entry is malformed. */
bool pfr_cfi_run(const struct pfr_cfi_entry *entry, uint64_t address, struct pfr_row *row);

#endif
