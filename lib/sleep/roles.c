// SPDX-License-Identifier: MIT
#include "sleep/roles.h"

#include <string.h>

#include "base/error.h"
#include "sleep/notes.h"
#include "sleep/payload.h"

static const struct known_tracepoint {
	const char *name;
	enum pfr_role role;
	const char *field;
} known_tracepoints[] = {
	{ "sched_switch", PFR_ROLE_SWITCH, "prev_state" },
	{ "sched_waking", PFR_ROLE_WAKING, "pid" },
	{ "sched_stat_sleep", PFR_ROLE_STAT_SLEEP, "delay" },
	{ "sched_stat_blocked", PFR_ROLE_STAT_BLOCKED, "delay" },
};

static bool is_tracepoint(const struct perfring_stream_event *event, const char *name)
{
	if (event->attr->type != PERF_TYPE_TRACEPOINT)
		return false;
	if (event->tracepoint)
		return strcmp(perfring_tracepoint_name(event->tracepoint), name) == 0;

	/* simpleperf records a switch without its raw data, and so without its format. */
	const char *colon = strchr(event->attr->name, ':');

	return colon && strcmp(colon + 1, name) == 0;
}

static const struct perfring_field *find_field(const struct perfring_stream_event *event,
					       const char *name)
{
	const struct perfring_field *field;

	if (!event->tracepoint || !(event->attr->sample_type & PERF_SAMPLE_RAW) ||
	    perfring_tracepoint_field(event->tracepoint, name, &field, NULL) < 0)
		return NULL;
	return field;
}

static struct pfr_event_role role_of_tracepoint(const struct perfring_stream_event *event,
						const struct known_tracepoint *known)
{
	const struct perfring_field *field = find_field(event, known->field);

	/* Without its fields, only a switch still says something: where the task was. */
	if (!field)
		return (struct pfr_event_role){
			.role = known->role == PFR_ROLE_SWITCH ? PFR_ROLE_SWITCH : PFR_ROLE_NONE,
		};
	return (struct pfr_event_role){
		.role = known->role,
		.tracepoint = event->tracepoint,
		.field = field,
		.next_pid = find_field(event, "next_pid"),
	};
}

static enum pfr_role role_of_payloads(const struct perfring_attr *attr)
{
	const uint64_t fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;

	if ((attr->sample_type & fields) != fields)
		return PFR_ROLE_NONE;
	if (attr->config2 == PFR_PAYLOAD_SWITCHES)
		return PFR_ROLE_WHOLE_SWITCH;
	return attr->config2 == PFR_PAYLOAD_WAKE_UPS ? PFR_ROLE_WHOLE_WAKE_UP : PFR_ROLE_NONE;
}

static struct pfr_event_role role_of(const struct perfring_stream_event *event)
{
	const struct perfring_attr *attr = event->attr;

	if (attr->type == PERF_TYPE_SOFTWARE && attr->config1 == PFR_NOTE_MAGIC)
		return (struct pfr_event_role){ .role = PFR_ROLE_NOTE };
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config1 == PFR_PAYLOAD_MAGIC)
		return (struct pfr_event_role){ .role = role_of_payloads(attr) };
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		return (struct pfr_event_role){ .role = PFR_ROLE_SWITCH };
	for (size_t i = 0; i < PFR_COUNT(known_tracepoints); i++)
		if (is_tracepoint(event, known_tracepoints[i].name))
			return role_of_tracepoint(event, &known_tracepoints[i]);
	return (struct pfr_event_role){ .role = PFR_ROLE_NONE };
}

int pfr_roles_learn(struct pfr_roles *roles, const struct perfring_stream *stream,
		    struct perfring_error *error)
{
	const size_t count = perfring_stream_event_count(stream);
	bool has_role[PFR_ROLE_NOTE + 1] = { false };
	bool has_switch_stacks = false, has_runtime = false;

	if (!PFR_VECTOR_RESERVE(&roles->events, count))
		return PFR_NO_MEMORY(error);
	roles->events.count = count;
	for (size_t i = 0; i < count; i++) {
		const struct perfring_stream_event *event = perfring_stream_event_at(stream, i);
		const struct perfring_attr *attr = event->attr;
		struct pfr_event_role *role = &roles->events.items[i];

		*role = role_of(event);
		role->has_stacks =
			attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
		has_role[role->role] = true;
		if (role->role == PFR_ROLE_SWITCH && role->has_stacks)
			has_switch_stacks = true;
		if (role->role == PFR_ROLE_NOTE && attr->config2 & PFR_NOTES_WAKERS_DECLINED)
			roles->wakers_declined = true;
		if (attr->context_switch)
			roles->has_switch_records = true;
		if (is_tracepoint(event, "sched_stat_runtime"))
			has_runtime = true;
	}

	roles->has_payloads = has_role[PFR_ROLE_WHOLE_SWITCH];
	roles->from_tracer = has_role[PFR_ROLE_NOTE];
	/* `perf sched record` takes sched_stat_sleep among many, but never sched_stat_blocked. */
	roles->wants_schedstat =
		has_role[PFR_ROLE_STAT_SLEEP] && has_role[PFR_ROLE_SWITCH] && !has_runtime;
	if (!has_switch_stacks && !roles->has_payloads)
		roles->evidence = PERFRING_EVIDENCE_SWITCHES;
	else if (!has_role[PFR_ROLE_WAKING] && !has_role[PFR_ROLE_WHOLE_WAKE_UP])
		roles->evidence = PERFRING_EVIDENCE_STACKS;
	else
		roles->evidence = PERFRING_EVIDENCE_WAKERS;
	return 0;
}
