// SPDX-License-Identifier: MIT
/* Recordings that are cut, damaged, or no recordings at all. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file/reading.h"

#define DATA_AT (104 + 8 + 144)
#define SAMPLES 10U

static struct forge_recording ten_samples(void)
{
	struct forge_recording recording = { 0 };

	for (uint64_t i = 0; i < SAMPLES; i++)
		forge_sample(&recording.data, FORGE_ID, 100 - i, i);
	forge_string(forge_feature(&recording, 3), "host");
	return recording;
}

TEST(a_file_cut_anywhere_gives_its_whole_records_and_says_so)
{
	test_need_host();

	struct forge_recording recording = ten_samples();
	struct forge whole = forge_finish(&recording);
	const char *path = test_scratch("cut");

	for (size_t size = 0; size < whole.size; size++) {
		struct perfring_file *file;

		test_write_file(path, whole.bytes, size);
		if (size < DATA_AT) {
			ck_assert_int_lt(perfring_file_new(&file, path, NULL, &test_error), 0);
			ck_assert_ptr_nonnull(strstr(test_error.message, "at offset"));
			continue;
		}
		ASSERT_OK(perfring_file_new(&file, path, NULL, &test_error));
		ck_assert(perfring_file_header(file)->incomplete);

		const struct reading reading = read_to_end(file);

		ASSERT_FAILS(reading.result, ENODATA, "cut short");
		ck_assert_uint_eq(reading.samples,
				  PFR_MIN((size - DATA_AT) / FORGE_SAMPLE_SIZE, SAMPLES));
	}
	forge_free(&whole);
}
END_TEST

TEST(a_killed_perf_leaves_no_size_and_no_features)
{
	struct forge_recording recording = ten_samples();
	struct forge bytes = forge_finish(&recording);

	forge_patch(&bytes, 48, 8, 0);
	bytes.size = DATA_AT + SAMPLES * FORGE_SAMPLE_SIZE;

	const struct reading reading = read_path(save_forged("killed", bytes), DEFAULTS);

	ASSERT_FAILS(reading.result, ENODATA, "incomplete");
	ck_assert_uint_eq(reading.samples, SAMPLES);
}
END_TEST

static const struct {
	size_t at, width;
	uint64_t value;
	uint64_t samples;
	int code;
	const char *words;
} damages[] = {
	{ DATA_AT + 3 * 40 + 6, 2, 0, 3, EBADMSG, "at offset 376: a record claims a size of 0" },
	{ DATA_AT + 9 * 40 + 6, 2, 48, 9, EBADMSG, "at offset 616: a record runs past" },
	{ DATA_AT + 2 * 40, 4, PERF_RECORD_NAMESPACES, 9, EBADMSG, "at offset 336: a NAMESPACES" },
	{ DATA_AT + 400 + 8, 8, UINT64_MAX, 10, ENODATA, "a feature needs more" },
	{ DATA_AT + 400 + 16, 4, UINT32_MAX, 10, EBADMSG, "host name feature is shorter" },
	{ 64, 8, 1ULL << 62, 10, ENODATA, "the event names" },
};

TEST_EACH(damage_is_told_after_all_that_can_be_read, PFR_COUNT(damages))
{
	test_need_host();

	struct forge_recording recording = ten_samples();
	struct forge bytes = forge_finish(&recording);

	forge_patch(&bytes, damages[_i].at, damages[_i].width, damages[_i].value);

	const struct reading reading = read_path(save_forged("damaged", bytes), DEFAULTS);

	ASSERT_FAILS(reading.result, damages[_i].code, damages[_i].words);
	ck_assert(reading.samples == damages[_i].samples && reading.backwards == 0);
}
END_TEST

TEST(samples_of_no_event_are_counted_and_not_given_to_another)
{
	struct forge_recording recording = { .events = 2 };

	forge_sample(&recording.data, 55, 1, 1);
	forge_sample(&recording.data, FORGE_ID, 2, 1);
	forge_sample(&recording.data, 56, 3, 1);

	const struct reading reading = read_to_end(open_forged(&recording, DEFAULTS));

	ASSERT_FAILS(reading.result, EBADMSG, "belongs to no event; 2 records were left out");
	ck_assert_uint_eq(reading.samples, 1);
}
END_TEST

static const struct {
	size_t at;
	uint64_t value;
	int code;
	const char *words;
} bad_headers[] = {
	{ 0, 0x0a0d6f6c6c6548, EBADMSG, "not a perf recording" },
	{ 0, 0x088b1f, EBADMSG, "gzip" },
	{ 8, 24, EBADMSG, "a header cannot have 24 bytes" },
	{ 16, 0, EBADMSG, "an attr cannot have 0 bytes" },
	{ 24, UINT64_MAX, ENODATA, "an attr needs more" },
	{ 40, UINT64_MAX, EBADMSG, "the data cannot be there" },
	{ 112 + 24, 1ULL << 40, EOPNOTSUPP, "bit 40 of sample_type" },
	{ 112 + 128 + 8, 1 << 20, ENODATA, "ids needs more" },
};

TEST_EACH(a_bad_header_is_refused_with_its_cause, PFR_COUNT(bad_headers))
{
	test_need_host();

	struct forge_recording recording = ten_samples();
	struct forge bytes = forge_finish(&recording);
	struct perfring_file *file;

	forge_patch(&bytes, bad_headers[_i].at, 8, bad_headers[_i].value);
	ASSERT_FAILS(perfring_file_new(&file, save_forged("bad", bytes), NULL, &test_error),
		     bad_headers[_i].code, bad_headers[_i].words);
	ck_assert_ptr_null(file);
}
END_TEST

TEST(a_path_without_a_recording_says_what_it_is)
{
	struct perfring_file *file;

	ASSERT_FAILS(perfring_file_new(&file, test_scratch("none"), NULL, &test_error), ENOENT,
		     "none");
	ASSERT_FAILS(perfring_file_new(&file, test_scratch("."), NULL, &test_error), EISDIR,
		     "folder");
	ASSERT_FAILS(perfring_file_new(&file, "/dev/null", NULL, &test_error), ENODATA, "empty");
	ASSERT_FAILS(perfring_file_new_fd(&file, -1, NULL, &test_error), EBADF, "cannot open");
}
END_TEST

TEST(a_file_that_shrinks_while_it_is_read_is_cut_short)
{
	struct forge_recording recording = { 0 };

	for (uint64_t i = 1; i <= 20000; i++)
		forge_sample(&recording.data, FORGE_ID, i, i);

	struct perfring_file *file = open_forged(&recording, DEFAULTS);

	ck_assert_int_eq(truncate(test_scratch("forged"), DATA_AT + 10000 * FORGE_SAMPLE_SIZE), 0);

	const struct reading reading = read_to_end(file);

	ASSERT_FAILS(reading.result, ENODATA, "cut short");
	ck_assert_uint_eq(reading.samples, 10000);
}
END_TEST
