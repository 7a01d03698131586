// SPDX-License-Identifier: MIT
#include "event/terms.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "event/cores.h"
#include "event/generic.h"
#include "event/suggest.h"
#include "event/text.h"

#define TERM_LIMIT 64

struct term {
	char *key;
	char *value; /* NULL for a bare word */
};

struct terms {
	char text[1024];
	struct term items[TERM_LIMIT];
	size_t count;
};

/* Ends the term at `text` at its first comma outside quotes, and returns what follows. */
static char *cut_term(char *text)
{
	bool is_quoted = false;

	for (; *text; text++) {
		if (*text == '\'')
			is_quoted = !is_quoted;
		if (*text == ',' && !is_quoted) {
			*text = '\0';
			return text + 1;
		}
	}
	return text;
}

static struct term parse_term(char *text)
{
	char *key = pfr_trim(strsep(&text, "="));

	for (char *letter = key; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return (struct term){ key, text ? pfr_trim(text) : NULL };
}

static int split(struct terms *terms, const char *text, struct perfring_error *error)
{
	char *rest = terms->text;

	terms->count = 0;
	snprintf(terms->text, sizeof(terms->text), "%s", text);
	for (;;) {
		char *term = rest + strspn(rest, "," PFR_SPACE);

		if (!*term)
			return 0;
		if (terms->count == TERM_LIMIT)
			return PFR_FAIL(error, E2BIG, "an event has at most %d terms", TERM_LIMIT);
		rest = cut_term(term);
		terms->items[terms->count++] = parse_term(term);
	}
}

static int unknown_term(const struct pfr_pmu *pmu, const char *key, struct perfring_error *error)
{
	struct pfr_suggestion suggestion = { .wrong = key };

	if (!pmu)
		return PFR_FAIL(error, EINVAL,
				"\"%s\" is not config, config1 to config4, name, period, freq or "
				"max-stack",
				key);
	pfr_suggestion_consider(&suggestion, "period");
	pfr_suggestion_consider_folder(&suggestion, pmu->name, "format");
	pfr_suggestion_consider_folder(&suggestion, pmu->name, "events");
	return PFR_FAIL(error, ENOENT, "the PMU %s has no event or term \"%s\"%s", pmu->name, key,
			suggestion.text);
}

static int apply_term(struct perfring_attr *attr, const struct pfr_pmu *pmu,
		      const struct term *term, struct perfring_error *error)
{
	const char *key = term->key;
	uint64_t *config = pfr_attr_config(attr, key);
	uint64_t value = 1;

	if (strcmp(key, "name") == 0 && term->value) {
		const char *name = term->value + (term->value[0] == '\'');

		snprintf(attr->name, sizeof(attr->name), "%.*s", (int)strcspn(name, "'"), name);
		return 0;
	}
	if (term->value && !pfr_parse_number(term->value, &value))
		return PFR_FAIL(error, EINVAL, "%s needs a number, not \"%s\"", key, term->value);
	if (config) {
		*config = value;
	} else if (strcmp(key, "period") == 0) {
		perfring_attr_set_period(attr, value);
	} else if (strcmp(key, "freq") == 0) {
		perfring_attr_set_frequency(attr, value);
	} else if (strcmp(key, "max-stack") == 0) {
		if (value > UINT16_MAX)
			return PFR_FAIL(error, ERANGE, "max-stack is at most %d", UINT16_MAX);
		attr->sample_max_stack = (uint16_t)value;
	} else {
		const int ret = pmu ? pfr_pmu_set_term(attr, pmu->name, key, value, error) : 0;

		return ret == 0 ? unknown_term(pmu, key, error) : PFR_MIN(ret, 0);
	}
	return 0;
}

/* strtod would follow the program's locale, and could want a decimal comma. */
static double parse_scale(const char *text)
{
	char plain[160];
	const size_t whole = strspn(text, PFR_DIGITS);
	const char *fraction = text + whole + (text[whole] == '.');
	const size_t places = strspn(fraction, PFR_DIGITS);
	const char *rest = fraction + places;
	const long exponent = *rest == 'e' || *rest == 'E' ? strtol(rest + 1, NULL, 10) : 0;

	snprintf(plain, sizeof(plain), "%.*s%.*se%ld", (int)whole, text, (int)places, fraction,
		 PFR_MAX(exponent, -9999) - (long)places);
	return strtod(plain, NULL);
}

static int read_scale(struct perfring_attr *attr, const char *pmu, const char *alias,
		      struct perfring_error *error)
{
	char file[300], scale[128];

