// SPDX-License-Identifier: MIT
/* pprof's profile.proto: the samples, and what is said of the whole profile. */
#include "base/error.h"
#include "report/notes.h"
#include "report/pprof_locations.h"

/* The field numbers of profile.proto. */
enum {
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
};
enum {
	LABEL_KEY = 1,
	LABEL_STRING = 2,
};

/* How the stacks use a function's name. */
enum use {
	USE_SHOWN = 1 << 0,
	USE_HIDDEN = 1 << 1,
};

struct pprof {
	const struct pfr_report *report;
	struct pfr_pprof_output *output;
	struct pfr_locations *locations;
	PFR_VECTOR(uint8_t) uses;     /* by the string index of a name */
	struct pfr_set matched_names; /* the same, by the part that a pattern matches */
	PFR_VECTOR(char) pattern;
};

static void write_string(const struct pprof *pprof, unsigned int field, const char *text)
{
	pfr_pprof_number(pprof->output, field, pfr_pprof_string(pprof->output, text, ""));
}

/* pprof's numbers are signed. */
static uint64_t clamp(uint64_t number)
{
	return PFR_MIN(number, (uint64_t)INT64_MAX);
}

static void write_value_type(const struct pprof *pprof, unsigned int field,
			     const struct perfring_measure *measure)
{
	const size_t begun = pfr_pprof_begin(pprof->output, field);

	write_string(pprof, VALUE_TYPE_NAME, measure->name);
	write_string(pprof, VALUE_TYPE_UNIT, measure->unit);
	pfr_pprof_end(pprof->output, begun);
}

static void write_header(const struct pprof *pprof)
{
	const struct perfring_report_options *options = &pprof->report->options;
	const struct pfr_schema *schema = &pprof->report->schema;
	const struct perfring_measure *last = &schema->values[schema->value_count - 1];
	char buffer[PFR_NOTE_SIZE];
	const char *note;

	for (size_t i = 0; i < schema->value_count; i++)
		write_value_type(pprof, PFR_PPROF_SAMPLE_TYPE, &schema->values[i]);
	write_string(pprof, PFR_PPROF_DEFAULT_SAMPLE_TYPE,
		     options->value ? options->value : last->name);
	write_value_type(pprof, PFR_PPROF_PERIOD_TYPE, last);
	pfr_pprof_number(pprof->output, PFR_PPROF_PERIOD, clamp(options->period));
	pfr_pprof_number(pprof->output, PFR_PPROF_TIME, clamp(options->time_ns));
	pfr_pprof_number(pprof->output, PFR_PPROF_DURATION, clamp(options->duration_ns));
	for (size_t i = 0; (note = pfr_report_note(pprof->report, i, buffer)); i++)
		write_string(pprof, PFR_PPROF_COMMENT, note);
}

static void write_label(struct pfr_pprof_output *output, const char *name, const char *text)
{
	const size_t begun = pfr_pprof_begin(output, SAMPLE_LABEL);

	pfr_pprof_number(output, LABEL_KEY, pfr_pprof_lasting_string(output, name, ""));
	pfr_pprof_number(output, LABEL_STRING, pfr_pprof_lasting_string(output, text, ""));
	pfr_pprof_end(output, begun);
}

static void write_stack(const struct pprof *pprof, const struct perfring_stack *stack)
{
	struct pfr_pprof_output *output = pprof->output;
	const size_t begun = pfr_pprof_begin(output, SAMPLE_LOCATIONS);
	const size_t depth = stack ? stack->depth : 0;

	for (size_t i = 0; i < depth; i++)
		pfr_pprof_packed(output, pfr_location_id(pprof->locations, stack->frames[i]));
	if (depth == 0)
		pfr_pprof_packed(output, PFR_LOCATION_UNKNOWN);
	if (stack && stack->cut)
		pfr_pprof_packed(output, PFR_LOCATION_CUT);
	pfr_pprof_end(output, begun);
}

static void write_sample(const struct pprof *pprof, const struct perfring_entry *entry)
{
	const struct pfr_schema *schema = &pprof->report->schema;
	struct pfr_pprof_output *output = pprof->output;
	const size_t sample = pfr_pprof_begin(output, PFR_PPROF_SAMPLE);

	write_stack(pprof, entry->stack);

	const size_t values = pfr_pprof_begin(output, SAMPLE_VALUES);

	for (size_t i = 0; i < schema->value_count; i++)
		pfr_pprof_packed(output, clamp(entry->values[i]));
	pfr_pprof_end(output, values);
	for (size_t i = 0; i < schema->label_count; i++)
		if (*entry->labels[i])
			write_label(output, schema->labels[i], entry->labels[i]);
	pfr_pprof_end(output, sample);
}

