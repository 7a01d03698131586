/* SPDX-License-Identifier: MIT */
/*
 * Inheritance for return uprobes. One replaces return addresses, which kills a program that unwinds
 * through them, so it must never be CPU-wide as in descendants.h. It is opened as a tracepoint,
 * which the kernel inherits safely and confines to the address spaces of its tasks.
 *
 * The entry uprobes beside it go the same way: in Linux 6.12 a process that traps for one also gets
 * the return probe of that place.
 */
#ifndef PFR_EVENT_UPROBES_H
#define PFR_EVENT_UPROBES_H

#include <perfring/event.h>

struct pfr_uprobes;

enum pfr_uprobe_kind {
	PFR_NO_UPROBE,
	PFR_ENTRY_UPROBE,
	PFR_RETURN_UPROBE,
};

/* Returns an enum pfr_uprobe_kind, or a negative errno. */
int pfr_uprobe_kind(const struct perfring_attr *attr, struct perfring_error *error);

/*
 * Turns a uprobe's attr into a tracepoint's. `*uprobes` starts as NULL, and keeps one definition
 * for each probe. The task also needs an event that has been through pfr_attr_forbid_swaps.
 */
int pfr_uprobes_convert(struct pfr_uprobes **uprobes, struct perfring_attr *attr,
			struct perfring_error *error);

/* Close the events first. A forked child may call it. */
void pfr_uprobes_free(struct pfr_uprobes *uprobes);

/*
 * At a switch the kernel may swap the events of a parent and its child. A uprobe stays with the
 * address space of its first task, so the survivor would lose its hits when the other exits. Tasks
 * that have an event with this attr, which must take no samples, never swap. It needs Linux 6.12.
 */
void pfr_attr_forbid_swaps(struct perfring_attr *attr);
bool pfr_can_forbid_swaps(void);

#endif
