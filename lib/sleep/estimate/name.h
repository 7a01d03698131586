/* SPDX-License-Identifier: MIT */
/* A copy of a thread's name, for a result that is given after the thread has gone. */
#ifndef PFR_SLEEP_ESTIMATE_NAME_H
#define PFR_SLEEP_ESTIMATE_NAME_H

#include <stdbool.h>
#include <string.h>

/* It holds any name that the system keeps. */
struct pfr_name {
	char text[47];
	bool is_known;
};

/* `text` may be NULL. */
static inline void pfr_name_set(struct pfr_name *name, const char *text)
{
	name->is_known = text != NULL;
	name->text[0] = '\0';
	if (text)
		strncat(name->text, text, sizeof(name->text) - 1);
}

static inline const char *pfr_name_get(const struct pfr_name *name)
{
	return name->is_known ? name->text : NULL;
}

#endif
