// SPDX-License-Identifier: MIT
/* A tracepoint as an object: its format, its fields by name, and what a hit says about tasks. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "tracepoint/format.h"
#include "tracepoint/states.h"
#include "tracepoint/tracefs.h"

/* Bits of common_flags. No format describes them, and they have never moved. */
#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10
#define FLAG_NMI 0x40

struct perfring_tracepoint {
	struct perfring_tracepoint_source source; /* with strings of its own */
	char name[128];
	struct pfr_format format;
	struct pfr_states states;
	const struct perfring_field *flags, *current_tid, *target_tid; /* each may be NULL */
};

static const struct perfring_field *find_field(const struct perfring_tracepoint *tracepoint,
					       const char *name)
{
	PFR_FOR_EACH(field, &tracepoint->format.fields)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

static bool is_about_another_task(const struct perfring_tracepoint *tracepoint)
{
	static const char *const prefixes[] = { "sched_wak", "sched_stat_", "sched_migrate_task" };

	for (size_t i = 0; i < PFR_COUNT(prefixes); i++)
		if (strncmp(tracepoint->name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

static void find_task_fields(struct perfring_tracepoint *tracepoint)
{
	tracepoint->flags = find_field(tracepoint, "common_flags");
	tracepoint->current_tid = find_field(tracepoint, "common_pid");
	if (is_about_another_task(tracepoint))
		tracepoint->target_tid = find_field(tracepoint, "pid");
	if (!tracepoint->target_tid)
		tracepoint->target_tid = tracepoint->current_tid;
}

static int parse(struct perfring_tracepoint *tracepoint,
		 const struct perfring_tracepoint_source *source, struct perfring_error *error)
{
	tracepoint->source = *source;
	tracepoint->source.system = strdup(source->system);
	tracepoint->source.text = strndup(source->text, source->length);
	if (!tracepoint->source.system || !tracepoint->source.text)
		return PFR_NO_MEMORY(error);
	tracepoint->source.length = strlen(tracepoint->source.text);
	if (sscanf(tracepoint->source.text, "name: %127[!-~]", tracepoint->name) != 1)
		return PFR_FAIL(error, EBADMSG, "a tracepoint format does not start with its name");

	const int ret = pfr_format_parse(&tracepoint->format, &tracepoint->source, error);

	if (ret < 0) {
		pfr_error_prefix(error, "tracepoint %s", tracepoint->name);
		return ret;
	}
	find_task_fields(tracepoint);
	pfr_states_parse(&tracepoint->states, tracepoint->source.text);
	return 0;
}

int perfring_tracepoint_new_from_source(struct perfring_tracepoint **tracepoint,
					const struct perfring_tracepoint_source *source,
					struct perfring_error *error)
{
	*tracepoint = NULL;
	if (source->length > PFR_FORMAT_LIMIT)
		return PFR_FAIL(error, EFBIG, "a tracepoint format is over the limit of %u KiB",
				PFR_FORMAT_LIMIT >> 10);
	if (source->long_size != 4 && source->long_size != 8)
		return PFR_FAIL(error, EBADMSG, "a long has 4 or 8 bytes, not %u",
				source->long_size);

	struct perfring_tracepoint *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);

	const int ret = parse(made, source, error);

	if (ret < 0) {
		perfring_tracepoint_free(made);
		return ret;
	}
	*tracepoint = made;
	return 0;
}

void perfring_tracepoint_free(struct perfring_tracepoint *tracepoint)
{
	if (!tracepoint)
		return;
	pfr_format_free(&tracepoint->format);
	free((void *)tracepoint->source.system);
	free((void *)tracepoint->source.text);
	free(tracepoint);
}

uint64_t perfring_tracepoint_id(const struct perfring_tracepoint *tracepoint)
{
	return tracepoint->format.id;
}

const char *perfring_tracepoint_name(const struct perfring_tracepoint *tracepoint)
{
	return tracepoint->name;
}

const struct perfring_tracepoint_source *
perfring_tracepoint_format(const struct perfring_tracepoint *tracepoint)
{
	return &tracepoint->source;
}

static int no_such_field(const struct perfring_tracepoint *tracepoint, const char *name,
			 struct perfring_error *error)
{
	char known[384] = "";
	size_t used = 0;

	PFR_FOR_EACH(field, &tracepoint->format.fields)
		if (error && !field->is_common && used < sizeof(known))
			used += (size_t)snprintf(known + used, sizeof(known) - used, " %s",
						 field->name);
	return PFR_FAIL(error, ENOENT, "tracepoint %s has no field \"%s\"; it has:%s",
			tracepoint->name, name, known);
}

int perfring_tracepoint_field(const struct perfring_tracepoint *tracepoint, const char *name,
			      const struct perfring_field **field, struct perfring_error *error)
{
	*field = find_field(tracepoint, name);
	return *field ? 0 : no_such_field(tracepoint, name, error);
}

const struct perfring_field *
perfring_tracepoint_field_at(const struct perfring_tracepoint *tracepoint, size_t index)
{
	return index < tracepoint->format.fields.count ? &tracepoint->format.fields.items[index]
						       : NULL;
}

static int32_t number_or(const struct perfring_field *field, struct perfring_bytes raw,
			 int32_t absent)
{
	int64_t number;

	return field && perfring_field_number(field, raw, &number) ? (int32_t)number : absent;
}

static enum perfring_context context_of(int32_t flags)
{
	if (flags & FLAG_NMI)
		return PERFRING_CONTEXT_NMI;
	if (flags & FLAG_HARDIRQ)
		return PERFRING_CONTEXT_HARDIRQ;
	return flags & FLAG_SOFTIRQ ? PERFRING_CONTEXT_SOFTIRQ : PERFRING_CONTEXT_TASK;
}

struct perfring_hit perfring_tracepoint_hit(const struct perfring_tracepoint *tracepoint,
					    struct perfring_bytes raw)
{
	return (struct perfring_hit){
		.context = context_of(number_or(tracepoint->flags, raw, 0)),
		.current_tid = number_or(tracepoint->current_tid, raw, -1),
		.target_tid = number_or(tracepoint->target_tid, raw, -1),
	};
}

enum perfring_state perfring_tracepoint_state(const struct perfring_tracepoint *tracepoint,
					      int64_t prev_state, char *letters)
{
	return pfr_states_interpret(&tracepoint->states, prev_state, letters);
}
