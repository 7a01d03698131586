/* SPDX-License-Identifier: MIT */
/* The known name that is nearest to a misspelt one. */
#ifndef PFR_EVENT_SUGGEST_H
#define PFR_EVENT_SUGGEST_H

#include <stddef.h>

struct pfr_suggestion {
	const char *wrong;
	size_t distance;
	char text[160]; /* "; did you mean NAME?", or "" */
};

void pfr_suggestion_consider(struct pfr_suggestion *suggestion, const char *name);
void pfr_suggestion_consider_events(struct pfr_suggestion *suggestion, unsigned int kinds);

/* Considers the names in a PMU's folder, or with both "" those of the PMUs. */
void pfr_suggestion_consider_folder(struct pfr_suggestion *suggestion, const char *pmu,
				    const char *folder);

#endif
