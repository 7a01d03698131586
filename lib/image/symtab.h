/* SPDX-License-Identifier: MIT */
/* Reads the symbols of an ELF file's code. Calls fail only with a pfr_shortage. */
#ifndef PFR_IMAGE_SYMTAB_H
#define PFR_IMAGE_SYMTAB_H

#include "image/elf.h"
#include "image/symbols.h"

/* Appends the file's symbols, unsorted. Returns 1 if it has a full table, or 0 if it is stripped.
 */
int pfr_symtab_add_symbols(struct pfr_symbols *symbols, const struct pfr_elf *elf);

/* Appends NAME@plt for each stub. The symbols so far must be sorted. */
int pfr_symtab_add_stubs(struct pfr_symbols *symbols, const struct pfr_elf *elf);

#endif
