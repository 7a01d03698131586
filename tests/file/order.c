// SPDX-License-Identifier: MIT
/* Time order within a cap on memory, in files and in folders. */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "file/reading.h"

#define SMALL ((struct perfring_file_options){ .order_memory = 1 << 20 })
#define AS_STORED ((struct perfring_file_options){ .file_order = true })
#define STEP UINT64_C(100000)

/* As perf drains rings: each round has `each` samples of one CPU, then of the next. */
static const char *save_rounds(int rounds, int cpus, int each, bool marked)
{
	struct forge_recording recording = { 0 };
	uint64_t seed = 1, start = STEP;

	forge_string(forge_feature(&recording, 5), marked ? "6.1" : "");
	forge_number(forge_feature(&recording, 7), 8, (uint64_t)cpus);
	for (int round = 0; round < rounds; round++, start += (uint64_t)each * STEP) {
		for (int cpu = 0; cpu < cpus; cpu++)
			for (uint64_t i = 0; i < (uint64_t)each; i++)
				forge_sample(&recording.data, FORGE_ID,
					     start + i * STEP + test_random(&seed) % STEP, seed);
		if (marked)
			forge_round(&recording.data);
	}
	return save_forged("rounds", forge_finish(&recording));
}

static void assert_sorted_permutation(const char *path, struct perfring_file_options options)
{
	const struct reading stored = read_path(path, AS_STORED), sorted = read_path(path, options);

	ASSERT_OK(sorted.result);
	ck_assert_uint_gt(stored.backwards, 0);
	ck_assert(stored.records == sorted.records && stored.sum == sorted.sum);
	ck_assert_uint_eq(sorted.backwards + sorted.late, 0);
}

TEST(many_small_rounds_come_out_sorted)
{
	test_need_host();

	assert_sorted_permutation(save_rounds(100, 16, 30, true), SMALL);
}
END_TEST

TEST(rounds_larger_than_the_memory_come_out_sorted)
{
	test_need_host();

	assert_sorted_permutation(save_rounds(3, 2, 30000, true), SMALL);
}
END_TEST

TEST(the_rounds_of_a_large_machine_come_out_sorted)
{
	test_need_host();

	assert_sorted_permutation(save_rounds(2, 64, 3000, true),
				  (struct perfring_file_options){ .order_memory = 5 << 20 });
}
END_TEST

TEST(without_rounds_what_fits_the_memory_is_sorted)
{
	test_need_host();

	assert_sorted_permutation(save_rounds(40, 4, 1000, false), SMALL);
}
END_TEST

/* Only glibc tells, so elsewhere this is always 0. */
static size_t heap_size(void)
{
#ifdef __GLIBC__
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
#else
	return 0;
#endif
}

TEST_EACH(what_does_not_fit_is_late_but_not_lost, 2)
{
	test_need_host();

	/* Without rounds, and with rounds but nowhere to put them. */
	const char *path = save_rounds(2, 2, 50000, _i);
	const struct perfring_file_options options = { sizeof(options), .order_memory = 1 << 20 };
	struct perfring_record record;
	struct perfring_file *file;

	setenv("TMPDIR", "/no/such/folder", 1);

	const struct reading reading = read_path(path, SMALL);

	ASSERT_OK(reading.result);
	ck_assert_uint_eq(reading.sum, read_path(path, AS_STORED).sum);
	ck_assert(reading.late > 0 && reading.backwards == 0);

	const size_t before = heap_size();

	ASSERT_OK(perfring_file_new(&file, path, &options, &test_error));
	while (perfring_stream_next(perfring_file_stream(file), &record, -1, NULL) > 0)
		continue;
	ck_assert_uint_le(heap_size() - before, options.order_memory * 3 / 2);
	perfring_file_free(file);
}
END_TEST

TEST(ties_and_records_without_a_time_keep_their_place)
{
	struct forge_recording recording = { 0 };

	forge_sample(&recording.data, FORGE_ID, 5, 1);
	forge_comm(&recording.data, 0, "between");
	forge_sample(&recording.data, FORGE_ID, 9, 3);
	forge_sample(&recording.data, FORGE_ID, 5, 2);

	struct perfring_file *file = open_forged(&recording, DEFAULTS);

	ck_assert_uint_eq(next_record(file).sample.ip, 1);
	ck_assert_uint_eq(next_record(file).type, PERF_RECORD_COMM);
	ck_assert_uint_eq(next_record(file).sample.ip, 2);
	ck_assert_uint_eq(next_record(file).sample.ip, 3);
	perfring_file_free(file);
}
END_TEST

TEST(a_folder_is_read_side_by_side)
{
	test_need_host();

	struct forge_recording recording = { 0 };
	struct perfring_file *file;

	forge_comm(&recording.data, 0, "first");
	forge_number(forge_feature(&recording, 24), 8, 1);
	save_forged("folder/data", forge_finish(&recording));
	for (uint64_t part = 0; part < 12; part++) {
		struct forge data = { 0 };
		char name[32];

		forge_bytes(&data, NULL, 0);
		for (uint64_t i = 0; i < part * 1000; i++)
			forge_sample(&data, FORGE_ID, 1 + i * STEP / part, i);
		snprintf(name, sizeof(name), "folder/data.%d", (int)part);
		save_forged(name, data);
	}

	struct reading reading = read_path(
		test_scratch("folder"), (struct perfring_file_options){ .order_memory = 3 << 19 });

	ASSERT_OK(reading.result);
	ck_assert(reading.samples == 66000 && reading.backwards + reading.late == 0);
	ASSERT_FAILS(perfring_file_new(&file, test_scratch("folder/data"), NULL, &test_error),
		     EINVAL, "name their folder");

	ck_assert_int_eq(truncate(test_scratch("folder/data.11"), 100), 0);
	ASSERT_FAILS(read_path(test_scratch("folder"), SMALL).result, ENODATA,
		     "offset 80 of data.11");
	ck_assert_int_eq(unlink(test_scratch("folder/data.3")), 0);
	reading = read_path(test_scratch("folder"), SMALL);
	ASSERT_FAILS(reading.result, ENODATA, "data.3 is missing");
	ck_assert_uint_eq(reading.samples, 66000 - 3000 - 10998);
}
END_TEST
