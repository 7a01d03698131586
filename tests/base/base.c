// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/options.h"
#include "base/table.h"
#include "harness/harness.h"

TEST(table_agrees_with_an_array)
{
	enum {
		KEYS = 500
	};
	uint64_t expected[KEYS] = { 0 }, seed = 1;
	struct pfr_table table = { 0 };
	size_t present = 0, visited = 0;

	for (uint64_t step = 1; step <= 100000; step++) {
		const uint64_t key = test_random(&seed) % KEYS;
		const uint64_t *found = pfr_table_find(&table, key << 12);

		if ((found ? *found : 0) != expected[key])
			ck_abort_msg("step %d found another value", (int)step);
		expected[key] = test_random(&seed) % 2 ? step : 0;
		if (expected[key])
			*(uint64_t *)pfr_table_insert(&table, key << 12, sizeof(step)) = step;
		else
			pfr_table_remove(&table, key << 12);
	}
	for (size_t key = 0; key < KEYS; key++)
		present += expected[key] != 0;
	PFR_TABLE_FOR_EACH(const uint64_t, value, &table) {
		ck_assert_uint_eq(*value, expected[pfr_table_key(value) >> 12]);
		visited++;
	}
	ck_assert_uint_eq(visited, present);
	ck_assert_uint_eq(table.count, present);
	pfr_table_free(&table);
}

TEST(a_table_of_empty_values_is_a_set)
{
	struct pfr_table set = { 0 };
	uint64_t sum = 0;

	for (uint64_t key = 0; key < 100; key++)
		ASSERT_QUIETLY(pfr_table_insert(&set, key, 0));
	for (uint64_t key = 0; key < 100; key += 2)
		pfr_table_remove(&set, key);
	PFR_TABLE_FOR_EACH(const char, value, &set)
		sum += pfr_table_key(value);
	ck_assert_uint_eq(sum, 50 * 50);
	pfr_table_free(&set);
}

TEST(cpu_lists_keep_their_true_numbers)
{
	static const char online[] = "0,2,16-27\n";
	struct pfr_cpus cpus;

	test_write_file(test_scratch("devices/system/cpu/online"), online, strlen(online));
	setenv("PERFRING_SYSFS", test_scratch("."), 1);
	ASSERT_OK(pfr_cpus_choose(&cpus, NULL, &test_error));
	ck_assert_uint_eq(pfr_cpus_count(&cpus), 14);
	ck_assert_int_eq(pfr_cpus_next(&cpus, 0), 2);
	ck_assert_int_eq(pfr_cpus_next(&cpus, 2), 16);
	ck_assert_int_eq(pfr_cpus_next(&cpus, 27), -1);
	ASSERT_OK(pfr_cpus_choose(&cpus, " 2 , 16 - 17\r\n", &test_error));
	ck_assert_uint_eq(pfr_cpus_count(&cpus), 3);
	ASSERT_FAILS(pfr_cpus_choose(&cpus, "1", &test_error), ENODEV, "CPU 1 is not online");
	ASSERT_FAILS(pfr_cpus_parse(&cpus, "3-1", &test_error), EINVAL, "not a list");
	ASSERT_FAILS(pfr_cpus_parse(&cpus, "0-99999999999", &test_error), ERANGE, "limit");
}

TEST(options_of_any_age_load)
{
	struct {
		size_t size, known;
	} ours;
	size_t theirs[3] = { sizeof(theirs), 7, 0 };

	ASSERT_OK(PFR_OPTIONS_LOAD(&ours, theirs, &test_error));
	ck_assert_uint_eq(ours.known, 7);
	theirs[2] = 1;
	ASSERT_FAILS(PFR_OPTIONS_LOAD(&ours, theirs, &test_error), E2BIG, "newer");
	theirs[0] = sizeof(size_t);
	ASSERT_OK(PFR_OPTIONS_LOAD(&ours, theirs, &test_error));
	ck_assert_uint_eq(ours.known, 0);
	theirs[0] = 0;
	ASSERT_FAILS(PFR_OPTIONS_LOAD(&ours, theirs, &test_error), EINVAL, "sizeof");
}

TEST(a_long_path_does_not_push_out_the_cause)
{
	errno = ENOENT;
	ASSERT_FAILS(PFR_FAIL_ERRNO(&test_error, "cannot open %01000d", 1), ENOENT, "No such file");
}
