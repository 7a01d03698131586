// SPDX-License-Identifier: MIT
/* Which of a stream's events says what. */
#include <string.h>

#include "base/error.h"
#include "sleep/join.h"
#include "sleep/notes.h"

static const struct {
	const char *name;
	enum pfr_role role;
	const char *field;
} tracepoints[] = {
	{ "sched_switch", PFR_ROLE_SWITCH, "prev_state" },
	{ "sched_waking", PFR_ROLE_WAKING, "pid" },
	{ "sched_stat_sleep", PFR_ROLE_STAT_SLEEP, "delay" },
	{ "sched_stat_blocked", PFR_ROLE_STAT_BLOCKED, "delay" },
};

static bool is_named(const struct perfring_stream_event *event, const char *name)
{
	const char *colon = strchr(event->attr->name, ':');

	if (event->tracepoint)
		return strcmp(perfring_tracepoint_name(event->tracepoint), name) == 0;
	/* simpleperf records a switch without its raw data, and so without its format. */
	return colon && strcmp(colon + 1, name) == 0;
}

static struct pfr_part part_of(const struct perfring_stream_event *event)
{
	const struct perfring_attr *attr = event->attr;
	struct pfr_part part = { PFR_ROLE_NONE };

	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		part.role = PFR_ROLE_SWITCH;
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config1 == PFR_NOTE_MAGIC)
		part.role = PFR_ROLE_NOTE;
	for (size_t i = 0; attr->type == PERF_TYPE_TRACEPOINT && i < PFR_COUNT(tracepoints); i++) {
		if (!is_named(event, tracepoints[i].name))
			continue;
		if (event->tracepoint && attr->sample_type & PERF_SAMPLE_RAW &&
		    perfring_tracepoint_field(event->tracepoint, tracepoints[i].field, &part.field,
					      NULL) == 0)
			part.tracepoint = event->tracepoint;
		if (part.tracepoint || tracepoints[i].role == PFR_ROLE_SWITCH)
			part.role = tracepoints[i].role;
	}
	return part;
}

int pfr_roles_learn(struct perfring_sleeps *sleeps, const struct perfring_stream *stream,
		    struct perfring_error *error)
{
	struct perfring_window *window = &sleeps->window;
	const size_t count = perfring_stream_event_count(stream);
	bool switches = false, roles[PFR_ROLE_NOTE + 1] = { false };

	if (!PFR_VECTOR_RESERVE(&sleeps->parts, count))
		return PFR_NO_MEMORY(error);
	for (size_t i = 0; i < count; i++) {
		const struct perfring_stream_event *event = perfring_stream_event_at(stream, i);

		sleeps->parts.items[i] = part_of(event);
		roles[sleeps->parts.items[i].role] = true;
		switches |= event->attr->context_switch;
	}
	sleeps->parts.count = count;
	window->by_schedstat = roles[PFR_ROLE_STAT_SLEEP] && roles[PFR_ROLE_SWITCH];
	if (switches || window->by_schedstat)
		window->evidence = !roles[PFR_ROLE_SWITCH]  ? PERFRING_EVIDENCE_SWITCHES
				   : roles[PFR_ROLE_WAKING] ? PERFRING_EVIDENCE_WAKERS
							    : PERFRING_EVIDENCE_STACKS;
	return 0;
}
