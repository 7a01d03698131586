// SPDX-License-Identifier: MIT
/*
 * Each `add` function returns 1 if it appended events, 0 if the name is not of its kind, or a
 * negative errno. An attr that it leaves without a name gets the name as it was written.
 */
#include "event/resolve.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "event/generic.h"
#include "event/modifiers.h"
#include "event/pmu.h"
#include "event/probe.h"
#include "event/suggest.h"
#include "event/terms.h"
#include "event/text.h"
#include "event/vendor.h"
#include "tracepoint/tracefs.h"

#define EVENT_LIMIT 4096
#define NAME_LIMIT 1023
#define BREAKPOINT_PREFIX "mem:"

static int check_room(const struct pfr_resolver *resolver)
{
	if (resolver->attrs.count >= EVENT_LIMIT)
		return PFR_FAIL(resolver->error, E2BIG, "a list has at most %d events",
				EVENT_LIMIT);
	return 0;
}

static int add(struct pfr_resolver *resolver, const struct perfring_attr *attr)
{
	const int ret = check_room(resolver);

	if (ret < 0)
		return ret;
	return PFR_VECTOR_PUSH(&resolver->attrs, *attr) ? 1 : PFR_NO_MEMORY(resolver->error);
}

/* Applies terms that need no PMU to the attrs from `first` on, and returns as `add` functions do.
 */
static int finish_with_terms(struct pfr_resolver *resolver, size_t first, const char *terms)
{
	for (size_t i = first; i < resolver->attrs.count; i++) {
		const int ret =
			pfr_terms_apply(&resolver->attrs.items[i], NULL, terms, resolver->error);

		if (ret < 0)
			return ret;
	}
	return resolver->attrs.count > first;
}

static uint32_t parse_access(const char *letters)
{
	return (strpbrk(letters, "rR") ? HW_BREAKPOINT_R : 0) |
	       (strpbrk(letters, "wW") ? HW_BREAKPOINT_W : 0) |
	       (strpbrk(letters, "xX") ? HW_BREAKPOINT_X : 0);
}

/* ADDRESS[/LENGTH][:ACCESS] */
static int add_breakpoint(struct pfr_resolver *resolver, char *text)
{
	char *length_text = strsep(&text, ":");
	char *address_text = strsep(&length_text, "/");
	const char *letters = text ? text : "rw";
	const uint32_t access = parse_access(letters);
	uint64_t address, length = 4;
	struct perfring_attr attr;

#if defined(__x86_64__) || defined(__i386__)
	if (access == HW_BREAKPOINT_X)
		length = sizeof(long);
#endif
	if (!pfr_parse_number(pfr_trim(address_text), &address) ||
	    (length_text && !pfr_parse_number(pfr_trim(length_text), &length)) ||
	    !pfr_is_made_of(letters, "rwxRWX"))
		return PFR_FAIL(resolver->error, EINVAL,
				"write a breakpoint as mem:ADDRESS[/LENGTH][:rwx]");
	perfring_attr_init_breakpoint(&attr, address, length, access);
	attr.name[0] = '\0';
	return add(resolver, &attr);
}

static int add_probe(struct pfr_resolver *resolver, char *text)
{
	struct perfring_attr attr;
	const int ret = pfr_probe_parse(&attr, text, resolver->error);

	return ret < 0 ? ret : add(resolver, &attr);
}

static int add_generic(struct pfr_resolver *resolver, const char *name, const char *terms)
{
	struct perfring_attr attr;
	uint64_t config;
	uint32_t type;

	if (!pfr_generic_find(name, &type, &config))
		return 0;
	perfring_attr_init(&attr, type, config);
	attr.name[0] = '\0';

	const int ret = pfr_terms_apply(&attr, NULL, terms, resolver->error);

	return ret < 0 ? ret : add(resolver, &attr);
}

