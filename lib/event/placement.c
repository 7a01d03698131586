// SPDX-License-Identifier: MIT
#include "event/placement.h"

#include <stdio.h>

#include "base/cpus.h"
#include "base/error.h"
#include "event/check.h"
#include "event/cores.h"
#include "event/uprobes.h"

/* One of the caller's attrs. */
struct wanted {
	size_t event;
	unsigned int lacking; /* as pfr_cores_lacking gives it */
};

struct placer {
	const struct perfring_attr *attrs;
	const struct perfring_counters_options *options;
	const struct pfr_cores *cores;
	pfr_placement_fn *receive;
	void *context;
	struct perfring_error *error;
	bool has_return_uprobe;

	/* The group that is being placed. */
	PFR_VECTOR(struct wanted) group;
	const struct perfring_attr *bound; /* a member that only some CPUs serve, or NULL */
	bool inherit;
	PFR_VECTOR(struct pfr_member) members; /* as they go to one place */
};

static bool is_hybrid(const struct placer *placer)
{
	return placer->cores->count > 1;
}

static bool is_lacking(const struct placer *placer, const struct wanted *wanted,
		       const struct pfr_pmu *core)
{
	return core && (wanted->lacking & 1U << (core - placer->cores->pmus));
}

/* Fills `members` with those of the group that `core` has. It is NULL unless there is a choice. */
static int choose_members(struct placer *placer, const struct pfr_pmu *core, enum pfr_place place)
{
	placer->members.count = 0;
	/* One more may have to lead them. */
	if (!PFR_VECTOR_RESERVE(&placer->members, placer->group.count + 1))
		return PFR_NO_MEMORY(placer->error);

	PFR_FOR_EACH(wanted, &placer->group) {
		if (is_lacking(placer, wanted, core))
			continue;

		struct pfr_member *member = &placer->members.items[placer->members.count++];
		const bool misses_a_core = core && (placer->bound || wanted->lacking);

		*member = (struct pfr_member){ placer->attrs[wanted->event], wanted->event };
		member->is_of_cores = pfr_attr_is_of_cores(&member->attr, placer->cores);
		member->is_unscaled = misses_a_core && place == PFR_ON_TASK;
		member->is_partial = misses_a_core && !member->attr.cpus[0];
		if (core && pfr_attr_is_for_any_core(&member->attr))
			pfr_attr_bind(&member->attr, core);
	}
	return 0;
}

/* Returns the index of the slots event beside `topdown`, which it adds if there is none. */
static size_t find_slots(struct placer *placer, const struct pfr_member *topdown)
{
	for (size_t i = 0; i < placer->members.count; i++) {
		const struct perfring_attr *attr = &placer->members.items[i].attr;

		if (attr->type == topdown->attr.type && attr->config == PFR_SLOTS_CONFIG)
			return i;
	}

	struct pfr_member *slots = &placer->members.items[placer->members.count];

	*slots = *topdown;
	slots->event = PFR_NO_EVENT;
	slots->attr.config = PFR_SLOTS_CONFIG;
	snprintf(slots->attr.name, sizeof(slots->attr.name), "slots");
	return placer->members.count++;
}

static void lead_topdown_with_slots(struct placer *placer)
{
	struct pfr_member *members = placer->members.items;

	for (size_t i = 0; i < placer->members.count; i++) {
		if (!pfr_attr_needs_slots(&members[i].attr, placer->cores))
			continue;

		const size_t at = find_slots(placer, &members[i]);
		const struct pfr_member slots = members[at];

		members[at] = members[0];
		members[0] = slots;
		return;
	}
}

/* The caller's leader may be missing here, or may have been moved. */
static void mark_leader(struct placer *placer)
{
	const size_t first = placer->group.items[0].event;
	struct pfr_member *leader = &placer->members.items[0];

	PFR_FOR_EACH(member, &placer->members) {
		member->attr.joins_group = member != leader;
		if (member->event == first)
			member->attr.pinned = member->attr.exclusive = 0;
	}
	leader->attr.pinned = placer->attrs[first].pinned;
	leader->attr.exclusive = placer->attrs[first].exclusive;
}

static int place_once(struct placer *placer, enum pfr_place place, int cpu,
		      const struct pfr_pmu *core)
{
	const int ret = choose_members(placer, core, place);

	if (ret < 0 || placer->members.count == 0)
		return ret;
	lead_topdown_with_slots(placer);
	mark_leader(placer);

	const struct pfr_placement placement = {
		.place = place,
		.cpu = cpu,
		.inherit = placer->inherit && place == PFR_ON_TASK,
		.members = placer->members.items,
		.count = placer->members.count,
	};

	return placer->receive(&placement, placer->context, placer->error);
}

