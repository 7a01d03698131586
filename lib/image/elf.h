/* SPDX-License-Identifier: MIT */
/* What libelf reads for an image. Without libelf no file is an image. */
#ifndef PFR_IMAGE_ELF_H
#define PFR_IMAGE_ELF_H

#include "image/image.h"

/* Fills in the machine, entry point, build id and segments. */
int pfr_elf_headers(struct pfr_image *image);

/* Reads and decompresses a section into a new buffer. It stays empty if there is none. */
int pfr_elf_section(const struct pfr_image *image, const char *wanted, struct pfr_section *section);

/* Appends the file's code symbols, unsorted. Returns 1 if it has a full symbol table, else 0. */
int pfr_elf_symbols(const struct pfr_image *image, struct pfr_symbols *symbols);

/* Appends NAME@plt for each stub. The symbols so far must be sorted. */
int pfr_elf_stubs(const struct pfr_image *image, struct pfr_symbols *symbols);

#ifdef PFR_HAVE_ELFUTILS
#include <gelf.h>

/* A handle that reads with pread, or NULL. */
Elf *pfr_elf_begin(const struct pfr_image *image);

/* Ends `elf`. libelf hides why a call failed, so this gives -ENOMEM if errno shows that. */
int pfr_elf_end(Elf *elf, int result);

/* The section after `section`, which starts as NULL, that has contents and a sane size. */
Elf_Scn *pfr_elf_next(Elf *elf, Elf_Scn *section, GElf_Shdr *header, const char **name);
#endif

#endif
