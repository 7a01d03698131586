// SPDX-License-Identifier: MIT
/* Writing and reading a recording, while calls fail. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <perfring/file.h>

#include "faults/sweep.h"

/* Enough for the writer to flush several times. */
#define SAMPLES 15000

enum format {
	PLAIN,
	PIPE_MODE,
	COMPRESSED,
	FORMATS
};

static enum format format;
static char path[4096];

static const struct perfring_attr attr = {
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_CPU_CLOCK,
	.sample_period = 1,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
	.sample_id_all = 1,
	.exclude_kernel = 1,
	.mmap2 = 1,
	.name = "cpu-clock:u",
};

static int write_records(struct perfring_writer *writer, struct perfring_error *error)
{
	struct perfring_record record = {
		.type = PERF_RECORD_MMAP2,
		.misc = PERF_RECORD_MISC_USER,
		.attr = &attr,
		.id = 1,
		.pid = 1,
		.tid = 1,
		.mmap = { .pid = 1, .tid = 1, .len = SAMPLES, .prot = PROT_EXEC },
	};

	/* A real file, for the writer to find the build id of. */
	record.mmap.filename = test_built("tests/faults/faults-target");

	int ret = perfring_writer_encode(writer, &record, NULL, error);

	record.type = PERF_RECORD_SAMPLE;
	for (uint64_t i = 0; ret >= 0 && i < SAMPLES; i++) {
		record.time = i + 1;
		record.sample = (struct perfring_sample){ .ip = i };
		ret = perfring_writer_encode(writer, &record, NULL, error);
	}
	return ret;
}

static int write_file(struct perfring_error *error)
{
	const struct perfring_stream_event event = { &attr, NULL, &(uint64_t){ 1 }, 1 };
	const struct perfring_writer_options options = {
		.size = sizeof(options),
		.command_line = (char *[]){ "test-faults", NULL },
		.compression = format == COMPRESSED,
		.pipe = format == PIPE_MODE,
	};
	struct perfring_writer *writer = NULL;
	int ret = perfring_writer_new(&writer, path, &options, error);

	if (ret >= 0)
		ret = perfring_writer_add(writer, &event, error);
	if (ret >= 0)
		ret = write_records(writer, error);
	if (ret >= 0)
		ret = perfring_writer_finish(writer, error);
	perfring_writer_free(writer);
	return ret;
}

static int read_file(struct perfring_error *error)
{
	struct perfring_file *file;
	struct perfring_record record;
	uint64_t samples = 0;
	int ret = perfring_file_new(&file, path, NULL, error);

	if (ret < 0)
		return ret;
	do {
		ret = perfring_stream_next(perfring_file_stream(file), &record, -1, error);
		if (ret > 0 && record.type == PERF_RECORD_SAMPLE && record.sample.ip != samples++)
			sweep_fail("sample %llu is wrong", (unsigned long long)samples - 1);
	} while (ret > 0 || ret == -EINTR);
	perfring_file_free(file);
	if (ret == 0 && samples != SAMPLES)
		sweep_fail("ended well after %llu samples", (unsigned long long)samples);
	return ret;
}

static int write_and_check(struct perfring_error *error)
{
	const int ret = write_file(error);

	fault_arm(false);
	if (ret >= 0 && read_file(error) < 0)
		sweep_fail("wrote a damaged file: %s", error->message);
	return ret;
}

static void prepare(int which)
{
	format = (enum format)which;
#ifndef PFR_HAVE_ZSTD
	if (format == COMPRESSED)
		test_skip("built without zstd");
#endif
	snprintf(path, sizeof(path), "%s", test_scratch("perf.data"));
}

TEST_EACH(writing, FORMATS *FAULT_KINDS)
{
	prepare(_i / FAULT_KINDS);
	sweep(write_and_check, (enum fault_kind)(_i % FAULT_KINDS));
}
END_TEST

TEST_EACH(reading, FORMATS *FAULT_KINDS)
{
	prepare(_i / FAULT_KINDS);
	ASSERT_OK(write_file(&test_error));
	sweep(read_file, (enum fault_kind)(_i % FAULT_KINDS));
}
END_TEST
