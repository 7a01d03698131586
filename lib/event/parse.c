// SPDX-License-Identifier: MIT
/* perf's syntax for events: lists, groups, modifiers, and which source a name belongs to. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "event/names.h"
#include "tracepoint/tracefs.h"

#define MODIFIERS "ukhIGHpPSDe"
#define EVENT_LIMIT 4096
#define NAME_LIMIT 1023

struct parser {
	PFR_VECTOR(struct perfring_attr) attrs;
	int tracefs; /* opened at its first use */
	struct perfring_error *error;
};

/* Returns 1, as does each of the `add` functions when the name was one of its kind. */
static int add(struct parser *parser, const struct perfring_attr *attr)
{
	if (parser->attrs.count == EVENT_LIMIT)
		return PFR_FAIL(parser->error, E2BIG, "a list has at most %d events", EVENT_LIMIT);
	return PFR_VECTOR_PUSH(&parser->attrs, *attr) ? 1 : PFR_NO_MEMORY(parser->error);
}

static bool are_modifiers(const char *text)
{
	return *text && text[strspn(text, MODIFIERS)] == '\0';
}

/* A group's modifiers add to those of its members. */
static int apply_modifiers(struct perfring_attr *attr, const char *letters, bool of_group,
			   struct perfring_error *error)
{
	unsigned int precise = attr->precise_ip;

	if (!are_modifiers(letters))
		return PFR_FAIL(error, EINVAL, "the modifiers are %s, not \"%s\"", MODIFIERS,
				letters);
	if (strpbrk(letters, "ukh")) {
		if (!attr->exclude_user && !attr->exclude_kernel && !attr->exclude_hv)
			attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
		attr->exclude_user &= !strchr(letters, 'u');
		attr->exclude_kernel &= !strchr(letters, 'k');
		attr->exclude_hv &= !strchr(letters, 'h');
	}
	/* As in perf, modifiers bring guests back in, except for these two. */
	if (strpbrk(letters, "up"))
		attr->exclude_guest |= attr->type < PERF_TYPE_MAX && !attr->exclude_host;
	else if (!of_group)
		attr->exclude_guest = 0;
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	for (const char *letter = letters; *letter; letter++)
		precise += *letter == 'p';
	if (precise > 3)
		return PFR_FAIL(error, EINVAL, "the highest precision is ppp");
	attr->precise_ip = precise & 3U;
	attr->best_precise |= strchr(letters, 'P') != NULL;
	attr->exclude_idle |= strchr(letters, 'I') != NULL;
	attr->pinned |= strchr(letters, 'D') && !attr->joins_group;
	attr->exclusive |= strchr(letters, 'e') && !attr->joins_group;
	if (strchr(letters, 'S')) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format |= of_group ? PERF_FORMAT_GROUP : 0;
	}
	return 0;
}

/* ADDRESS[/LENGTH][:ACCESS] */
static int add_breakpoint(struct parser *parser, char *text)
{
	char *length_text = strsep(&text, ":");
	char *address_text = strsep(&length_text, "/");
	const char *letters = text ? text : "rw";
	const uint32_t access = (strpbrk(letters, "rR") ? HW_BREAKPOINT_R : 0) |
				(strpbrk(letters, "wW") ? HW_BREAKPOINT_W : 0) |
				(strpbrk(letters, "xX") ? HW_BREAKPOINT_X : 0);
	uint64_t address, length = 4;
	struct perfring_attr attr;

#if defined(__x86_64__) || defined(__i386__)
	if (access == HW_BREAKPOINT_X)
		length = sizeof(long);
#endif
	if (!pfr_parse_number(pfr_trim(address_text), &address) ||
	    (length_text && !pfr_parse_number(pfr_trim(length_text), &length)) || !access ||
	    letters[strspn(letters, "rwxRWX")])
		return PFR_FAIL(parser->error, EINVAL,
				"write a breakpoint as mem:ADDRESS[/LENGTH][:rwx]");
	perfring_attr_init_breakpoint(&attr, address, length, access);
	attr.name[0] = '\0';
	return add(parser, &attr);
}

static int add_generic(struct parser *parser, const char *name, const char *terms)
{
	struct perfring_attr attr;
	uint64_t config;
	uint32_t type;

	if (!pfr_generic_find(name, &type, &config))
		return 0;
	perfring_attr_init(&attr, type, config);
	attr.name[0] = '\0';

	const int ret = pfr_terms_apply(&attr, NULL, terms, parser->error);

	return ret < 0 ? ret : add(parser, &attr);
}