/* With `is_one_of_many` the event is named after its PMU, to tell it from the others. */
static int add_on_pmu(struct pfr_resolver *resolver, const char *name, const char *terms,
		      bool is_one_of_many)
{
	struct perfring_attr attr;
	struct pfr_pmu pmu;
	int ret = pfr_pmu_load(&pmu, name, resolver->error);

	if (ret <= 0)
		return ret;
	perfring_attr_init(&attr, pmu.type, 0);
	attr.name[0] = '\0';
	if (is_one_of_many)
		snprintf(attr.name, sizeof(attr.name), "%s/%s/", name, terms);
	ret = pfr_pmu_set_defaults(&attr, &pmu, resolver->error);
	if (ret < 0)
		return ret;
	ret = pfr_terms_apply(&attr, &pmu, terms, resolver->error);
	return ret < 0 ? ret : add(resolver, &attr);
}

/* Returns 1 if a PMU belongs to `name`, 0 if not, or a negative errno. */
typedef int pmu_test_fn(const char *pmu, const char *name, struct perfring_error *error);

/* Adds an event for each PMU that matches `pattern` and passes `test`, which may be NULL. */
static int add_on_pmus(struct pfr_resolver *resolver, const char *pattern, pmu_test_fn *test,
		       const char *name, const char *terms)
{
	const size_t first = resolver->attrs.count;
	PFR_VECTOR(const char *) chosen = { 0 };
	pfr_names pmus;
	int ret = pfr_pmu_list(&pmus, pattern, resolver->error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(pmu, &pmus) {
		ret = test ? test(*pmu, name, resolver->error) : 1;
		if (ret > 0 && !PFR_VECTOR_PUSH(&chosen, *pmu))
			ret = PFR_NO_MEMORY(resolver->error);
		if (ret < 0)
			goto out;
	}
	PFR_FOR_EACH(pmu, &chosen) {
		ret = add_on_pmu(resolver, *pmu, terms, chosen.count > 1);
		if (ret < 0)
			goto out;
	}
	ret = resolver->attrs.count > first;
out:
	free(chosen.items);
	pfr_names_free(&pmus);
	return ret;
}

/* As in perf, it takes three hex digits to make a number, so that cpum_cf is no unit of cpum. */
static bool is_unit_suffix(const char *suffix)
{
	if (suffix[0] == '_') {
		suffix++;
		if (strspn(suffix, PFR_DIGITS) > 0)
			return true;
	}
	return pfr_is_made_of(suffix, PFR_DIGITS) ||
	       (pfr_is_made_of(suffix, PFR_HEX_DIGITS) && strlen(suffix) >= 3);
}

/* Whether `pmu` is `family` with a number or an address, as uncore_imc_0 and smmuv3_pmcg_ff88840.
 */
static int is_unit_of(const char *pmu, const char *family, struct perfring_error *error)
{
	char start[NAME_MAX + 1];

	(void)error;
	/* The family may have wildcards, so it has no fixed length. */
	for (int length = 1; pmu[length]; length++) {
		snprintf(start, sizeof(start), "%.*s", length, pmu);
		if (is_unit_suffix(pmu + length) && fnmatch(family, start, FNM_CASEFOLD) == 0)
			return 1;
	}
	return 0;
}

static int add_on_family(struct pfr_resolver *resolver, const char *prefix, const char *name,
			 const char *terms)
{
	char family[NAME_LIMIT + 16];

	snprintf(family, sizeof(family), "%s%s", prefix, name);

	const int ret = add_on_pmus(resolver, family, NULL, family, terms);

	return ret != 0 ? ret : add_on_pmus(resolver, "*", is_unit_of, family, terms);
}

/* "imc" also stands for uncore_imc_0, uncore_imc_1 and so on. */
static int add_by_pmu_name(struct pfr_resolver *resolver, const char *name, const char *terms)
{
	const int ret = add_on_family(resolver, "", name, terms);

	return ret != 0 ? ret : add_on_family(resolver, "uncore_", name, terms);
}

static int has_alias(const char *pmu, const char *alias, struct perfring_error *error)
{
	pfr_names aliases;
	const int ret = pfr_pmu_list_folder(&aliases, pmu, "events", alias, error);
	const bool is_there = aliases.count > 0;

	pfr_names_free(&aliases);
	return ret < 0 ? ret : is_there;
}

/* A name from sysfs without its PMU, such as "tsc": one event for each PMU that has it. */
static int add_alias(struct pfr_resolver *resolver, const char *name, const char *terms)
{
	char all_terms[NAME_LIMIT + 2];

	if (strpbrk(name, "*?[.:"))
		return 0;
	snprintf(all_terms, sizeof(all_terms), "%s%s%s", name, *terms ? "," : "", terms);
	return add_on_pmus(resolver, "*", has_alias, name, all_terms);
}

static int add_vendor(struct pfr_resolver *resolver, const char *name, const char *terms)
{
	const size_t first = resolver->attrs.count;
	int ret = check_room(resolver);

	if (ret < 0)
		return ret;
	ret = pfr_vendor_parse(&resolver->attrs, name, resolver->error);
	return ret < 0 ? ret : finish_with_terms(resolver, first, terms);
}

static int visit_tracepoint(const struct pfr_tracefs_entry *entry, void *resolver)
{
	struct perfring_attr attr;

	perfring_attr_init(&attr, PERF_TYPE_TRACEPOINT, entry->id);
	snprintf(attr.name, sizeof(attr.name), "%s:%s", entry->system, entry->name);

	const int ret = add(resolver, &attr);

	return PFR_MIN(ret, 0);
}

static int add_tracepoints(struct pfr_resolver *resolver, const char *pattern, const char *terms)
{
	const char *colon = strchr(pattern, ':');
	const size_t first = resolver->attrs.count;
	int ret;

	if (!colon || strchr(colon + 1, ':'))
		return 0;
	if (resolver->tracefs < 0)
		resolver->tracefs = pfr_tracefs_open(resolver->error);
	if (resolver->tracefs < 0) {
		/* It may be a vendor's EVENT:UMASK. If not, the want of tracefs is the error. */
		ret = add_vendor(resolver, pattern, terms);
		return ret != 0 ? ret : resolver->tracefs;
	}
	ret = pfr_tracefs_walk(resolver->tracefs, pattern, visit_tracepoint, resolver,
			       resolver->error);
	return ret < 0 ? ret : finish_with_terms(resolver, first, terms);
}

static void suggest(struct pfr_suggestion *suggestion, bool may_be_pmu)
{
	const unsigned int tracepoints = PERFRING_EVENTS_TRACEPOINT;

	if (may_be_pmu)
		pfr_suggestion_consider_folder(suggestion, "", "");
	if (!suggestion->text[0])
		pfr_suggestion_consider_events(suggestion, PERFRING_EVENTS_ALL & ~tracepoints);
	if (may_be_pmu)
		return;
	/* Tracepoints take long to list, so they come last. */
	if (!suggestion->text[0] || strchr(suggestion->wrong, ':'))
		pfr_suggestion_consider_events(suggestion, tracepoints);
#ifndef PFR_HAVE_LIBPFM
	if (!suggestion->text[0])
		snprintf(suggestion->text, sizeof(suggestion->text),
			 "; vendor names need libperfring built with -Dlibpfm=enabled");
#endif
}

static int unknown_name(const char *name, bool may_be_pmu, struct perfring_error *error)
{
	struct pfr_suggestion suggestion = { .wrong = name };

	if (error)
		suggest(&suggestion, may_be_pmu);
	return PFR_FAIL(error, ENOENT, "this machine has no %s \"%s\"%s",
			may_be_pmu ? "PMU or event" : "event", name, suggestion.text);
}

/* `terms` is NULL if the name had no slashes. */
static int add_from_any_source(struct pfr_resolver *resolver, const char *name, const char *terms)
{
	static int (*const sources[])(struct pfr_resolver *, const char *,
				      const char *) = { add_generic, add_alias, add_tracepoints,
							add_vendor };
	int ret = terms ? add_by_pmu_name(resolver, name, terms) : 0;

	if (ret != 0)
		return ret;
	for (size_t i = 0; i < PFR_COUNT(sources); i++) {
		ret = sources[i](resolver, name, terms ? terms : "");
		if (ret != 0)
			return ret;
	}
	return unknown_name(name, terms && !strchr(name, ':'), resolver->error);
}

/* Cuts ":MODIFIERS" off the end of `text`, and returns them, or NULL. */
static char *cut_modifiers(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !pfr_are_modifiers(pfr_trim(colon + 1)))
		return NULL;
	*colon = '\0';
	return pfr_trim(colon + 1);
}

