/* SPDX-License-Identifier: MIT */
/*
 * Modules for the code that a process makes while it runs, which its /tmp/perf-PID.map names. Each
 * process has its own. When the process is gone, only the names of the frames that were seen stay.
 */
#ifndef PFR_PROCESS_JIT_H
#define PFR_PROCESS_JIT_H

#include "process/space.h"
#include "process/trust.h"

/* Each of these outlives the module's use by its process. */
struct pfr_jit_setting {
	struct pfr_modules *modules;
	const struct pfr_trust *trust;
	const char *sysroot;
	const struct pfr_space *space;
};

/* `born_ns` is when the process began, on the wall clock, or 0. Returns NULL without memory. */
struct pfr_module *pfr_jit_new(struct pfr_jit_setting setting, uint64_t born_ns);

/* Lets a forked `child` use the names that `parent` had at the fork. */
void pfr_jit_inherit(struct pfr_module *child, struct pfr_module *parent, struct pfr_moment fork);

/* The process has mapped more code. Its map may be there now, and is best found while it lives. */
int pfr_jit_mapped(struct pfr_module *module);

/* The process has ended. Names its frames for good, and lets go of its map. */
int pfr_jit_exit(struct pfr_module *module);

/* The process is forgotten. Frees the module, unless a frame or a child needs it. */
void pfr_jit_release(struct pfr_module *module);

#endif