static bool mark_name(struct pprof *pprof, uint32_t name, enum use use)
{
	while (pprof->uses.count <= name)
		if (!PFR_VECTOR_PUSH(&pprof->uses, 0))
			return false;
	pprof->uses.items[name] |= (uint8_t)use;
	return true;
}

static bool mark_names(struct pprof *pprof, const struct perfring_entry *entry)
{
	const struct perfring_report_options *options = &pprof->report->options;

	if (!options->hidden_frames || !entry->stack)
		return true;

	const size_t hidden = options->hidden_frames(entry, options->context);

	for (size_t i = 0; i < entry->stack->depth; i++) {
		const uint32_t id = pfr_location_id(pprof->locations, entry->stack->frames[i]);
		const uint32_t *names;
		const size_t count = pfr_location_names(pprof->locations, id, &names);

		for (size_t line = 0; line < count; line++)
			if (!mark_name(pprof, names[line], i < hidden ? USE_HIDDEN : USE_SHOWN))
				return false;
	}
	return true;
}

/* pprof matches a name only up to its list of arguments. */
static size_t matched_length(const char *name)
{
	static const char *const kept_parentheses[] = { "(anonymous namespace)", "operator()" };
	const char *at = name;

	while (*at) {
		size_t step = *at == '(' ? 0 : 1;

		for (size_t i = 0; i < PFR_COUNT(kept_parentheses); i++)
			if (strncmp(at, kept_parentheses[i], strlen(kept_parentheses[i])) == 0)
				step = strlen(kept_parentheses[i]);
		if (step == 0)
			break;
		at += step;
	}
	return (size_t)(at - name);
}

/* Adds an alternative to the regular expression. */
static bool add_to_pattern(struct pprof *pprof, const char *name, size_t length)
{
	if (!PFR_VECTOR_RESERVE(&pprof->pattern, pprof->pattern.count + 2 * length + 2))
		return false;

	char *out = pprof->pattern.items + pprof->pattern.count;

	if (pprof->pattern.count > 0)
		*out++ = '|';
	for (size_t i = 0; i < length; i++) {
		if (strchr("\\.+*?()|[]{}^$", name[i]))
			*out++ = '\\';
		*out++ = name[i];
	}
	*out = '\0';
	pprof->pattern.count = (size_t)(out - pprof->pattern.items);
	return true;
}

/* Overloads of a function are one name to the pattern. */
static bool merge_uses(struct pprof *pprof)
{
	for (uint32_t i = 0; i < pprof->uses.count; i++) {
		const char *name = pfr_pprof_string_at(pprof->output, i);
		struct pfr_member *matched = pfr_set_add(&pprof->matched_names, name,
							 matched_length(name), sizeof(uint8_t));

		if (!matched)
			return false;

		uint8_t *uses = pfr_member_value(matched);

		*uses |= pprof->uses.items[i];
	}
	return true;
}

/* pprof drops each function that matches, with all that it calls, from every stack. */
static bool write_drop_frames(struct pprof *pprof)
{
	if (!merge_uses(pprof))
		return false;
	PFR_FOR_EACH(name, &pprof->matched_names.members) {
		const uint8_t *uses = pfr_member_value(*name);

		if (*uses == USE_HIDDEN && !add_to_pattern(pprof, (*name)->key, (*name)->size))
			return false;
	}
	if (pprof->pattern.count > 0)
		write_string(pprof, PFR_PPROF_DROP_FRAMES, pprof->pattern.items);
	return true;
}

static int write_profile(struct pprof *pprof)
{
	const struct pfr_report *report = pprof->report;
	const struct perfring_entry *entry;
	const int ret = pfr_locations_write(&pprof->locations, report, pprof->output);

	if (ret < 0)
		return ret;
	write_header(pprof);
	for (size_t i = 0; (entry = perfring_profile_entry(report->profile, i)); i++) {
		write_sample(pprof, entry);
		if (!mark_names(pprof, entry))
			return PFR_NO_MEMORY(report->error);
	}
	if (!write_drop_frames(pprof))
		return PFR_NO_MEMORY(report->error);
	return pfr_pprof_output_finish(pprof->output, report->error);
}

int pfr_write_pprof(const struct pfr_report *report)
{
	struct pprof pprof = { .report = report, .output = pfr_pprof_output_new(report->sink) };

	if (!pprof.output)
		return PFR_NO_MEMORY(report->error);

	const int ret = write_profile(&pprof);

	pfr_locations_free(pprof.locations);
	pfr_pprof_output_free(pprof.output);
	PFR_VECTOR_FREE(&pprof.uses);
	pfr_set_free(&pprof.matched_names);
	PFR_VECTOR_FREE(&pprof.pattern);
	return ret;
}
