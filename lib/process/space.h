/* SPDX-License-Identifier: MIT */
/* A process's address space, which turns its addresses into frames. */
#ifndef PFR_PROCESS_SPACE_H
#define PFR_PROCESS_SPACE_H

#include "process/module.h"

/* Only this layer changes a space. */
struct pfr_space {
	uint64_t layout; /* two spaces with the same layout have the same code at each address */
	struct pfr_module *changing_code; /* the one module with provisional frames, or NULL */
	pid_t pid, parent;
	PFR_VECTOR(struct pfr_mapping) mappings; /* the executable ones, sorted */
};

/* Returns the mapping that holds `address`, or NULL. */
const struct pfr_mapping *pfr_space_find(const struct pfr_space *space, uint64_t address);

/* Puts `mapping` over whatever was there. If it has no module, it leaves a hole. */
int pfr_space_map(struct pfr_space *space, struct pfr_mapping mapping);

/* Replaces the provisional frames by those for the code that was there at `moment`. */
static inline int pfr_space_resolve(const struct pfr_space *space, perfring_frame *frames,
				    size_t count, struct pfr_moment moment)
{
	struct pfr_module *module = space->changing_code;

	return module ? module->kind->resolve(module, frames, count, moment) : 0;
}

#define PFR_LOCATOR_SLOTS 1024U

/* The mappings that were used last, by address, so that most frames need no search. */
struct pfr_locator {
	struct pfr_locator_slot {
		uint64_t layout, start, size, bias;
	} slots[PFR_LOCATOR_SLOTS];
};

int pfr_locator_fill(struct pfr_locator_slot *slot, const struct pfr_space *space,
		     uint64_t address);

/* Gives the frame of a user address. That may be PFR_UNKNOWN_FRAME, or provisional. */
static PFR_ALWAYS_INLINE int pfr_locate(struct pfr_locator *locator, const struct pfr_space *space,
					uint64_t address, perfring_frame *frame)
{
	struct pfr_locator_slot *slot = &locator->slots[(address >> 16) % PFR_LOCATOR_SLOTS];

	if (PFR_UNLIKELY(slot->layout != space->layout || address - slot->start >= slot->size)) {
		const int ret = pfr_locator_fill(slot, space, address);

		if (ret < 0)
			return ret;
	}
	*frame = address + slot->bias;
	return 0;
}

#endif