/* NAME/TERMS/[:][MODIFIERS] */
static int add_with_terms(struct pfr_resolver *resolver, char *text, const char **modifiers)
{
	char *open = strchr(text, '/'), *close = strrchr(text, '/');

	if (open == close)
		return PFR_FAIL(resolver->error, EINVAL, "its terms lack the closing /");
	*open = *close = '\0';

	const char *rest = pfr_trim(close + 1);

	if (*rest)
		*modifiers = *rest == ':' ? rest + 1 : rest;
	return add_from_any_source(resolver, pfr_trim(text), open + 1);
}

/* After a generic name anything is meant as modifiers, so that a wrong one is named as such. */
static int add_generic_with_modifiers(struct pfr_resolver *resolver, char *text,
				      const char **modifiers)
{
	char *colon = strchr(text, ':');
	uint64_t config;
	uint32_t type;

	if (!colon)
		return 0;
	*colon = '\0';
	if (!pfr_generic_find(text, &type, &config) || type == PERF_TYPE_RAW) {
		*colon = ':';
		return 0;
	}
	*modifiers = pfr_trim(colon + 1);
	return add_generic(resolver, text, "");
}

/* Whether what looks like perf's modifiers at the end of `text` is for libpfm to read first. */
static bool may_end_in_vendor_modifier(const char *text)
{
	const char *last = strrchr(text, ':');

	if (!last)
		return false;
	/* perf's modifiers would undo libpfm's choice of guests and the host. */
	if (strcasestr(text, ":mg") || strcasestr(text, ":mh"))
		return true;
	/* libpfm has "e" for edges, and the masks "I" and "S". A dot marks a name in perf's style.
	 */
	return strlen(last) == 2 && strchr("eIS", last[1]) && !strchr(text, '.');
}

