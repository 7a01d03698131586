// SPDX-License-Identifier: MIT
#include "capture/plan.h"

#include <stdio.h>
#include <time.h>

#include <perfring/tracepoint.h>

#include "base/error.h"
#include "base/options.h"
#include "event/open.h"
#include "stream/source.h"

/* Far above any id that a kernel hands out. */
#define FIRST_EMITTED_ID (UINT64_C(1) << 48)

struct entry {
	struct pfr_planned_event event;
	struct perfring_tracepoint *tracepoint;
};

struct pfr_plan {
	struct pfr_events *declared;
	struct pfr_notices *notices;
	PFR_VECTOR(struct entry) entries;
	int side_band;
	bool is_sealed;
};

int pfr_plan_new(struct pfr_plan **plan, struct perfring_stream *stream,
		 struct pfr_notices *notices, struct perfring_error *error)
{
	*plan = malloc(sizeof(**plan));
	if (!*plan)
		return PFR_NO_MEMORY(error);
	**plan = (struct pfr_plan){ pfr_stream_events(stream), notices, .side_band = -1 };
	return 0;
}

void pfr_plan_free(struct pfr_plan *plan)
{
	if (!plan)
		return;
	PFR_FOR_EACH(entry, &plan->entries)
		perfring_tracepoint_free(entry->tracepoint);
	free(plan->entries.items);
	free(plan);
}

size_t pfr_plan_count(const struct pfr_plan *plan)
{
	return plan->entries.count;
}

const struct pfr_planned_event *pfr_plan_event(const struct pfr_plan *plan, size_t index)
{
	return &plan->entries.items[index].event;
}

int pfr_plan_check_index(const struct pfr_plan *plan, size_t index, struct perfring_error *error)
{
	if (index >= plan->entries.count)
		return PFR_FAIL(error, ENOENT, "the capture has no event %zu", index);
	return 0;
}

static int check_attr(const struct pfr_plan *plan, const struct perfring_attr *attr,
		      struct perfring_error *error)
{
	if (plan->is_sealed)
		return PFR_FAIL(error, EBUSY, "add events to a capture before its first target");
	if (attr->write_backward)
		return PFR_FAIL(
			error, EINVAL,
			"%s: a capture cannot read a ring backwards; use perfring_ring_snapshot",
			attr->name);
	if (attr->use_clockid && attr->clockid != CLOCK_MONOTONIC)
		return PFR_FAIL(error, EINVAL,
				"%s: a capture orders by CLOCK_MONOTONIC, not clock %d", attr->name,
				attr->clockid);
	if (attr->joins_group && plan->entries.count == 0)
		return PFR_FAIL(error, EINVAL, "%s: the first event has no group to join",
				attr->name);
	return 0;
}