/* With `qualify` the event is named after the PMU, to tell it from the others of that name. */
static int add_on_pmu(struct parser *parser, const char *name, const char *terms, bool qualify)
{
	struct perfring_attr attr;
	struct pfr_pmu pmu;
	int ret = pfr_pmu_load(&pmu, name, parser->error);

	if (ret <= 0)
		return ret;
	perfring_attr_init(&attr, pmu.type, 0);

	attr.name[0] = '\0';
	if (qualify)
		snprintf(attr.name, sizeof(attr.name), "%s/%s/", name, terms);
	ret = pfr_pmu_adopt(&attr, &pmu, parser->error);
	if (ret == 0)
		ret = pfr_terms_apply(&attr, &pmu, terms, parser->error);
	return ret < 0 ? ret : add(parser, &attr);
}

/* "imc" also stands for uncore_imc_0, uncore_imc_1 and so on. */
static int add_on_pmus(struct parser *parser, const char *name, const char *terms)
{
	static const char *const affixes[][2] = {
		{ "", "" },
		{ "", "_[0-9]*" },
		{ "uncore_", "" },
		{ "uncore_", "_[0-9]*" },
	};
	char pattern[NAME_LIMIT + 32];
	pfr_names pmus;
	int ret = 0;

	for (size_t i = 0; ret == 0 && i < PFR_COUNT(affixes); i++) {
		snprintf(pattern, sizeof(pattern), "%s%s%s", affixes[i][0], name, affixes[i][1]);
		ret = pfr_pmu_list(&pmus, "", "", pattern, parser->error);
		for (size_t j = 0; ret >= 0 && j < pmus.count; j++)
			ret = add_on_pmu(parser, pmus.items[j], terms, pmus.count > 1);
		pfr_names_free(&pmus);
	}
	return ret;
}

/* A name from sysfs without its PMU, such as "tsc": one event for each PMU that has it. */
static int add_alias(struct parser *parser, const char *name, const char *terms)
{
	char all_terms[NAME_LIMIT + 2];
	pfr_names pmus, aliases;
	size_t kept = 0;

	if (strpbrk(name, "*?[.:"))
		return 0;
	int ret = pfr_pmu_list(&pmus, "", "", "*", parser->error);

	for (size_t i = 0; ret == 0 && i < pmus.count; i++) {
		char *pmu = pmus.items[i];

		ret = pfr_pmu_list(&aliases, pmu, "events", name, parser->error);
		if (aliases.count > 0) {
			pmus.items[i] = pmus.items[kept];
			pmus.items[kept++] = pmu;
		}
		pfr_names_free(&aliases);
	}
	snprintf(all_terms, sizeof(all_terms), "%s%s%s", name, *terms ? "," : "", terms);
	for (size_t i = 0; ret >= 0 && i < kept; i++)
		ret = add_on_pmu(parser, pmus.items[i], all_terms, kept > 1);
	pfr_names_free(&pmus);
	return ret;
}

static int add_tracepoint(const struct pfr_tracefs_entry *entry, void *parser)
{
	struct perfring_attr attr;

	perfring_attr_init(&attr, PERF_TYPE_TRACEPOINT, entry->id);
	snprintf(attr.name, sizeof(attr.name), "%s:%s", entry->system, entry->name);

	const int ret = add(parser, &attr);

	return PFR_MIN(ret, 0);
}

static int add_tracepoints(struct parser *parser, const char *pattern, const char *terms)
{
	const size_t first = parser->attrs.count;

	if (parser->tracefs < 0)
		parser->tracefs = pfr_tracefs_open(parser->error);
	if (parser->tracefs < 0)
		return parser->tracefs;
	int ret = pfr_tracefs_walk(parser->tracefs, pattern, add_tracepoint, parser, parser->error);

	for (size_t i = first; ret == 0 && i < parser->attrs.count; i++)
		ret = pfr_terms_apply(&parser->attrs.items[i], NULL, terms, parser->error);
	return ret < 0 ? ret : parser->attrs.count > first;
}

static int add_vendor(struct parser *parser, const char *name, const char *terms)
{
	struct perfring_attr attr;
	int ret = pfr_vendor_parse(&attr, name, parser->error);

	if (ret <= 0)
		return ret;
	attr.name[0] = '\0';
	ret = pfr_terms_apply(&attr, NULL, terms, parser->error);
	return ret < 0 ? ret : add(parser, &attr);
}

