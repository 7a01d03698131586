// SPDX-License-Identifier: MIT
/* Counting, and loading a tracepoint, while calls fail. */
#include <stdlib.h>

#include <perfring/event.h>
#include <perfring/tracepoint.h>

#include "event/descendants.h"
#include "faults/sweep.h"

static int count_attrs(const struct perfring_attr *attrs, struct perfring_error *error)
{
	struct perfring_counters *counters;
	struct perfring_count counts[3];
	int ret = perfring_counters_new(&counters, attrs, PFR_COUNT(counts), NULL, error);

	if (ret < 0)
		return ret;
	ret = perfring_counters_enable(counters, error);
	if (ret < 0)
		goto out;
	ret = perfring_counters_read(counters, counts, error);
	if (ret < 0)
		goto out;
	for (size_t i = 0; i < PFR_COUNT(counts); i++)
		if (!counts[i].counted)
			sweep_fail("%s was not counted", attrs[i].name);
out:
	perfring_counters_free(counters);
	return ret;
}

static int count_self(struct perfring_error *error)
{
	struct perfring_attr *attrs;
	int ret = perfring_attr_parse_list(&attrs, "task-clock:u,{page-faults,minor-faults}:u",
					   error);

	if (ret < 0)
		return ret;
	ret = count_attrs(attrs, error);
	free(attrs);
	return ret;
}

TEST_EACH(counting, FAULT_KINDS)
{
	test_need_perf_events();
	sweep(count_self, (enum fault_kind)_i);
}
END_TEST

static int follow_self(struct perfring_error *error)
{
	struct pfr_descendants *descendants;
	int ret = pfr_descendants_new(&descendants, error);

	if (ret < 0)
		return ret;
	ret = pfr_descendants_add_thread(descendants, 0, false, error);
	if (ret < 0)
		goto out;
	ret = pfr_descendants_add_process(descendants, 0, false, error);
	if (ret < 0)
		goto out;
	ret = pfr_descendants_check(descendants, error);
out:
	pfr_descendants_free(descendants);
	return ret;
}

TEST_EACH(following_descendants, FAULT_KINDS)
{
	test_need_root();
	sweep(follow_self, (enum fault_kind)_i);
}
END_TEST

static int load_tracepoint(struct perfring_error *error)
{
	struct perfring_tracepoint *tracepoint;
	const struct perfring_field *field;
	const int ret = perfring_tracepoint_new(&tracepoint, "sched:sched_switch", error);

	if (ret < 0)
		return ret;
	if (perfring_tracepoint_field(tracepoint, "next_prio", &field, error) < 0)
		sweep_fail("%s", error->message);
	perfring_tracepoint_free(tracepoint);
	return 0;
}

TEST_EACH(loading_a_tracepoint, FAULT_KINDS)
{
#ifndef PFR_HAVE_TRACEEVENT
	test_skip("built without libtraceevent");
#endif
	test_need_root();
	/* Its parser crashes when an allocation fails. */
	fault_spare("libtraceevent");
	sweep(load_tracepoint, (enum fault_kind)_i);
}
END_TEST
