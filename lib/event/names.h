/* SPDX-License-Identifier: MIT */
/* The sources of event names. Each `find` and `parse` takes a name without its modifiers. */
#ifndef PFR_EVENT_NAMES_H
#define PFR_EVENT_NAMES_H

#include "event/pmu.h"

#define PFR_SPACE " \t\r\n"

/* Hardware, software, cache and raw events, which mean the same on every machine. */
bool pfr_generic_find(const char *name, uint32_t *type, uint64_t *config);
void pfr_generic_name(char *name, size_t capacity, uint32_t type, uint64_t config);
int pfr_generic_list(unsigned int kinds, perfring_event_fn *receive, void *context);

/* Applies "event=1,edge,period=9" to a started attr. Without a PMU only the common terms exist. */
int pfr_terms_apply(struct perfring_attr *attr, const struct pfr_pmu *pmu, const char *text,
		    struct perfring_error *error);

/* Returns 1, or 0 if libpfm does not know the event. */
int pfr_vendor_parse(struct perfring_attr *attr, const char *name, struct perfring_error *error);
int pfr_vendor_list(perfring_event_fn *receive, void *context);

/* Parses "kprobe:…" and its like. Returns 1, or 0 if the name is not of that form. */
int pfr_probe_parse(struct perfring_attr *attr, char *name, struct perfring_error *error);

/* The known name that is nearest to a misspelt one. */
struct pfr_suggestion {
	const char *wrong;
	size_t distance;
	char text[160]; /* "; did you mean NAME?", or "" */
};

void pfr_suggestion_consider(struct pfr_suggestion *suggestion, const char *name);
void pfr_suggestion_consider_events(struct pfr_suggestion *suggestion, unsigned int kinds);
void pfr_suggestion_consider_folder(struct pfr_suggestion *suggestion, const char *pmu,
				    const char *folder);

/* Cuts white space off both ends, in place. */
char *pfr_trim(char *text);

/* Parses all of `text` as a decimal or 0x number. */
bool pfr_parse_number(const char *text, uint64_t *number);

#endif
