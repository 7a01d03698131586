// SPDX-License-Identifier: MIT
/* The entries of a profile, and its public calls. */
#include "profile/profile.h"

#include <string.h>

#include "base/error.h"
#include "base/options.h"
#include "profile/samples.h"
#include "profile/stacks.h"

/* Far above what an unwinder gives, and low enough that no size overflows. */
#define DEPTH_LIMIT (1U << 20)

struct perfring_profile {
	struct perfring_system *system;
	struct pfr_schema schema;
	struct pfr_set schema_strings;
	bool has_default_values;

	struct pfr_set entries; /* from a struct key to a struct entry */
	struct pfr_set labels;
	const char *last_labels[PFR_LABEL_LIMIT];
	struct pfr_own_stacks own;
	struct pfr_samples samples;
};

/* Only as many labels as the profile has are part of it. */
struct key {
	const struct perfring_stack *stack;
	const char *labels[PFR_LABEL_LIMIT];
};

struct entry {
	struct perfring_entry entry;
	uint64_t values[];
};

static int copy_labels(struct perfring_profile *profile, const char *const *names,
		       struct perfring_error *error)
{
	struct pfr_schema *schema = &profile->schema;

	for (; *names; names++) {
		if (schema->label_count == PFR_LABEL_LIMIT)
			return PFR_FAIL(error, EINVAL, "a profile has at most %u labels",
					PFR_LABEL_LIMIT);

		const char *name = pfr_set_add_string(&profile->schema_strings, *names);

		if (!name)
			return PFR_NO_MEMORY(error);
		schema->labels[schema->label_count++] = name;
	}
	return 0;
}

static int copy_values(struct perfring_profile *profile, const struct perfring_measure *values,
		       struct perfring_error *error)
{
	struct pfr_schema *schema = &profile->schema;

	if (!values->name)
		return PFR_FAIL(error, EINVAL, "a profile needs at least one value");
	for (; values->name; values++) {
		if (schema->value_count == PFR_VALUE_LIMIT)
			return PFR_FAIL(error, EINVAL, "a profile has at most %u values",
					PFR_VALUE_LIMIT);
		if (!values->unit)
			return PFR_FAIL(error, EINVAL, "the value '%s' needs a unit, such as count",
					values->name);

		const struct perfring_measure copy = {
			pfr_set_add_string(&profile->schema_strings, values->name),
			pfr_set_add_string(&profile->schema_strings, values->unit),
		};

		if (!copy.name || !copy.unit)
			return PFR_NO_MEMORY(error);
		schema->values[schema->value_count++] = copy;
	}
	return 0;
}

int perfring_profile_new(struct perfring_profile **profile, struct perfring_system *system,
			 const struct perfring_profile_options *options,
			 struct perfring_error *error)
{
	static const char *const default_labels[] = { "thread", NULL };
	static const struct perfring_measure default_values[] = {
		{ "samples", "count" },
		{ "events", "count" },
		{ NULL },
	};
	struct perfring_profile_options chosen;
	int ret = PFR_OPTIONS_LOAD(&chosen, options, error);

	*profile = NULL;
	if (ret < 0)
		return ret;

	struct perfring_profile *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->system = system;
	made->has_default_values = !chosen.values;
	ret = copy_labels(made, chosen.labels ? chosen.labels : default_labels, error);
	if (ret < 0)
		goto fail;
	ret = copy_values(made, chosen.values ? chosen.values : default_values, error);
	if (ret < 0)
		goto fail;
	*profile = made;
	return 0;

fail:
	perfring_profile_free(made);
	return ret;
}

void perfring_profile_reset(struct perfring_profile *profile)
{
	pfr_set_free(&profile->entries);
	pfr_set_free(&profile->labels);
	pfr_own_stacks_free(&profile->own);
	memset(profile->last_labels, 0, sizeof(profile->last_labels));
	memset(&profile->samples, 0, sizeof(profile->samples));
}

void perfring_profile_free(struct perfring_profile *profile)
{
	if (!profile)
		return;
	perfring_profile_reset(profile);
	pfr_set_free(&profile->schema_strings);
	free(profile);
}

/* A label is usually the same as the last time, which is quicker to check than to look up. */
static const char *intern_label(struct perfring_profile *profile, size_t which, const char *text)
{
	const char **last = &profile->last_labels[which];

	if (!text)
		text = "";
	if (!*last || strcmp(*last, text) != 0)
		*last = pfr_set_add_string(&profile->labels, text);
	return *last;
}

int perfring_profile_add(struct perfring_profile *profile, const struct perfring_stack *stack,
			 const char *const *labels, const uint64_t *values,
			 struct perfring_error *error)
{
	const size_t label_count = profile->schema.label_count;
	const size_t value_count = profile->schema.value_count;
	struct key key;

	key.stack = stack;
	for (size_t i = 0; i < label_count; i++) {
		key.labels[i] = intern_label(profile, i, labels ? labels[i] : NULL);
		if (!key.labels[i])
			return PFR_NO_MEMORY(error);
	}

	struct pfr_member *member =
		pfr_set_add(&profile->entries, &key,
			    offsetof(struct key, labels) + label_count * sizeof(char *),
			    sizeof(struct entry) + value_count * sizeof(uint64_t));

	if (!member)
		return PFR_NO_MEMORY(error);

	struct entry *entry = pfr_member_value(member);

	if (member->index == profile->samples.stats.entries) {
		entry->entry = (struct perfring_entry){
			.index = member->index,
			.stack = stack,
			.labels = (const void *)(member->key + offsetof(struct key, labels)),
			.values = entry->values,
		};
		profile->samples.stats.entries++;
	}
	pfr_add_values(entry->values, values, value_count);
	return (int)member->index;
}

