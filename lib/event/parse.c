// SPDX-License-Identifier: MIT
/* perf's syntax for lists and groups of events. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "event/cores.h"
#include "event/modifiers.h"
#include "event/resolve.h"
#include "event/text.h"

/* The length of the name at `text`. Commas and braces between its slashes belong to it. */
static size_t name_length(const char *text)
{
	const bool takes_terms = pfr_name_takes_terms(text + strspn(text, PFR_SPACE));
	bool is_in_terms = false;
	size_t length = 0;

	for (; text[length]; length++) {
		if (!is_in_terms && strchr(",{}", text[length]))
			break;
		if (takes_terms && text[length] == '/')
			is_in_terms = !is_in_terms;
	}
	return length;
}

/* Each `parse` function leaves `*text` behind what it has read. */
static int parse_name(struct pfr_resolver *resolver, const char **text)
{
	const char *name = *text;
	const size_t length = name_length(name);

	if (name[length] == '{')
		return PFR_FAIL(resolver->error, EINVAL,
				"a { must follow a comma, and groups do not nest");
	*text += length;
	return pfr_resolve(resolver, name, length);
}

static bool has_own_cpus(const struct perfring_attr *attr)
{
	return attr->cpus[0] != '\0';
}

static bool share_pmu(const struct perfring_attr *a, const struct perfring_attr *b)
{
	return has_own_cpus(a) && has_own_cpus(b) && pfr_attr_pmu_type(a) == pfr_attr_pmu_type(b);
}

static bool is_first_of_its_pmu(const pfr_attrs *members, const struct perfring_attr *member)
{
	for (const struct perfring_attr *other = members->items; other < member; other++)
		if (share_pmu(other, member))
			return false;
	return has_own_cpus(member);
}

/* Appends a group of the members that go with the PMU of `example`. */
static int append_group_of_pmu(struct pfr_resolver *resolver, const pfr_attrs *members,
			       const struct perfring_attr *example, bool takes_the_rest)
{
	const size_t leader = resolver->attrs.count;

	PFR_FOR_EACH(member, members) {
		struct perfring_attr attr = *member;

		if (has_own_cpus(member) ? !share_pmu(member, example) : !takes_the_rest)
			continue;
		attr.joins_group = resolver->attrs.count > leader;
		if (!PFR_VECTOR_PUSH(&resolver->attrs, attr))
			return PFR_NO_MEMORY(resolver->error);
	}
	return 0;
}

/* Appends `attr`, or for an event such as cycles one copy for each type of core. */
static int append_for_each_core(pfr_attrs *members, const struct perfring_attr *attr,
				const struct pfr_cores *cores, struct perfring_error *error)
{
	if (cores->count < 2 || !pfr_attr_is_for_any_core(attr))
		return PFR_VECTOR_PUSH(members, *attr) ? 0 : PFR_NO_MEMORY(error);

	for (size_t i = 0; i < cores->count; i++) {
		struct perfring_attr bound = *attr;

		pfr_attr_bind(&bound, &cores->pmus[i]);
		snprintf(bound.name, sizeof(bound.name), "%.64s/%.*s/%.16s", cores->pmus[i].name,
			 (int)PFR_MIN(strcspn(attr->name, ":/"), 128), attr->name,
			 pfr_modifiers_of(attr->name));
		if (!PFR_VECTOR_PUSH(members, bound))
			return PFR_NO_MEMORY(error);
	}
	return 0;
}

/*
 * The kernel keeps a group on one PMU, so the attrs from `first` on become a group for each.
 * Software events stay in the first.
 */
static int split_by_pmu(struct pfr_resolver *resolver, size_t first)
{
	const struct pfr_cores *cores;
	pfr_attrs members = { 0 };
	int ret = pfr_cores_get(&cores, resolver->error);

	if (ret < 0)
		return ret;
	for (size_t i = first; i < resolver->attrs.count; i++) {
		ret = append_for_each_core(&members, &resolver->attrs.items[i], cores,
					   resolver->error);
		if (ret < 0)
			goto out;
	}
	resolver->attrs.count = first;
	PFR_FOR_EACH(member, &members) {
		if (!is_first_of_its_pmu(&members, member))
			continue;
		ret = append_group_of_pmu(resolver, &members, member,
					  resolver->attrs.count == first);
		if (ret < 0)
			goto out;
	}
out:
	free(members.items);
	return ret;
}

/* Whether the attrs from `first` on, which one name gave, are those of several PMUs. */
static bool spans_pmus(const pfr_attrs *attrs, size_t first)
{
	return attrs->count > first + 1 && has_own_cpus(&attrs->items[first]);
}

/* Parses the names of a group, from its { to its }. */
static int parse_members(struct pfr_resolver *resolver, const char **text)
{
	const size_t leader = resolver->attrs.count;
	bool needs_split = false;

	do {
		const size_t first = resolver->attrs.count;

		++*text;

		const int ret = parse_name(resolver, text);

		if (ret < 0)
			return ret;
		needs_split |= spans_pmus(&resolver->attrs, first);
	} while (**text == ',');

	if (**text != '}')
		return PFR_FAIL(resolver->error, EINVAL, "the braces of a group do not match");
	++*text;
	if (needs_split)
		return split_by_pmu(resolver, leader);
	for (size_t i = leader + 1; i < resolver->attrs.count; i++)
		resolver->attrs.items[i].joins_group = true;
	return 0;
}

/* {NAME,...}[:][MODIFIERS] */
static int parse_group(struct pfr_resolver *resolver, const char **text)
{
	const size_t first = resolver->attrs.count;
	char written[32];
	int ret = parse_members(resolver, text);

	if (ret < 0)
		return ret;

	const size_t length = strcspn(*text, ",");

	snprintf(written, sizeof(written), "%.*s", (int)PFR_MIN(length, sizeof(written)), *text);
	*text += length;

	const char *letters = pfr_trim(written);

	if (!*letters)
		return 0;
	if (*letters == ':')
		letters++;
	for (size_t i = first; i < resolver->attrs.count; i++) {
		pfr_modifiers_append(&resolver->attrs.items[i], letters);
		ret = pfr_modifiers_apply(&resolver->attrs.items[i], letters, true,
					  resolver->error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int parse_list(struct pfr_resolver *resolver, const char *text)
{
	for (;; text++) {
		text += strspn(text, PFR_SPACE);

		const int ret =
			*text == '{' ? parse_group(resolver, &text) : parse_name(resolver, &text);

		if (ret < 0)
			return ret;
		if (*text == '}')
			return PFR_FAIL(resolver->error, EINVAL,
					"the braces of a group do not match");
		if (*text != ',')
			return 0;
	}
}

int perfring_attr_parse_list(struct perfring_attr **attrs, const char *list,
			     struct perfring_error *error)
{
	struct pfr_resolver resolver = { .tracefs = -1, .error = error };
	const int ret = parse_list(&resolver, list);

	pfr_close(resolver.tracefs);
	if (ret < 0) {
		free(resolver.attrs.items);
		*attrs = NULL;
		return ret;
	}
	*attrs = resolver.attrs.items;
	return (int)resolver.attrs.count;
}

int perfring_attr_parse(struct perfring_attr *attr, const char *name, struct perfring_error *error)
{
	struct perfring_attr *attrs;
	const int count = perfring_attr_parse_list(&attrs, name, error);
	int ret = 0;

	if (count < 0)
		return count;
	if (count == 1)
		*attr = attrs[0];
	else
		ret = PFR_FAIL(error, EINVAL,
			       "\"%s\" is %d events, such as %s, where one is wanted", name, count,
			       attrs[0].name);
	free(attrs);
	return ret;
}