	snprintf(file, sizeof(file), "%s.scale", alias);
	int ret = pfr_pmu_read(scale, sizeof(scale), pmu, "events/", file, error);

	if (ret < 0)
		return ret;
	attr->scale = parse_scale(scale);
	if (ret > 0 && !isnormal(attr->scale))
		return PFR_FAIL(error, EBADMSG, "%s/events/%s in sysfs is not a scale", pmu, file);
	snprintf(file, sizeof(file), "%s.unit", alias);
	ret = pfr_pmu_read(attr->unit, sizeof(attr->unit), pmu, "events/", file, error);
	return PFR_MIN(ret, 0);
}

static bool has_key(const struct terms *terms, const char *key)
{
	for (size_t i = 0; i < terms->count; i++)
		if (strcmp(terms->items[i].key, key) == 0)
			return true;
	return false;
}

static int apply_alias(struct perfring_attr *attr, const struct pfr_pmu *pmu, const char *alias,
		       const struct terms *given, struct perfring_error *error)
{
	struct terms terms;
	char text[sizeof(terms.text)];
	int ret = pfr_pmu_read(text, sizeof(text), pmu->name, "events/", alias, error);

	if (ret < 0)
		return ret;
	ret = split(&terms, text, error);
	if (ret < 0)
		return ret;
	for (size_t i = 0; i < terms.count; i++) {
		const struct term *term = &terms.items[i];
		const bool is_left_to_caller = term->value && strcmp(term->value, "?") == 0;

		if (is_left_to_caller && !has_key(given, term->key))
			return PFR_FAIL(error, EINVAL, "%s needs a value for %s", alias, term->key);
		if (is_left_to_caller)
			continue;
		ret = apply_term(attr, pmu, term, error);
		if (ret < 0)
			return ret;
	}
	ret = read_scale(attr, pmu->name, alias, error);
	return ret < 0 ? ret : 1;
}

/* As in "cpu_core/cycles/" and "cpu/r1b7/". */
static int apply_generic(struct perfring_attr *attr, const struct pfr_pmu *pmu, const char *word,
			 struct perfring_error *error)
{
	const struct pfr_cores *cores;
	uint64_t config;
	uint32_t type;

	if (!pfr_generic_find(word, &type, &config) || type == PERF_TYPE_SOFTWARE)
		return 0;
	if (type == PERF_TYPE_RAW) {
		attr->config = config;
		return 1;
	}
	if (!pmu->is_core)
		return 0;

	const int ret = pfr_cores_get(&cores, error);

	if (ret < 0)
		return ret;
	attr->type = type;
	attr->config = config;
	if (cores->count > 1)
		pfr_attr_bind(attr, pmu);
	return 1;
}

/* Returns 1 if `word` names an event of the PMU, and 0 if it may be one of its flags. */
static int apply_event(struct perfring_attr *attr, const struct pfr_pmu *pmu, const char *word,
		       const struct terms *given, struct perfring_error *error)
{
	pfr_names aliases;

	if (strpbrk(word, "*?[."))
		return 0;

	int ret = pfr_pmu_list_folder(&aliases, pmu->name, "events", word, error);

	if (ret < 0)
		return ret;
	if (aliases.count > 0)
		ret = apply_alias(attr, pmu, aliases.items[0], given, error);
	else
		ret = apply_generic(attr, pmu, word, error);
	pfr_names_free(&aliases);
	return ret;
}

int pfr_terms_apply(struct perfring_attr *attr, const struct pfr_pmu *pmu, const char *text,
		    struct perfring_error *error)
{
	const struct term *event = NULL;
	struct terms terms;
	int ret = split(&terms, text, error);

	if (ret < 0)
		return ret;
	/* The event goes first, wherever it stands, so that the other terms override its own. */
	for (size_t i = 0; pmu && !event && i < terms.count; i++) {
		if (terms.items[i].value)
			continue;
		ret = apply_event(attr, pmu, terms.items[i].key, &terms, error);
		if (ret < 0)
			return ret;
		if (ret > 0)
			event = &terms.items[i];
	}
	for (size_t i = 0; i < terms.count; i++) {
		if (&terms.items[i] == event)
			continue;
		ret = apply_term(attr, pmu, &terms.items[i], error);
		if (ret < 0)
			return ret;
	}
	return 0;
}
