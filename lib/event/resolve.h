/* SPDX-License-Identifier: MIT */
/* One event's name: which source it belongs to, and the attrs that it stands for. */
#ifndef PFR_EVENT_RESOLVE_H
#define PFR_EVENT_RESOLVE_H

#include "event/attrs.h"

struct pfr_resolver {
	pfr_attrs attrs;
	int tracefs; /* -1 until its first use */
	struct perfring_error *error;
};

/* Whether slashes in `name` enclose terms. In a breakpoint or a probe they do not. */
bool pfr_name_takes_terms(const char *name);

/* Appends the attrs of the `length` bytes at `text`: one name, with its terms and modifiers. */
int pfr_resolve(struct pfr_resolver *resolver, const char *text, size_t length);

#endif
