/* SPDX-License-Identifier: MIT */
/* The one module of all kernel frames, in the core, in loaded modules and in BPF programs. */
#ifndef PFR_PROCESS_KERNEL_H
#define PFR_PROCESS_KERNEL_H

#include "process/module.h"
#include "process/trust.h"
#include "task/blocked.h"

/* Returns NULL if memory ran out. */
struct pfr_module *pfr_kernel_new(struct pfr_modules *modules, const struct pfr_trust *trust,
				  const struct pfr_search *search);

/* Learns from a KSYMBOL record. */
int pfr_kernel_announce(struct pfr_module *module, const struct perfring_ksymbol *symbol);

/* Learns from a recording's mapping of the kernel or of one of its modules. */
int pfr_kernel_map(struct pfr_module *module, const struct perfring_mmap *map);

/* Appends the kernel frames of a blocked thread, as far as the caller may see them. */
int pfr_kernel_stack(struct pfr_module *module, const struct pfr_blocked *task,
		     struct pfr_frames *frames);

#endif
