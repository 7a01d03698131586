/* SPDX-License-Identifier: MIT */
/*
 * A uprobe that is defined in tracefs, and so is a tracepoint. It would outlive a process that is
 * killed, so each has a remover: a detached shell that waits for a socket to close.
 * If both die at once, as with their container, the next definition on the machine clears it away.
 */
#ifndef PFR_TRACEPOINT_DEFINITION_H
#define PFR_TRACEPOINT_DEFINITION_H

#include "base/owner.h"

struct pfr_definition {
	struct pfr_owner owner;
	char name[40]; /* "group/event" */
	uint64_t id;   /* of the tracepoint */
	int uprobe_events;
	int remover; /* our end of the socket */
};

struct pfr_uprobe {
	const char *path;
	uint64_t offset;
	uint64_t semaphore; /* the offset of a reference counter, or 0 */
	bool is_return;
};

/* Leaves nothing behind if it fails. */
int pfr_definition_add(struct pfr_definition *definition, const struct pfr_uprobe *uprobe,
		       struct perfring_error *error);

/* Close its events first. In a forked child this only closes descriptors. */
void pfr_definition_remove(struct pfr_definition *definition);

#endif
