/* SPDX-License-Identifier: MIT */
/* The letters after an event's name, as in "cycles:upp". */
#ifndef PFR_EVENT_MODIFIERS_H
#define PFR_EVENT_MODIFIERS_H

#include <perfring/event.h>

/* Whether `text` is made of modifiers alone. */
bool pfr_are_modifiers(const char *text);

/* The modifiers that end an event's `name`, or "". */
const char *pfr_modifiers_of(const char *name);

/* Applies an event's own modifiers, or with `of_group` its group's, which add to those. */
int pfr_modifiers_apply(struct perfring_attr *attr, const char *letters, bool of_group,
			struct perfring_error *error);

/* Adds modifiers to the end of the attr's name. */
void pfr_modifiers_append(struct perfring_attr *attr, const char *letters);

#endif
