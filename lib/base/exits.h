/* SPDX-License-Identifier: MIT */
/*
 * The threads that exited last. A thread's final records can follow its EXIT, so what is known of
 * it is forgotten only some exits later. All zeros is an empty list.
 */
#ifndef PFR_BASE_EXITS_H
#define PFR_BASE_EXITS_H

#include <perfring/base.h>

#define PFR_EXITS_KEPT 1024U

struct pfr_exit {
	pid_t pid, tid;
	uint64_t serial; /* counts from 1, and tells this exit from a later one with the same ids */
};

struct pfr_exits {
	struct pfr_exit items[PFR_EXITS_KEPT];
	uint64_t count;
};

/* Returns the exit that the next pfr_exits_add will push out, or NULL while there is room. */
static inline const struct pfr_exit *pfr_exits_expiring(const struct pfr_exits *exits)
{
	return exits->count < PFR_EXITS_KEPT ? NULL : &exits->items[exits->count % PFR_EXITS_KEPT];
}

/* Returns the new exit's serial. */
static inline uint64_t pfr_exits_add(struct pfr_exits *exits, pid_t pid, pid_t tid)
{
	const uint64_t serial = exits->count + 1;

	exits->items[exits->count % PFR_EXITS_KEPT] = (struct pfr_exit){ pid, tid, serial };
	exits->count = serial;
	return serial;
}

#endif