static int unknown(const char *name, bool may_be_pmu, struct perfring_error *error)
{
	struct pfr_suggestion suggestion = { .wrong = name };
	const unsigned int tracepoints = PERFRING_EVENTS_TRACEPOINT;

	if (error && may_be_pmu)
		pfr_suggestion_consider_folder(&suggestion, "", "");
	if (error && !suggestion.text[0])
		pfr_suggestion_consider_events(&suggestion, PERFRING_EVENTS_ALL & ~tracepoints);
	if (error && !may_be_pmu && (!suggestion.text[0] || strchr(name, ':')))
		pfr_suggestion_consider_events(&suggestion, tracepoints);
#ifndef PFR_HAVE_LIBPFM
	if (!may_be_pmu && !suggestion.text[0])
		snprintf(suggestion.text, sizeof(suggestion.text),
			 "; vendor names need libperfring built with -Dlibpfm=enabled");
#endif
	return PFR_FAIL(error, ENOENT, "this machine has no %s \"%s\"%s",
			may_be_pmu ? "PMU or event" : "event", name, suggestion.text);
}

/* `terms` is NULL if the name had no slashes. */
static int add_named(struct parser *parser, const char *name, const char *terms)
{
	const char *given = terms ? terms : "";
	const char *colon = strchr(name, ':');
	int ret = terms ? add_on_pmus(parser, name, terms) : 0;

	if (ret == 0)
		ret = add_generic(parser, name, given);
	if (ret == 0)
		ret = add_alias(parser, name, given);
	if (ret == 0 && colon && !strchr(colon + 1, ':'))
		ret = add_tracepoints(parser, name, given);
	/* Without tracefs, EVENT:UMASK may still be a vendor's name. */
	if (ret == 0 || (colon && ret == parser->tracefs)) {
		const int vendor = add_vendor(parser, name, given);

		ret = vendor ? vendor : ret;
	}
	return ret == 0 ? unknown(name, terms && !colon, parser->error) : ret;
}

static char *cut_modifiers(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !are_modifiers(pfr_trim(colon + 1)))
		return NULL;
	*colon = '\0';
	return pfr_trim(colon + 1);
}

/* A name without slashes, whose last part may only look like modifiers. */
static int add_plain(struct parser *parser, char *text, const char **modifiers)
{
	const char *last = strrchr(text, ':');
	int ret = 0;

	/* libpfm has "e" for edges, and unit masks "I" and "S". With a dot the name is in perf's
	 * style. */
	if (last && strlen(last) == 2 && strchr("eIS", last[1]) && !strchr(text, '.'))
		ret = add_vendor(parser, text, "");
	if (ret != 0)
		return ret;
	*modifiers = cut_modifiers(text);
	return add_named(parser, pfr_trim(text), NULL);
}

/* Adds the events of one name, which it cuts up, and finds its modifiers. */
static int add_events(struct parser *parser, char *text, const char **modifiers)
{
	struct perfring_attr attr;
	uint64_t config;
	uint32_t type;
	const int ret = pfr_probe_parse(&attr, text, parser->error);

	if (ret != 0)
		return ret < 0 ? ret : add(parser, &attr);
	if (strncasecmp(text, "mem:", 4) == 0) {
		*modifiers = cut_modifiers(text + 4);
		return add_breakpoint(parser, text + 4);
	}
	char *open = strchr(text, '/'), *close = strrchr(text, '/');

	if (open && open == close)
		return PFR_FAIL(parser->error, EINVAL, "its terms lack the closing /");
	if (open) {
		*open = *close = '\0';
		close = pfr_trim(close + 1);
		*modifiers = *close ? close + (*close == ':') : NULL;
		return add_named(parser, pfr_trim(text), open + 1);
	}
	char *colon = strchr(text, ':');

	/* After a generic name, anything is meant as modifiers. */
	if (colon) {
		*colon = '\0';
		if (pfr_generic_find(text, &type, &config) && type != PERF_TYPE_RAW) {
			*modifiers = pfr_trim(colon + 1);
			return add_generic(parser, text, "");
		}
		*colon = ':';
	}
	return add_plain(parser, text, modifiers);
}

static void append_modifiers(struct perfring_attr *attr, const char *modifiers, bool has_some)
{
	const size_t length = strlen(attr->name);

	snprintf(attr->name + length, sizeof(attr->name) - length, "%s%s",
		 has_some || (length > 0 && attr->name[length - 1] == '/') ? "" : ":", modifiers);
}

