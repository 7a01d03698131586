/* SPDX-License-Identifier: MIT */
/* Walking a thread's stack by the cached rules. */
#ifndef PFR_UNWIND_WALK_H
#define PFR_UNWIND_WALK_H

#include "unwind/rules.h"
#include "unwind/state.h"

/* One walk of one thread. */
struct pfr_walk {
	struct pfr_thread_state thread;
	struct pfr_rules *rules;
	const struct pfr_space *space;
	perfring_frame *frames; /* with room for PFR_DEPTH_LIMIT */
	size_t depth;
	struct pfr_registers last; /* of the last frame, after PERFRING_STOP_REGISTER */
};

/* Readies a walk, but for its memory. It sets member by member, since `last` is costly to clear. */
static inline void pfr_walk_init(struct pfr_walk *walk, struct pfr_rules *rules,
				 const struct pfr_space *space, const struct pfr_arch *arch)
{
	const size_t count = space->mappings.count;

	walk->thread.arch = arch;
	walk->thread.code_mask = UINT64_MAX;
	walk->thread.vg = 0;
	walk->rules = rules;
	walk->space = space;
	walk->depth = 0;
	/*
	 * On arm64 a signature fills the bits that addresses do not use. Addresses have at least
	 * 39, and libraries are at the very top.
	 */
	if (arch->machine == EM_AARCH64 && count > 0) {
		const uint64_t highest = space->mappings.items[count - 1].end - 1;

		walk->thread.code_mask >>= __builtin_clzll(highest | 1ULL << 38);
	}
}

/*
 * Appends frames, from the one that has `registers` outwards. Returns an enum perfring_stop or a
 * pfr_shortage.
 */
int pfr_walk(struct pfr_walk *walk, const struct pfr_registers *registers);

#endif