/* Adds what it takes to tell the events' records apart, to order them and to count their losses. */
static void make_orderable(struct perfring_attr *attr)
{
	attr->sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->read_format |=
		PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (pfr_has_format_lost())
		attr->read_format |= PERFRING_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

int pfr_plan_add(struct pfr_plan *plan, const struct perfring_attr *given, void *context,
		 struct perfring_error *error)
{
	struct perfring_attr attr = *given;
	struct entry entry = { 0 };
	int ret = check_attr(plan, &attr, error);

	if (ret < 0)
		return ret;
	ret = pfr_attr_is_probe(&attr, error);
	if (ret < 0)
		return ret;
	entry.event.is_probe = ret > 0;
	ret = pfr_uprobe_kind(&attr, error);
	if (ret < 0)
		return ret;
	entry.event.uprobe = (enum pfr_uprobe_kind)ret;
	ret = pfr_attr_narrow_to_cores(&attr, error);
	if (ret < 0)
		return ret;
	if (ret > 0)
		pfr_notices_add(plan->notices, "%s runs only on CPUs %s", attr.name, attr.cpus);
	if (!PFR_VECTOR_RESERVE(&plan->entries, plan->entries.count + 1))
		return PFR_NO_MEMORY(error);
	/* A caller who knows the id can sample a tracepoint whose format is out of reach. */
	if (attr.type == PERF_TYPE_TRACEPOINT &&
	    perfring_tracepoint_new_from_attr(&entry.tracepoint, &attr, error) == -ENOMEM)
		return -ENOMEM;
	make_orderable(&attr);

	const int index = pfr_events_add(plan->declared, &attr, context, error);

	if (index < 0) {
		perfring_tracepoint_free(entry.tracepoint);
		return index;
	}

	struct pfr_event *declared = pfr_events_at(plan->declared, (size_t)index);

	declared->view.tracepoint = entry.tracepoint;
	entry.event.attr = declared->view.attr;
	entry.event.layout = &declared->layout;
	plan->entries.items[plan->entries.count++] = entry;
	return index;
}

int pfr_plan_configure(struct pfr_plan *plan, size_t index,
		       const struct perfring_capture_event_options *given,
		       struct perfring_error *error)
{
	struct perfring_capture_event_options options;
	int ret = PFR_OPTIONS_LOAD(&options, given, error);

	if (ret < 0)
		return ret;
	if (plan->is_sealed)
		return PFR_FAIL(error, EBUSY,
				"configure a capture's events before its first target");
	ret = pfr_plan_check_index(plan, index, error);
	if (ret < 0)
		return ret;
	if (options.lane >= PFR_LANES)
		return PFR_FAIL(error, EINVAL, "lanes go from 0 to %u", PFR_LANES - 1);
	if (options.emitted && pfr_events_at(plan->declared, index)->view.id_count == 0) {
		ret = pfr_events_add_id(plan->declared, index, FIRST_EMITTED_ID + index, error);
		if (ret < 0)
			return ret;
	}
	plan->entries.items[index].event.options = options;
	return 0;
}

const struct pfr_planned_event *pfr_plan_return_uprobe(const struct pfr_plan *plan)
{
	PFR_FOR_EACH_GROUP(group, plan) {
		if (pfr_plan_event(plan, group.first)->options.system_wide)
			continue;
		for (size_t i = group.first; i < group.end; i++) {
			const struct pfr_planned_event *event = pfr_plan_event(plan, i);

			if (event->uprobe == PFR_RETURN_UPROBE && !event->options.emitted)
				return event;
		}
	}
	return NULL;
}

bool pfr_plan_converts(const struct pfr_plan *plan, const struct pfr_planned_event *event)
{
	return event->uprobe != PFR_NO_UPROBE && pfr_plan_return_uprobe(plan);
}

bool pfr_plan_follows(const struct pfr_plan *plan, const struct pfr_planned_event *event)
{
	return event->is_probe && !pfr_plan_converts(plan, event);
}

void pfr_plan_set_paused(struct pfr_plan *plan, size_t index, bool paused)
{
	plan->entries.items[index].event.options.paused = paused;
}

struct pfr_group pfr_plan_group_from(const struct pfr_plan *plan, size_t first)
{
	size_t end = PFR_MIN(first + 1, plan->entries.count);

	while (end < plan->entries.count && pfr_plan_event(plan, end)->attr->joins_group)
		end++;
	return (struct pfr_group){ first, end };
}

bool pfr_plan_group_runs_on(const struct pfr_plan *plan, struct pfr_group group, int cpu)
{
	for (size_t i = group.first; i < group.end; i++)
		if (!pfr_attr_serves_cpu(pfr_plan_event(plan, i)->attr, cpu))
			return false;
	return true;
}

static bool is_dummy(const struct perfring_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

/* An attr counts until it has a period, and that is easily forgotten. */
static int check_for_records(const struct pfr_plan *plan, struct perfring_error *error)
{
	if (plan->entries.count == 0)
		return 0;
	PFR_FOR_EACH(entry, &plan->entries) {
		const struct perfring_attr *attr = entry->event.attr;

		if (attr->sample_period || attr->inherit_stat || is_dummy(attr) ||
		    entry->event.options.emitted)
			return 0;
	}
	return PFR_FAIL(error, EINVAL,
			"%s takes no samples; give it a period or a frequency, or count it with "
			"perfring_counters_new",
			pfr_plan_event(plan, 0)->attr->name);
}

static int check_cpus(const struct pfr_plan *plan, struct pfr_group group,
		      const struct pfr_cpus *cpus, struct perfring_error *error)
{
	const struct pfr_planned_event *leader = pfr_plan_event(plan, group.first);

	if (leader->options.emitted)
		return 0;
	PFR_FOR_EACH_CPU(cpu, cpus)
		if (pfr_plan_group_runs_on(plan, group, cpu))
			return 0;
	if (group.end - group.first > 1)
		return PFR_FAIL(error, ENODEV, "no chosen CPU runs every event in the group of %s",
				leader->attr->name);
	return PFR_FAIL(error, ENODEV, "%s runs only on CPUs %s, and none is chosen",
			leader->attr->name, leader->attr->cpus);
}

/* Every event adds to the cost of a switch, so a dummy of the caller's that has it all will do. */
static bool serves_as_side_band(const struct pfr_planned_event *event)
{
	const struct perfring_attr *attr = event->attr;

	if (!is_dummy(attr) || !attr->mmap2 || !attr->comm || !attr->task || attr->joins_group)
		return false;
	return !event->options.emitted && !event->options.paused && !event->options.system_wide;
}

static int add_side_band(struct pfr_plan *plan, struct perfring_error *error)
{
	struct perfring_attr attr;

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	perfring_attr_set_period(&attr, 1);
	perfring_attr_add_side_band(&attr);
	attr.exclude_kernel = attr.exclude_hv = 1;
	snprintf(attr.name, sizeof(attr.name), "dummy:u");

	const int index = pfr_plan_add(plan, &attr, NULL, error);

	if (index < 0)
		return index;
	plan->side_band = index;
	return 0;
}

int pfr_plan_complete(struct pfr_plan *plan, bool wants_side_band, const struct pfr_cpus *cpus,
		      struct perfring_error *error)
{
	int ret = check_for_records(plan, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH_GROUP(group, plan) {
		ret = check_cpus(plan, group, cpus, error);
		if (ret < 0)
			return ret;
	}
	for (size_t i = 0; plan->side_band < 0 && i < plan->entries.count; i++)
		if (serves_as_side_band(pfr_plan_event(plan, i)))
			plan->side_band = (int)i;
	if (plan->side_band >= 0 || !wants_side_band)
		return 0;
	return add_side_band(plan, error);
}

/* When another tool samples such an event on a task, some kernels give our sample its id. */
static bool may_get_foreign_ids(const struct perfring_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->sample_period &&
	       attr->config >= PERF_COUNT_SW_PAGE_FAULTS && attr->config < PERF_COUNT_SW_DUMMY;
}

void pfr_plan_seal(struct pfr_plan *plan)
{
	size_t candidates = 0;
	size_t last = 0;

	for (size_t i = 0; i < plan->entries.count; i++) {
		if (may_get_foreign_ids(pfr_plan_event(plan, i)->attr)) {
			candidates++;
			last = i;
		}
	}
	if (candidates == 1)
		pfr_events_claim_foreign_samples(plan->declared, last);
	plan->is_sealed = true;
}

bool pfr_plan_is_sealed(const struct pfr_plan *plan)
{
	return plan->is_sealed;
}

int pfr_plan_side_band(const struct pfr_plan *plan)
{
	return plan->side_band;
}
