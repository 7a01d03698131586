// SPDX-License-Identifier: MIT
#include "event/modifiers.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "event/text.h"

#define MODIFIERS "ukhIGHpPSDe"

bool pfr_are_modifiers(const char *text)
{
	return pfr_is_made_of(text, MODIFIERS);
}

const char *pfr_modifiers_of(const char *name)
{
	const char *last = name + strlen(name);

	while (last > name && last[-1] != ':' && last[-1] != '/')
		last--;
	return last > name && pfr_are_modifiers(last) ? last : "";
}

static bool has(const char *letters, char letter)
{
	return strchr(letters, letter) != NULL;
}

/* The first of u, k and h leaves only that level, and each further one adds its own. */
static void choose_levels(struct perfring_attr *attr, const char *letters)
{
	if (!strpbrk(letters, "ukh"))
		return;
	if (!attr->exclude_user && !attr->exclude_kernel && !attr->exclude_hv)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	if (has(letters, 'u'))
		attr->exclude_user = 0;
	if (has(letters, 'k'))
		attr->exclude_kernel = 0;
	if (has(letters, 'h'))
		attr->exclude_hv = 0;
}

/* As in perf, an event's own modifiers bring guests back in, unless u or p is among them. */
static void choose_guests(struct perfring_attr *attr, const char *letters, bool of_group)
{
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !has(letters, 'G');
		attr->exclude_host = !has(letters, 'H');
	} else if (strpbrk(letters, "up")) {
		if (attr->type < PERF_TYPE_MAX && !attr->exclude_host)
			attr->exclude_guest = 1;
	} else if (!of_group) {
		attr->exclude_guest = 0;
	}
}

static int add_precision(struct perfring_attr *attr, const char *letters,
			 struct perfring_error *error)
{
	unsigned int level = attr->precise_ip;

	for (const char *letter = letters; *letter; letter++)
		if (*letter == 'p')
			level++;
	if (level > 3)
		return PFR_FAIL(error, EINVAL, "the highest precision is ppp");
	attr->precise_ip = level & 3U;
	if (has(letters, 'P'))
		attr->best_precise = true;
	return 0;
}

int pfr_modifiers_apply(struct perfring_attr *attr, const char *letters, bool of_group,
			struct perfring_error *error)
{
	if (!pfr_are_modifiers(letters))
		return PFR_FAIL(error, EINVAL, "the modifiers are %s, not \"%s\"", MODIFIERS,
				letters);
	choose_levels(attr, letters);
	choose_guests(attr, letters, of_group);
	if (has(letters, 'I'))
		attr->exclude_idle = 1;
	if (has(letters, 'D') && !attr->joins_group)
		attr->pinned = 1;
	if (has(letters, 'e') && !attr->joins_group)
		attr->exclusive = 1;
	if (has(letters, 'S'))
		attr->sample_type |= PERF_SAMPLE_READ;
	if (has(letters, 'S') && of_group)
		attr->read_format |= PERF_FORMAT_GROUP;
	return add_precision(attr, letters, error);
}

void pfr_modifiers_append(struct perfring_attr *attr, const char *letters)
{
	const size_t length = strlen(attr->name);
	const bool ends_in_slash = length > 0 && attr->name[length - 1] == '/';
	const bool needs_colon = !ends_in_slash && !*pfr_modifiers_of(attr->name);

	snprintf(attr->name + length, sizeof(attr->name) - length, "%s%s", needs_colon ? ":" : "",
		 letters);
}
