/* SPDX-License-Identifier: MIT */
/* MiniDebugInfo: a small ELF file with a symbol table, compressed into .gnu_debugdata. */
#ifndef PFR_IMAGE_MINI_DEBUG_H
#define PFR_IMAGE_MINI_DEBUG_H

#include "image/elf.h"

/* Leaves `*found` NULL if `elf` holds none. Fails only with a pfr_shortage. */
int pfr_mini_debug_open(struct pfr_elf **found, const struct pfr_elf *elf);

#endif
