// SPDX-License-Identifier: MIT
#include "capture/coverage.h"

#include "base/error.h"
#include "base/host.h"
#include "base/table.h"

struct wide_scope {
	struct pfr_scope scope;
	struct pfr_table sets; /* of struct pfr_event_set *, by CPU */
	struct pfr_cpus live;  /* the CPUs whose sets have not ended */
};

struct pfr_coverage {
	const struct pfr_capture_parts *parts;
	PFR_VECTOR(struct wide_scope) scopes;
	uint64_t updated_at;
};

int pfr_coverage_new(struct pfr_coverage **coverage, const struct pfr_capture_parts *parts,
		     struct perfring_error *error)
{
	*coverage = malloc(sizeof(**coverage));
	if (!*coverage)
		return PFR_NO_MEMORY(error);
	**coverage = (struct pfr_coverage){ parts, .updated_at = pfr_now() };
	return 0;
}

void pfr_coverage_free(struct pfr_coverage *coverage)
{
	if (!coverage)
		return;
	PFR_FOR_EACH(wide, &coverage->scopes) {
		if (wide->scope.is_cgroup)
			pfr_close(wide->scope.pid);
		pfr_table_free(&wide->sets);
	}
	free(coverage->scopes.items);
	free(coverage);
}

static int open_on_cpu(const struct pfr_capture_parts *parts, struct wide_scope *wide, int cpu,
		       struct perfring_error *error)
{
	struct pfr_event_set **set = pfr_table_insert(&wide->sets, (uint32_t)cpu, sizeof(void *));

	if (!set)
		return PFR_NO_MEMORY(error);
	pfr_descriptors_retire(parts->descriptors, *set);
	*set = NULL;

	int ret = pfr_rings_add_cpu(parts->rings, cpu, error);

	if (ret < 0)
		return ret;
	/* The watch comes first, so that the CPU cannot leave unseen in between. */
	ret = pfr_hotplug_watch(parts->hotplug, cpu, error);
	if (ret < 0)
		return ret;
	ret = pfr_descriptors_open(parts->descriptors, &wide->scope, cpu, NULL, set, error);
	if (ret < 0)
		return ret;
	pfr_cpus_add(&wide->live, cpu);
	return 0;
}

/* A CPU that has just gone offline gives ENODEV. If all do, it is the event that is at fault. */
static int open_everywhere(const struct pfr_capture_parts *parts, struct wide_scope *wide,
			   struct perfring_error *error)
{
	int ret = 0;

	PFR_FOR_EACH_CPU(cpu, pfr_hotplug_online(parts->hotplug)) {
		ret = open_on_cpu(parts, wide, cpu, error);
		if (ret < 0 && ret != -ENODEV)
			return ret;
	}
	return pfr_cpus_count(&wide->live) > 0 ? 0 : ret;
}

int pfr_coverage_add(struct pfr_coverage *coverage, const struct pfr_scope *scope,
		     struct perfring_error *error)
{
	struct wide_scope wide = { *scope };

	if (!PFR_VECTOR_RESERVE(&coverage->scopes, coverage->scopes.count + 1))
		return PFR_NO_MEMORY(error);

	const int ret = open_everywhere(coverage->parts, &wide, error);

	if (ret < 0) {
		PFR_TABLE_FOR_EACH(struct pfr_event_set *, set, &wide.sets)
			pfr_descriptors_discard(coverage->parts->descriptors, *set);
		pfr_table_free(&wide.sets);
		return ret;
	}
	if (coverage->scopes.count == 0)
		coverage->updated_at = pfr_now();
	coverage->scopes.items[coverage->scopes.count++] = wide;
	return 0;
}

/* Opens what an online CPU lacks. Returns whether it lacked anything. */
static bool restore(struct pfr_coverage *coverage, int cpu)
{
	const struct pfr_capture_parts *parts = coverage->parts;
	bool was_unseen = pfr_descriptors_miss_cpu(parts->descriptors, cpu);
	struct perfring_error why;

	if (was_unseen)
		pfr_notices_add(parts->notices,
				"CPU %d came online, and the targets' events cannot follow them "
				"there; attach again to cover it",
				cpu);
	PFR_FOR_EACH(wide, &coverage->scopes) {
		if (pfr_cpus_has(&wide->live, cpu))
			continue;
		was_unseen = true;

		const int ret = open_on_cpu(parts, wide, cpu, &why);

		/* ENODEV means that it is not quite online yet. */
		if (ret < 0 && ret != -ENODEV)
			pfr_notices_add(parts->notices,
					"CPU %d came online, and is not covered: %s", cpu,
					why.message);
	}
	return was_unseen;
}

int pfr_coverage_update(struct pfr_coverage *coverage, uint64_t now, struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = coverage->parts;
	struct pfr_cpus unseen;

	if (coverage->scopes.count == 0 && !pfr_hotplug_may_grow(parts->hotplug))
		return 0;

	int ret = pfr_hotplug_update(parts->hotplug, &unseen, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH_CPU(cpu, &unseen)
		PFR_FOR_EACH(wide, &coverage->scopes)
			pfr_cpus_remove(&wide->live, cpu);
	PFR_FOR_EACH_CPU(cpu, pfr_hotplug_online(parts->hotplug))
		if (restore(coverage, cpu))
			pfr_cpus_add(&unseen, cpu);
	PFR_FOR_EACH_CPU(cpu, &unseen) {
		ret = pfr_losses_tell_gap(parts->losses, cpu, coverage->updated_at, pfr_now(),
					  error);
		if (ret < 0)
			return ret;
	}
	coverage->updated_at = now;
	return 0;
}
