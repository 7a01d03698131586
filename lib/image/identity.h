/* SPDX-License-Identifier: MIT */
/* What the layers above ask about a file without keeping it open. */
#ifndef PFR_IMAGE_IDENTITY_H
#define PFR_IMAGE_IDENTITY_H

#include <perfring/record.h>

/* The file offset of function `symbol` in the ELF file at `path`, as a uprobe takes it. */
int pfr_symbol_offset(uint64_t *offset, const char *path, const char *symbol,
		      struct perfring_error *error);

/* Gives an id of size 0 if none is to be had, and fails only with a pfr_shortage. */
int pfr_kernel_build_id(struct perfring_build_id *id);

#endif