static int parse_event(struct parser *parser, const char *text, size_t length)
{
	char written[NAME_LIMIT + 1], scratch[NAME_LIMIT + 1];
	const size_t first = parser->attrs.count;
	const char *modifiers = NULL;

	if (length > NAME_LIMIT)
		return PFR_FAIL(parser->error, E2BIG, "an event's name has at most %d bytes",
				NAME_LIMIT);
	snprintf(written, sizeof(written), "%.*s", (int)length, text);

	const char *name = pfr_trim(written);

	if (!*name)
		return PFR_FAIL(parser->error, EINVAL, "an event's name is missing");
	snprintf(scratch, sizeof(scratch), "%s", name);
	int ret = add_events(parser, scratch, &modifiers);

	for (size_t i = first; ret >= 0 && i < parser->attrs.count; i++) {
		struct perfring_attr *attr = &parser->attrs.items[i];

		if (!attr->name[0])
			snprintf(attr->name, sizeof(attr->name), "%s", name);
		else if (modifiers && !strstr(name, "name="))
			append_modifiers(attr, modifiers, false);
		if (modifiers)
			ret = apply_modifiers(attr, modifiers, false, parser->error);
	}
	if (ret < 0 && parser->error && !strstr(parser->error->message, name))
		pfr_error_prefix(parser->error, "%s", name);
	return PFR_MIN(ret, 0);
}

/* Commas between slashes belong to the event, unless those are in an address or a path. */
static size_t event_length(const char *text)
{
	const char *start = text + strspn(text, PFR_SPACE);
	const bool has_terms = strncasecmp(start, "mem:", 4) != 0 &&
			       strncasecmp(start, "uprobe:", 7) != 0 &&
			       strncasecmp(start, "uretprobe:", 10) != 0;
	size_t length = 0;

	for (bool inside = false; text[length] && (inside || !strchr(",{}", text[length]));
	     length++)
		inside ^= has_terms && text[length] == '/';
	return length;
}

static int finish_group(struct parser *parser, size_t first, const char **text)
{
	char written[32];
	const size_t length = strcspn(*text, ",");
	int ret = 0;

	snprintf(written, sizeof(written), "%.*s", (int)PFR_MIN(length, sizeof(written)), *text);
	*text += length;

	const char *letters = pfr_trim(written);
	const bool has_modifiers = *letters;

	letters += *letters == ':';
	for (size_t i = first; ret == 0 && i < parser->attrs.count; i++) {
		struct perfring_attr *attr = &parser->attrs.items[i];
		const char *last = attr->name + strlen(attr->name);

		attr->joins_group = i > first;
		if (!has_modifiers)
			continue;
		while (last > attr->name && last[-1] != ':' && last[-1] != '/')
			last--;
		append_modifiers(attr, letters, last > attr->name && are_modifiers(last));
		ret = apply_modifiers(attr, letters, true, parser->error);
	}
	return ret;
}

/* Parses one event or one group, and leaves `*text` behind it. */
static int parse_item(struct parser *parser, const char **text)
{
	const size_t first = parser->attrs.count;

	*text += strspn(*text, PFR_SPACE);
	const bool is_group = **text == '{';

	do {
		*text += is_group;
		const size_t length = event_length(*text);

		if ((*text)[length] == '{')
			return PFR_FAIL(parser->error, EINVAL,
					"a { must follow a comma, and groups do not nest");
		const int ret = parse_event(parser, *text, length);

		if (ret < 0)
			return ret;
		*text += length;
	} while (is_group && **text == ',');

	if (is_group != (**text == '}'))
		return PFR_FAIL(parser->error, EINVAL, "the braces of a group do not match");
	*text += is_group;
	return is_group ? finish_group(parser, first, text) : 0;
}

int perfring_attr_parse_list(struct perfring_attr **attrs, const char *list,
			     struct perfring_error *error)
{
	struct parser parser = { .tracefs = -1, .error = error };
	int ret;

	do
		ret = parse_item(&parser, &list);
	while (ret == 0 && *list++ == ',');
	pfr_close(parser.tracefs);
	if (ret < 0)
		PFR_VECTOR_FREE(&parser.attrs);
	*attrs = parser.attrs.items;
	return ret < 0 ? ret : (int)parser.attrs.count;
}

int perfring_attr_parse(struct perfring_attr *attr, const char *name, struct perfring_error *error)
{
	struct perfring_attr *attrs;
	int ret = perfring_attr_parse_list(&attrs, name, error);

	if (ret > 1)
		ret = PFR_FAIL(error, EINVAL,
			       "\"%s\" is %d events, such as %s, where one is wanted", name, ret,
			       attrs[0].name);
	if (ret == 1)
		*attr = attrs[0];
	free(attrs);
	return PFR_MIN(ret, 0);
}
