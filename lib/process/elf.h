/* SPDX-License-Identifier: MIT */
/* Modules that are ELF files. Every process that maps a file shares its module. */
#ifndef PFR_PROCESS_ELF_H
#define PFR_PROCESS_ELF_H

#include "process/module.h"
#include "process/trust.h"

/* How many files are kept open at most. */
#define PFR_OPEN_FILE_LIMIT 64U

/* The files that have been mapped. */
struct pfr_mapped_files;

struct pfr_mapped_files *pfr_mapped_files_new(struct pfr_modules *modules,
					      const struct pfr_trust *trust,
					      const struct pfr_search *search);
void pfr_mapped_files_free(struct pfr_mapped_files *files);

/*
 * Finds or makes the module for an MMAP or MMAP2 record, whose process has the parent `parent`.
 * Leaves `*module` NULL past the limits on modules and offsets.
 */
int pfr_elf_module_for(struct pfr_mapped_files *files, const struct perfring_record *record,
		       pid_t parent, struct pfr_module **module);

/* Whether the module's file has been found, and is an ELF file. */
bool pfr_elf_module_has_file(const struct pfr_module *module);

/* The file's inode number, or 0 if that is unknown or the module is of another kind. */
uint64_t pfr_elf_module_inode(const struct pfr_module *module);

#endif
