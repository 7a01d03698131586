/* SPDX-License-Identifier: MIT */
/* What the layers above ask about a file without keeping it open. */
#ifndef PFR_IMAGE_IDENTITY_H
#define PFR_IMAGE_IDENTITY_H

#include <perfring/record.h>

/* The file offset of function `symbol` in the ELF file at `path`, as a uprobe takes it. */
int pfr_symbol_offset(uint64_t *offset, const char *path, const char *symbol,
		      struct perfring_error *error);

/*
 * Each gives a build id, of size 0 if there is none to be had, and fails only for want of memory
 * or descriptors. A live mapping's file must be the inode that the record names.
 */
int pfr_mapping_build_id(struct perfring_build_id *id, const struct perfring_mmap *mapping);
int pfr_kernel_build_id(struct perfring_build_id *id);
int pfr_vdso_build_id(struct perfring_build_id *id);

#endif
