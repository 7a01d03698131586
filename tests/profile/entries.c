// SPDX-License-Identifier: MIT
/* Adding, walking, merging and resetting. */
#include "profile/sketch.h"

TEST(equal_stacks_and_labels_share_an_entry)
{
	struct perfring_profile *profile = sketch_new();
	char thread[] = "worker";

	ck_assert_int_eq(sketch_add(profile, thread, "S", "main/wait", 10), 0);

	const struct perfring_entry *first = perfring_profile_entry(profile, 0);

	thread[0] = 'l';
	ck_assert_int_eq(sketch_add(profile, thread, "S", "main/wait", 20), 1);
	ck_assert_int_eq(sketch_add(profile, "worker", NULL, "main/wait", 30), 2);
	ck_assert_int_eq(sketch_add(profile, "worker", "", "main/wait", 30), 2);
	ck_assert_int_eq(sketch_add(profile, "worker", "S", "/main/wait", 40), 3);
	ck_assert_int_eq(sketch_add(profile, "worker", "S", "main/wait", UINT64_MAX), 0);
	for (int i = 0; i < 1000; i++) {
		snprintf(thread, sizeof(thread), "%d", i);
		ASSERT_QUIETLY(sketch_add(profile, thread, "S", thread, 1) == 4 + i);
	}
	ck_assert_ptr_eq(perfring_profile_entry(profile, 0), first);
	ck_assert(first->values[0] == 2 && first->values[1] == UINT64_MAX);
	ck_assert_str_eq(first->labels[0], "worker");
	ck_assert_ptr_eq(first->labels[0], perfring_profile_entry(profile, 3)->labels[0]);
	ck_assert_uint_eq(perfring_profile_stats(profile)->entries, 1004);
	ck_assert_ptr_null(perfring_profile_entry(profile, 1004));
	perfring_profile_free(profile);
}
END_TEST

TEST(a_merged_profile_outlives_its_source)
{
	struct perfring_profile *all = sketch_new(), *window = sketch_new();

	sketch_add(all, "a", "S", "main/read", 1);
	sketch_add(window, "a", "S", "/poll", 2);
	sketch_add(window, "a", "S", "main/read", 4);
	ASSERT_OK(perfring_profile_merge(all, window, &test_error));
	perfring_profile_reset(window);
	ck_assert_uint_eq(perfring_profile_stats(window)->entries, 0);
	ck_assert_int_eq(sketch_add(window, "a", "S", NULL, 8), 0);
	ASSERT_OK(perfring_profile_merge(all, window, &test_error));
	perfring_profile_free(window);
	ck_assert_uint_eq(perfring_profile_stats(all)->entries, 3);
	ck_assert_str_eq(sketch_report(all, PERFRING_REPORT_FOLDED, NULL),
			 "a;[cut];poll 2\na;[unknown] 8\na;main;read 5\n");
	perfring_profile_free(all);
}
END_TEST

TEST(misuse_is_refused_with_its_cause)
{
	struct perfring_profile *profile = sketch_new(), *other = sketch_new(), *plain;
	struct perfring_profile_options options = { sizeof(options) };
	const char *labels[18] = { NULL };
	const uint64_t values[] = { 1, 1 };

	ASSERT_OK(perfring_profile_new(&plain, NULL, NULL, &test_error));
	ASSERT_FAILS(perfring_profile_merge(profile, plain, &test_error), EINVAL,
		     "different labels");
	ASSERT_FAILS(perfring_profile_merge(profile, profile, &test_error), EINVAL, "itself");
	ASSERT_FAILS(perfring_profile_update(profile, &(struct perfring_record){ 0 }, &test_error),
		     EINVAL, "one label");
	perfring_profile_free(plain);

	for (size_t i = 0; i < 17; i++)
		labels[i] = "label";
	options.labels = labels;
	ASSERT_FAILS(perfring_profile_new(&plain, NULL, &options, &test_error), EINVAL,
		     "at most 16");

	sketch_add(profile, "a", "S", "mine", 1);
	ASSERT_OK(perfring_profile_add(profile, sketch_stack(other, "theirs"), NULL, values, NULL));
	ASSERT_FAILS(
		perfring_profile_write(profile, PERFRING_REPORT_FOLDED, stdout, NULL, &test_error),
		EINVAL, "another profile");
	perfring_profile_free(other);
	perfring_profile_free(profile);
}
END_TEST

static void add_sample(struct perfring_profile *profile, uint64_t config, uint64_t time,
		       uint64_t period)
{
	static const struct perfring_attr attrs[] = {
		[PERF_COUNT_SW_CPU_CLOCK] = { .type = PERF_TYPE_SOFTWARE, .name = "cpu-clock" },
		[PERF_COUNT_SW_PAGE_FAULTS] = { .type = PERF_TYPE_SOFTWARE,
						.config = PERF_COUNT_SW_PAGE_FAULTS,
						.name = "page-faults" },
		[PERF_COUNT_SW_DUMMY] = { .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_DUMMY },
	};
	const struct perfring_record sample = { PERF_RECORD_SAMPLE, .attr = &attrs[config],
						.time = time, .sample.period = period };

	ASSERT_OK(perfring_profile_update(profile, &sample, &test_error));
}

TEST(samples_are_counted_until_their_periods_differ)
{
	const struct perfring_record lost = { PERF_RECORD_LOST, .lost.lost = 7 };
	struct perfring_profile *profile, *later;
	struct perfring_system *system;

	ASSERT_OK(perfring_system_new(&system, NULL, &test_error));
	ASSERT_OK(perfring_profile_new(&profile, system, NULL, &test_error));
	ASSERT_OK(perfring_profile_new(&later, system, NULL, &test_error));
	add_sample(profile, PERF_COUNT_SW_CPU_CLOCK, 100, 1000);
	add_sample(profile, PERF_COUNT_SW_CPU_CLOCK, 300, 1000);
	add_sample(profile, PERF_COUNT_SW_DUMMY, 400, 1);
	ck_assert_str_eq(sketch_report(profile, PERFRING_REPORT_FOLDED, NULL),
			 "[unknown];[unknown] 2\n");
	assert_contains(sketch_report(profile, PERFRING_REPORT_JSON, REPORT(.time_ns = 5)),
			"{\"time_ns\":5,\"duration_ns\":200,\"period\":1000,\"units\":{"
			"\"samples\":\"count\",\"cpu\":\"nanoseconds\"},\"notes\":[],");

	add_sample(later, PERF_COUNT_SW_PAGE_FAULTS, 900, 4);
	ASSERT_OK(perfring_profile_update(later, &lost, &test_error));
	ASSERT_OK(perfring_profile_merge(profile, later, &test_error));
	ck_assert_str_eq(sketch_report(profile, PERFRING_REPORT_FOLDED, NULL),
			 "[unknown];[unknown] 2004\n");
	ck_assert_str_eq(sketch_report(profile, PERFRING_REPORT_FOLDED, REPORT(.value = "samples")),
			 "[unknown];[unknown] 3\n");
	assert_contains(sketch_report(profile, PERFRING_REPORT_JSON, NULL),
			"\"duration_ns\":800,\"period\":668,\"units\":{\"samples\":\"count\","
			"\"events\":\"count\"},\"notes\":[\"At least 7 records were lost.\","
			"\"The samples of several events are added up.\"]");
	perfring_profile_free(later);
	perfring_profile_free(profile);
	perfring_system_free(system);
}
END_TEST
