/* SPDX-License-Identifier: MIT */
/* A table of call frame information, in memory. Loading one fails only with a pfr_shortage. */
#ifndef PFR_IMAGE_CFI_H
#define PFR_IMAGE_CFI_H

#include "image/elf.h"

struct pfr_cfi;
struct pfr_row;

/* A file that lacks the section gives a table with no rows. */
int pfr_cfi_new_eh_frame(struct pfr_cfi **cfi, const struct pfr_elf *elf);
int pfr_cfi_new_debug_frame(struct pfr_cfi **cfi, const struct pfr_elf *elf);
void pfr_cfi_free(struct pfr_cfi *cfi);

/* False if the table has no row for `address`. */
bool pfr_cfi_find_row(const struct pfr_cfi *cfi, uint64_t address, struct pfr_row *row);

/* The section itself. It has no bytes if the file lacks it. */
const struct pfr_section *pfr_cfi_frames(const struct pfr_cfi *cfi);

/* Returns .eh_frame_hdr if that has a search table, or else NULL. */
const struct pfr_section *pfr_cfi_header(const struct pfr_cfi *cfi);

#endif
