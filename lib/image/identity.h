/* SPDX-License-Identifier: MIT */
/* Finds a function by its name, for a uprobe. */
#ifndef PFR_IMAGE_IDENTITY_H
#define PFR_IMAGE_IDENTITY_H

#include "image/build_id.h"

/* The file offset of function `symbol` in the ELF file at `path`, as a uprobe takes it. */
int pfr_symbol_offset(uint64_t *offset, const char *path, const char *symbol,
		      struct perfring_error *error);

#endif
