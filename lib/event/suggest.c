// SPDX-License-Identifier: MIT
#include "event/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "event/list.h"
#include "event/pmu.h"

#define LONGEST_SUGGESTION 127
#define MOST_EDITS 4

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The edits between two names. Swapping neighbours is one, as typists do. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][LONGEST_SUGGESTION + 1];

	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				row[j] = i + j;
				continue;
			}
			row[j] = PFR_MIN(PFR_MIN(above[j], row[j - 1]) + 1,
					 above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = PFR_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

/* A name must take fewer edits than this to be the best so far. */
static size_t edits_to_beat(const struct pfr_suggestion *suggestion)
{
	if (suggestion->text[0])
		return suggestion->distance;
	return PFR_MIN(strlen(suggestion->wrong) / 3, MOST_EDITS) + 1;
}

/* Suggests `name` if the `length` bytes at `spelling` within it are the nearest so far. */
static void consider_spelling(struct pfr_suggestion *suggestion, const char *name,
			      const char *spelling, size_t length)
{
	const size_t wrong_length = strlen(suggestion->wrong);
	const size_t fewest_edits = PFR_MAX(length, wrong_length) - PFR_MIN(length, wrong_length);
	const size_t bound = edits_to_beat(suggestion);

	if (strlen(name) > LONGEST_SUGGESTION || fewest_edits >= bound)
		return;

	const size_t edits = distance(suggestion->wrong, wrong_length, spelling, length);

	if (edits < bound) {
		suggestion->distance = edits;
		snprintf(suggestion->text, sizeof(suggestion->text), "; did you mean %s?", name);
	}
}

void pfr_suggestion_consider(struct pfr_suggestion *suggestion, const char *name)
{
	const char *tail = name + strcspn(name, ":/");

	consider_spelling(suggestion, name, name, strlen(name));
	/* People leave out the system or the PMU. */
	if (*tail) {
		tail += strspn(tail, ":/");
		consider_spelling(suggestion, name, tail, strcspn(tail, "/"));
	}
}

static int consider_event(const struct perfring_event_info *event, void *suggestion)
{
	pfr_suggestion_consider(suggestion, event->name);
	return 0;
}

void pfr_suggestion_consider_events(struct pfr_suggestion *suggestion, unsigned int kinds)
{
	pfr_list_names(kinds, &(struct pfr_listener){ consider_event, suggestion, NULL });
}

void pfr_suggestion_consider_folder(struct pfr_suggestion *suggestion, const char *pmu,
				    const char *folder)
{
	pfr_names names;

	pfr_pmu_list_folder(&names, pmu, folder, "*", NULL);
	PFR_FOR_EACH(name, &names)
		pfr_suggestion_consider(suggestion, *name);
	pfr_names_free(&names);
}
