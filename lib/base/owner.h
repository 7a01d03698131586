/* SPDX-License-Identifier: MIT */
/*
 * Tells the process that made an object from a forked child that holds a copy of it. The child
 * shares the object's descriptors and may lack its mappings, so it can only free its copy.
 */
#ifndef PFR_BASE_OWNER_H
#define PFR_BASE_OWNER_H

#include <perfring/base.h>

#include "base/compiler.h"

struct pfr_owner {
	const uint64_t *current; /* the kernel zeroes this in a forked child */
	uint64_t claimed;
};

/* Makes the calling process the owner. */
int pfr_owner_claim(struct pfr_owner *owner, struct perfring_error *error);

/* As pfr_owner_is_caller, for a hot path whose owner has surely been claimed. */
static inline bool pfr_owner_claim_is_callers(const struct pfr_owner *owner)
{
	return __atomic_load_n(owner->current, __ATOMIC_RELAXED) == owner->claimed;
}

/* Costs no system call, and is async-signal-safe. An owner that is all zeros is everyone. */
static inline bool pfr_owner_is_caller(const struct pfr_owner *owner)
{
	return !owner->current || pfr_owner_claim_is_callers(owner);
}

/* What a claim by the calling process would hold, or 0 if it has made none yet. */
uint64_t pfr_owner_current(void);

int pfr_owner_refuse(const char *object, struct perfring_error *error);

/* Returns 0 in the owner, and -EPERM in a forked child. `object` is a noun, such as "capture". */
static inline int pfr_owner_check(const struct pfr_owner *owner, const char *object,
				  struct perfring_error *error)
{
	return PFR_LIKELY(pfr_owner_is_caller(owner)) ? 0 : pfr_owner_refuse(object, error);
}

#endif
