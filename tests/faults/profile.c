// SPDX-License-Identifier: MIT
/* Adding up, merging and reporting, while calls fail. */
#include <perfring/report.h>

#include "faults/sweep.h"

static enum perfring_report format;

static int count_bytes(const void *bytes, size_t size, void *total)
{
	(void)bytes;
	*(size_t *)total += size;
	return 0;
}

static size_t hide_one(const struct perfring_entry *entry, void *context)
{
	(void)context;
	return entry->stack->depth > 1 ? 1 : 0;
}

static int fill(struct perfring_profile *profile, struct perfring_error *error)
{
	static const struct perfring_attr attr = { .name = "cycles" };
	const struct perfring_record sample = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
						.attr = &attr, .sample = { 0x1000, 5 } };
	const struct perfring_stack *stack;
	perfring_frame frames[20];
	int ret;

	for (size_t i = 0; i < PFR_COUNT(frames); i++) {
		const char name[] = { (char)('a' + i), '\0' };

		ret = perfring_profile_text_frame(profile, name, &frames[i], error);
		if (ret < 0)
			return ret;
	}
	ret = perfring_profile_stack(profile, frames, PFR_COUNT(frames), true, &stack, error);
	if (ret < 0)
		return ret;
	ret = perfring_profile_add(profile, stack, (const char *const[]){ "thread" },
				   (const uint64_t[]){ 1, 5 }, error);
	if (ret < 0)
		return ret;
	return perfring_profile_update(profile, &sample, error);
}

static int merge_and_send(struct perfring_profile *all, struct perfring_profile *window,
			  struct perfring_error *error)
{
	const struct perfring_report_options options = { sizeof(options),
							 .hidden_frames = hide_one };
	size_t size = 0;
	int ret = fill(window, error);

	if (ret < 0)
		return ret;
	ret = perfring_profile_merge(all, window, error);
	if (ret < 0)
		return ret;
	ret = perfring_profile_send(all, format, count_bytes, &size, &options, error);
	if (ret < 0)
		return ret;
	if (size < 60 || perfring_profile_stats(all)->entries != 2)
		sweep_fail("a report of %zu bytes is incomplete", size);
	return 0;
}

static int report(struct perfring_error *error)
{
	struct perfring_profile *all = NULL, *window = NULL;
	struct perfring_system *system;
	int ret = perfring_system_new(&system, NULL, error);

	if (ret < 0)
		return ret;
	ret = perfring_profile_new(&all, system, NULL, error);
	if (ret < 0)
		goto out;
	ret = perfring_profile_new(&window, system, NULL, error);
	if (ret < 0)
		goto out;
	ret = merge_and_send(all, window, error);
out:
	perfring_profile_free(window);
	perfring_profile_free(all);
	perfring_system_free(system);
	return ret;
}

TEST_EACH(reporting, PERFRING_REPORT_JSON + 1)
{
	format = (enum perfring_report)_i;
	sweep(report, FAULT_ALLOCATION);
}
END_TEST
