// SPDX-License-Identifier: MIT
/* Every known name: for a listing, and to find the one that was meant. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "event/names.h"
#include "event/open.h"
#include "tracepoint/tracefs.h"

#define LONGEST_SUGGESTION 127

struct listing {
	perfring_event_fn *receive;
	void *context;
};

static int list_aliases(const struct listing *listing, const char *pmu,
			struct perfring_error *error)
{
	char name[256], terms[1024];
	const struct perfring_event_info info = { name, terms, PERFRING_EVENTS_PMU };
	pfr_names aliases;
	int ret = pfr_pmu_list(&aliases, pmu, "events", "*", error);

	for (size_t i = 0; ret >= 0 && i < aliases.count; i++) {
		/* NAME.scale and its like describe NAME. */
		if (strchr(aliases.items[i], '.'))
			continue;
		snprintf(name, sizeof(name), "%s/%s/", pmu, aliases.items[i]);
		ret = pfr_pmu_read(terms, sizeof(terms), pmu, "events/", aliases.items[i], error);
		if (ret > 0)
			ret = listing->receive(&info, listing->context);
	}
	pfr_names_free(&aliases);
	return ret;
}

static int list_pmus(const struct listing *listing, struct perfring_error *error)
{
	pfr_names pmus;
	int ret = pfr_pmu_list(&pmus, "", "", "*", error);

	for (size_t i = 0; ret >= 0 && i < pmus.count; i++)
		ret = list_aliases(listing, pmus.items[i], error);
	pfr_names_free(&pmus);
	return ret;
}

static int list_tracepoint(const struct pfr_tracefs_entry *entry, void *context)
{
	const struct listing *listing = context;
	char name[sizeof(entry->system) + sizeof(entry->name)];
	const struct perfring_event_info info = { name, "", PERFRING_EVENTS_TRACEPOINT };

	snprintf(name, sizeof(name), "%s:%s", entry->system, entry->name);

	const int ret = listing->receive(&info, listing->context);

	return PFR_MIN(ret, 0);
}

static int list_all(unsigned int kinds, struct listing *listing, struct perfring_error *error)
{
	int ret = pfr_generic_list(kinds, listing->receive, listing->context);

	if (ret >= 0 && (kinds & PERFRING_EVENTS_PMU))
		ret = list_pmus(listing, error);
	if (ret >= 0 && (kinds & PERFRING_EVENTS_VENDOR))
		ret = pfr_vendor_list(listing->receive, listing->context);
	if (ret < 0 || !(kinds & PERFRING_EVENTS_TRACEPOINT))
		return PFR_MIN(ret, 0);

	const int events = pfr_tracefs_open(error);
	const bool is_hidden = events == -EACCES || events == -EPERM || events == -ENODEV;

	if (events < 0)
		return is_hidden && kinds != PERFRING_EVENTS_TRACEPOINT ? 0 : events;
	ret = pfr_tracefs_walk(events, "*:*", list_tracepoint, listing, error);
	pfr_close(events);
	return ret;
}

/* Only the kernel knows which generic events this machine has. */
static int pass_if_supported(const struct perfring_event_info *event, void *context)
{
	const struct listing *listing = context;
	struct perfring_attr attr = { .disabled = 1, .exclude_kernel = 1, .exclude_guest = 1 };

	if (event->kind < PERFRING_EVENTS_PMU &&
	    pfr_generic_find(event->name, &attr.type, &attr.config)) {
		const int fd = pfr_event_open(&attr, &(struct pfr_target){ 0, -1, -1, 0 });

		pfr_close(fd);
		if (fd == -ENOENT || fd == -EINVAL || fd == -EOPNOTSUPP)
			return 0;
	}
	return listing->receive(event, listing->context);
}

int perfring_event_list(unsigned int kinds, perfring_event_fn *receive, void *context,
			struct perfring_error *error)
{
	struct listing caller = { receive, context };

	return list_all(kinds, &(struct listing){ pass_if_supported, &caller }, error);
}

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

/* Suggests `name` if the `length` bytes at `part` of it are the nearest so far. */
static void consider_part(struct pfr_suggestion *suggestion, const char *name, const char *part,
			  size_t length)
{
	const size_t wrong_length = strlen(suggestion->wrong);
	const size_t bound =
		suggestion->text[0] ? suggestion->distance : PFR_MIN(wrong_length / 3, 4) + 1;

	if (strlen(name) > LONGEST_SUGGESTION || length >= wrong_length + bound ||
	    wrong_length >= length + bound)
		return;
	const size_t edits = distance(suggestion->wrong, wrong_length, part, length);

	if (edits < bound) {
		suggestion->distance = edits;
		snprintf(suggestion->text, sizeof(suggestion->text), "; did you mean %s?", name);
	}
}

void pfr_suggestion_consider(struct pfr_suggestion *suggestion, const char *name)
{
	const char *tail = name + strcspn(name, ":/");

	consider_part(suggestion, name, name, strlen(name));
	/* People leave out the system or the PMU. */
	if (*tail) {
		tail += strspn(tail, ":/");
		consider_part(suggestion, name, tail, strcspn(tail, "/"));
	}
}

static int consider_event(const struct perfring_event_info *event, void *suggestion)
{
	pfr_suggestion_consider(suggestion, event->name);
	return 0;
}

void pfr_suggestion_consider_events(struct pfr_suggestion *suggestion, unsigned int kinds)
{
	list_all(kinds, &(struct listing){ consider_event, suggestion }, NULL);
}

void pfr_suggestion_consider_folder(struct pfr_suggestion *suggestion, const char *pmu,
				    const char *folder)
{
	pfr_names names;

	pfr_pmu_list(&names, pmu, folder, "*", NULL);
	PFR_FOR_EACH(name, &names)
		pfr_suggestion_consider(suggestion, *name);
	pfr_names_free(&names);
}
