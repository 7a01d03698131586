/* SPDX-License-Identifier: MIT */
/*
 * How a frame is encoded. Its top 3 bits are its mode plus one. A user frame goes on with a
 * module's number in 21 bits and an offset in 40. Any other has its address, less the sign
 * extension.
 */
#ifndef PFR_PROCESS_FRAME_H
#define PFR_PROCESS_FRAME_H

#include <perfring/stack.h>

#define PFR_MODE_SHIFT 61
#define PFR_MODULE_SHIFT 40
#define PFR_MODULE_LIMIT (1U << (PFR_MODE_SHIFT - PFR_MODULE_SHIFT))
#define PFR_OFFSET_MASK ((1ULL << PFR_MODULE_SHIFT) - 1)
#define PFR_ADDRESS_MASK ((1ULL << PFR_MODE_SHIFT) - 1)

static inline perfring_frame pfr_frame(enum perfring_mode mode, uint64_t address)
{
	return (uint64_t)(mode + 1) << PFR_MODE_SHIFT | (address & PFR_ADDRESS_MASK);
}

/* Module 0 stands for every user address that is in no mapping. */
#define PFR_UNKNOWN_FRAME pfr_frame(PERFRING_MODE_USER, 0)

/*
 * In code that changes, an address alone does not say which function ran. The unwinder gives it as
 * a provisional frame, which is this plus the address. pfr_space_resolve() then replaces it.
 */
#define PFR_PROVISIONAL (7ULL << PFR_MODE_SHIFT)

static inline bool pfr_frame_is_provisional(perfring_frame frame)
{
	return frame >= PFR_PROVISIONAL;
}

/* The most user frames that are unwound, and the most entries that a record has room for. */
#define PFR_DEPTH_LIMIT 4096U
#define PFR_CALLCHAIN_LIMIT (PERFRING_RECORD_SIZE_MAX / 8)

/* A stack that is being put together, innermost frame first. */
struct pfr_frames {
	size_t depth;
	enum perfring_stop stop;
	/* Putting a precise sample's own address in front can add one frame. */
	perfring_frame items[PFR_CALLCHAIN_LIMIT + PFR_DEPTH_LIMIT + 1];
};

/* When something happened, as closely as is known, by the clock of pfr_now(). */
struct pfr_moment {
	uint64_t earliest, latest;
};

#endif