/* The dummy event never samples, so its samples are notes that a tool wrote. */
static bool is_real_sample(const struct perfring_record *record)
{
	if (record->type != PERF_RECORD_SAMPLE || !record->attr)
		return false;
	return record->attr->type != PERF_TYPE_SOFTWARE ||
	       record->attr->config != PERF_COUNT_SW_DUMMY;
}

static int add_sample(struct perfring_profile *profile, const struct perfring_record *sample,
		      struct perfring_error *error)
{
	const struct perfring_stack *stack;
	int ret = perfring_system_stack(profile->system, sample, &stack, error);

	if (ret < 0)
		return ret;

	const char *thread = perfring_system_thread_name(profile->system, sample->tid);
	const uint64_t values[] = { 1, pfr_sample_period(sample) };

	ret = perfring_profile_add(profile, stack, &thread, values, error);
	if (ret < 0)
		return ret;
	pfr_samples_count(&profile->samples, sample, stack->cut);
	return 0;
}

int perfring_profile_update(struct perfring_profile *profile, const struct perfring_record *record,
			    struct perfring_error *error)
{
	if (!profile->system || profile->schema.label_count != 1 ||
	    profile->schema.value_count != 2)
		return PFR_FAIL(error, EINVAL,
				"a profile of records needs a system, one label and two values");
	if (is_real_sample(record))
		return add_sample(profile, record, error);
	pfr_samples_count_lost(&profile->samples, record);
	return perfring_system_update(profile->system, record, error);
}

static bool is_same_schema(const struct pfr_schema *left, const struct pfr_schema *right)
{
	if (left->label_count != right->label_count || left->value_count != right->value_count)
		return false;
	for (size_t i = 0; i < left->label_count; i++)
		if (strcmp(left->labels[i], right->labels[i]) != 0)
			return false;
	for (size_t i = 0; i < left->value_count; i++)
		if (strcmp(left->values[i].name, right->values[i].name) != 0 ||
		    strcmp(left->values[i].unit, right->values[i].unit) != 0)
			return false;
	return true;
}

int perfring_profile_merge(struct perfring_profile *profile, const struct perfring_profile *other,
			   struct perfring_error *error)
{
	const struct perfring_entry *entry;

	if (profile == other)
		return PFR_FAIL(error, EINVAL, "a profile cannot be merged into itself");
	if (profile->system != other->system)
		return PFR_FAIL(error, EINVAL, "profiles of different systems cannot be merged");
	if (!is_same_schema(&profile->schema, &other->schema))
		return PFR_FAIL(error, EINVAL,
				"profiles with different labels or values cannot be merged");
	for (size_t i = 0; (entry = perfring_profile_entry(other, i)); i++) {
		const struct perfring_stack *stack = entry->stack;
		int ret = pfr_own_stack_import(&profile->own, &other->own, &stack, error);

		if (ret < 0)
			return ret;
		ret = perfring_profile_add(profile, stack, entry->labels, entry->values, error);
		if (ret < 0)
			return ret;
	}
	pfr_samples_merge(&profile->samples, &other->samples);
	return 0;
}

const struct perfring_entry *perfring_profile_entry(const struct perfring_profile *profile,
						    size_t index)
{
	if (index >= profile->entries.members.count)
		return NULL;
	return pfr_member_value(profile->entries.members.items[index]);
}

const struct perfring_profile_totals *perfring_profile_stats(const struct perfring_profile *profile)
{
	return &profile->samples.stats;
}

int perfring_profile_text_frame(struct perfring_profile *profile, const char *text,
				perfring_frame *frame, struct perfring_error *error)
{
	*frame = pfr_own_text_frame(&profile->own, text);
	return *frame ? 0 : PFR_NO_MEMORY(error);
}

int perfring_profile_stack(struct perfring_profile *profile, const perfring_frame *frames,
			   size_t depth, bool cut, const struct perfring_stack **stack,
			   struct perfring_error *error)
{
	*stack = NULL;
	if (depth > DEPTH_LIMIT)
		return PFR_FAIL(error, E2BIG, "a stack has at most %u frames, not %zu", DEPTH_LIMIT,
				depth);
	*stack = pfr_own_stack(&profile->own, frames, depth, cut);
	return *stack ? 0 : PFR_NO_MEMORY(error);
}

int perfring_profile_symbol(struct perfring_profile *profile, perfring_frame frame,
			    const struct perfring_symbol **symbol, struct perfring_error *error)
{
	if (pfr_is_text_frame(frame)) {
		*symbol = pfr_own_symbol(&profile->own, frame);
		if (!*symbol)
			return PFR_FAIL(error, EINVAL, "a text frame is from another profile");
		return 0;
	}
	if (!profile->system)
		return PFR_FAIL(error, EINVAL, "the profile has no system to name its frames");

	const int ret = perfring_system_symbol(profile->system, frame, symbol, error);

	if (ret < 0)
		return ret;
	if ((*symbol)->lacks_file)
		profile->samples.stats.missing_file = (*symbol)->path;
	return 0;
}

struct pfr_schema pfr_profile_schema(const struct perfring_profile *profile)
{
	struct pfr_schema schema = profile->schema;

	if (profile->has_default_values)
		schema.values[1] = pfr_samples_measure(&profile->samples);
	return schema;
}

struct perfring_system *pfr_profile_system(const struct perfring_profile *profile)
{
	return profile->system;
}

uint64_t pfr_profile_wall_time(const struct perfring_profile *profile)
{
	return profile->samples.wall_time;
}