/* Adds the events of one name, which it cuts up, and finds its modifiers. */
static int add_events(struct pfr_resolver *resolver, char *text, const char **modifiers)
{
	if (pfr_is_probe_name(text))
		return add_probe(resolver, text);
	if (pfr_has_prefix(text, BREAKPOINT_PREFIX)) {
		text += strlen(BREAKPOINT_PREFIX);
		*modifiers = cut_modifiers(text);
		return add_breakpoint(resolver, text);
	}
	if (strchr(text, '/'))
		return add_with_terms(resolver, text, modifiers);

	int ret = add_generic_with_modifiers(resolver, text, modifiers);

	if (ret != 0)
		return ret;
	ret = may_end_in_vendor_modifier(text) ? add_vendor(resolver, text, "") : 0;
	if (ret != 0)
		return ret;
	*modifiers = cut_modifiers(text);
	return add_from_any_source(resolver, pfr_trim(text), NULL);
}

static int resolve_name(struct pfr_resolver *resolver, const char *name)
{
	const size_t first = resolver->attrs.count;
	const char *modifiers = NULL;
	char pieces[NAME_LIMIT + 1];

	snprintf(pieces, sizeof(pieces), "%s", name);

	int ret = add_events(resolver, pieces, &modifiers);

	if (ret < 0)
		return ret;
	for (size_t i = first; i < resolver->attrs.count; i++) {
		struct perfring_attr *attr = &resolver->attrs.items[i];

		if (!attr->name[0])
			snprintf(attr->name, sizeof(attr->name), "%s", name);
		else if (modifiers && !strstr(name, "name="))
			pfr_modifiers_append(attr, modifiers);
		if (!modifiers)
			continue;
		ret = pfr_modifiers_apply(attr, modifiers, false, resolver->error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

bool pfr_name_takes_terms(const char *name)
{
	return !pfr_has_prefix(name, BREAKPOINT_PREFIX) && !pfr_is_probe_name(name);
}

int pfr_resolve(struct pfr_resolver *resolver, const char *text, size_t length)
{
	struct perfring_error *error = resolver->error;
	char written[NAME_LIMIT + 1];

	if (length > NAME_LIMIT)
		return PFR_FAIL(error, E2BIG, "an event's name has at most %d bytes", NAME_LIMIT);
	snprintf(written, sizeof(written), "%.*s", (int)length, text);

	const char *name = pfr_trim(written);

	if (!*name)
		return PFR_FAIL(error, EINVAL, "an event's name is missing");

	const int ret = resolve_name(resolver, name);

	if (ret < 0 && error && !strstr(error->message, name))
		pfr_error_prefix(error, "%s", name);
	return ret;
}
