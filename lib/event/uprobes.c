// SPDX-License-Identifier: MIT
#include "event/uprobes.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "event/check.h"
#include "event/pmu.h"
#include "event/syscall.h"
#include "tracepoint/definition.h"

/* The uprobe PMU's config. */
#define RETURN_BIT 1
#define SEMAPHORE_SHIFT 32

/* A list. */
struct pfr_uprobes {
	struct pfr_uprobes *next;
	struct perfring_attr attr;
	struct pfr_definition definition;
};

int pfr_uprobe_kind(const struct perfring_attr *attr, struct perfring_error *error)
{
	struct pfr_pmu pmu;

	if (attr->type < PERF_TYPE_MAX)
		return PFR_NO_UPROBE;

	const int ret = pfr_pmu_load(&pmu, "uprobe", error);

	if (ret < 0)
		return ret;
	if (ret == 0 || pmu.type != attr->type)
		return PFR_NO_UPROBE;
	return attr->config & RETURN_BIT ? PFR_RETURN_UPROBE : PFR_ENTRY_UPROBE;
}

void pfr_attr_forbid_swaps(struct perfring_attr *attr)
{
	attr->inherit = 1;
	attr->sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_TID;
}

bool pfr_can_forbid_swaps(void)
{
	struct perfring_attr dummy = { .type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .exclude_kernel = 1 };

	pfr_attr_forbid_swaps(&dummy);
	return pfr_event_try(&dummy, &PFR_CALLING_THREAD) != -EINVAL;
}

static const struct pfr_uprobes *find(const struct pfr_uprobes *uprobes,
				      const struct perfring_attr *attr)
{
	for (const struct pfr_uprobes *known = uprobes; known; known = known->next)
		if (known->attr.config == attr->config &&
		    known->attr.probe_offset == attr->probe_offset &&
		    strcmp(known->attr.probe, attr->probe) == 0)
			return known;
	return NULL;
}

static int add(struct pfr_uprobes **uprobes, const struct perfring_attr *attr,
	       struct perfring_error *error)
{
	const struct pfr_uprobe uprobe = { attr->probe, attr->probe_offset,
					   attr->config >> SEMAPHORE_SHIFT,
					   attr->config & RETURN_BIT };

	if (!attr->probe[0])
		return PFR_FAIL(error, EINVAL, "the attr's `probe` names no file");
	if (!pfr_can_forbid_swaps())
		return PFR_FAIL(error, EOPNOTSUPP, "a kernel before Linux 6.12 would lose hits");

	struct pfr_uprobes *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);

	const int ret = pfr_definition_add(&made->definition, &uprobe, error);

	if (ret < 0) {
		free(made);
		return ret;
	}
	made->attr = *attr;
	made->next = *uprobes;
	*uprobes = made;
	return 0;
}

int pfr_uprobes_convert(struct pfr_uprobes **uprobes, struct perfring_attr *attr,
			struct perfring_error *error)
{
	int ret = perfring_attr_check(attr, error);

	if (ret < 0)
		return ret;

	const struct pfr_uprobes *known = find(*uprobes, attr);

	if (!known) {
		ret = add(uprobes, attr, error);
		if (ret < 0) {
			pfr_error_prefix(error,
					 "%s cannot follow new threads and children (turn "
					 "inheritance off, or use no return uprobe)",
					 pfr_attr_name(attr));
			return ret;
		}
		known = *uprobes;
	}
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = known->definition.id;
	attr->config1 = attr->probe_offset = 0;
	attr->probe[0] = '\0';
	return 0;
}

void pfr_uprobes_free(struct pfr_uprobes *uprobes)
{
	while (uprobes) {
		struct pfr_uprobes *next = uprobes->next;

		pfr_definition_remove(&uprobes->definition);
		free(uprobes);
		uprobes = next;
	}
}