/* Places the group on those of the CPUs in `list`, or of all for NULL, that serve it. */
static int place_on_cpus(struct placer *placer, enum pfr_place place, const char *list)
{
	const struct perfring_attr *bound = placer->bound;
	bool is_served = false;
	struct pfr_cpus cpus;
	int ret = pfr_cpus_choose(&cpus, list, placer->error);

	if (ret < 0)
		return ret;
	for (int cpu = pfr_cpus_next(&cpus, -1); cpu >= 0; cpu = pfr_cpus_next(&cpus, cpu)) {
		if (bound && !pfr_attr_serves_cpu(bound, cpu))
			continue;
		is_served = true;
		ret = place_once(placer, place, cpu,
				 is_hybrid(placer) ? pfr_core_of_cpu(placer->cores, cpu) : NULL);
		if (ret < 0)
			return ret;
	}
	if (bound && !is_served)
		return PFR_FAIL(placer->error, ENODEV, "%s counts only on CPUs %s",
				pfr_attr_name(bound), bound->cpus);
	return 0;
}

static bool has_event_for_any_core(const struct placer *placer)
{
	PFR_FOR_EACH(wanted, &placer->group)
		if (pfr_attr_is_for_any_core(&placer->attrs[wanted->event]))
			return true;
	return false;
}

static int place_on_task(struct placer *placer)
{
	const struct pfr_cores *cores = placer->cores;

	if (is_hybrid(placer) && placer->bound)
		return place_once(placer, PFR_ON_TASK, -1, pfr_core_of_attr(cores, placer->bound));
	if (!is_hybrid(placer) || !has_event_for_any_core(placer))
		return place_once(placer, PFR_ON_TASK, -1, NULL);
	for (size_t i = 0; i < cores->count; i++) {
		const int ret = place_once(placer, PFR_ON_TASK, -1, &cores->pmus[i]);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static int add_to_group(struct placer *placer, size_t event)
{
	const struct perfring_attr *attr = &placer->attrs[event];
	const struct wanted wanted = { event, pfr_cores_lacking(placer->cores, attr) };

	if (attr->cpus[0])
		placer->bound = attr;
	return PFR_VECTOR_PUSH(&placer->group, wanted) ? 0 : PFR_NO_MEMORY(placer->error);
}

/* Returns whether the attr is a probe that stands in for an inherited one. */
static int is_for_descendants(const struct placer *placer, const struct perfring_attr *attr)
{
	if (!placer->inherit)
		return 0;
	if (placer->has_return_uprobe) {
		const int kind = pfr_uprobe_kind(attr, placer->error);

		if (kind != PFR_NO_UPROBE)
			return PFR_MIN(kind, 0);
	}
	return pfr_attr_is_probe(attr, placer->error);
}

/* Fills the group with such probes among these attrs, or with all the others. */
static int gather(struct placer *placer, size_t first, size_t end, bool wants_probes)
{
	placer->group.count = 0;
	placer->bound = NULL;
	for (size_t event = first; event < end; event++) {
		int ret = is_for_descendants(placer, &placer->attrs[event]);

		if (ret < 0)
			return ret;
		if ((ret > 0) != wants_probes)
			continue;
		ret = add_to_group(placer, event);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int place_group(struct placer *placer, size_t first, size_t end)
{
	const struct perfring_counters_options *options = placer->options;

	placer->inherit =
		!options->system_wide && (options->inherit || placer->attrs[first].inherit);

	/* Probes need no hardware and never take turns, so they lose nothing by leaving a group. */
	int ret = gather(placer, first, end, true);

	if (ret < 0)
		return ret;
	if (placer->group.count > 0) {
		ret = place_on_cpus(placer, PFR_ON_DESCENDANTS, NULL);
		if (ret < 0)
			return ret;
	}

	ret = gather(placer, first, end, false);
	if (ret < 0 || placer->group.count == 0)
		return ret;
	/* Such a PMU lists one CPU for each of its units, which counts for the others as well. */
	if (placer->bound && !pfr_attr_is_of_cores(placer->bound, placer->cores))
		return place_on_cpus(placer, PFR_ON_CPU, NULL);
	if (options->system_wide)
		return place_on_cpus(placer, PFR_ON_CPU, options->cpus);
	return place_on_task(placer);
}

/* Software events and tracepoints are spared the walk through sysfs. */
static int find_cores(struct placer *placer, size_t count)
{
	static const struct pfr_cores no_cores;

	placer->cores = &no_cores;
	for (size_t i = 0; i < count; i++)
		if (placer->attrs[i].type != PERF_TYPE_SOFTWARE &&
		    placer->attrs[i].type != PERF_TYPE_TRACEPOINT)
			return pfr_cores_get(&placer->cores, placer->error);
	return 0;
}

int pfr_place_counters(const struct perfring_attr *attrs, size_t count,
		       const struct perfring_counters_options *options, pfr_placement_fn *receive,
		       void *context, struct perfring_error *error)
{
	struct placer placer = { .attrs = attrs,
				 .options = options,
				 .receive = receive,
				 .context = context,
				 .error = error };
	int ret = find_cores(&placer, count);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < count; i++) {
		const int kind = pfr_uprobe_kind(&attrs[i], error);

		if (kind < 0)
			return kind;
		placer.has_return_uprobe |= kind == PFR_RETURN_UPROBE;
	}
	for (size_t first = 0, end; first < count; first = end) {
		end = first + 1;
		while (end < count && attrs[end].joins_group)
			end++;
		ret = place_group(&placer, first, end);
		if (ret < 0)
			break;
	}
	free(placer.group.items);
	free(placer.members.items);
	return ret;
}
