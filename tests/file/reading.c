// SPDX-License-Identifier: MIT
#include "file/reading.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/table.h"

const char *save_forged(const char *name, struct forge forge)
{
	const char *path = test_scratch("%s", name);

	test_write_file(path, forge.bytes, forge.size);
	forge_free(&forge);
	return path;
}

static struct perfring_file *open_path(const char *path, struct perfring_file_options options)
{
	struct perfring_file *file;

	options.size = sizeof(options);
	ASSERT_OK(perfring_file_new(&file, path, &options, &test_error));
	return file;
}

struct perfring_file *open_forged(struct forge_recording *recording,
				  struct perfring_file_options options)
{
	return open_path(save_forged("forged", forge_finish(recording)), options);
}

struct reading read_to_end(struct perfring_file *file)
{
	struct reading reading = { 0 };
	struct perfring_record record;
	uint64_t newest = 0;

	while ((reading.result = perfring_stream_next(perfring_file_stream(file), &record, -1,
						      &test_error)) > 0) {
		const bool sample = record.type == PERF_RECORD_SAMPLE;
		const uint64_t fields[] = { record.type, record.time, record.event,
					    (uint32_t)record.tid, sample ? record.sample.ip : 0 };

		reading.records++;
		reading.samples += sample;
		if (record.flags & PERFRING_RECORD_LATE)
			reading.late++;
		else if (record.time && record.time < newest)
			reading.backwards++;
		newest = PFR_MAX(newest, record.time);
		if (record.type < 64)
			reading.sum += pfr_hash(fields, sizeof(fields), 0);
	}
	perfring_file_free(file);
	return reading;
}

struct reading read_path(const char *path, struct perfring_file_options options)
{
	return read_to_end(open_path(path, options));
}

void copy_recording(struct perfring_file *file, const char *path, bool pipe)
{
	const struct perfring_writer_options options = {
		.size = sizeof(options),
		.header = perfring_file_header(file),
		.pipe = pipe,
	};
	struct perfring_stream *stream = perfring_file_stream(file);
	struct perfring_writer *writer;
	struct perfring_record record;
	int ret;

	ASSERT_OK(perfring_writer_new(&writer, path, &options, &test_error));
	ASSERT_OK(perfring_writer_add_stream(writer, stream, &test_error));
	while ((ret = perfring_stream_next(stream, &record, -1, &test_error)) > 0)
		ASSERT_QUIETLY(perfring_writer_write(writer, &record, NULL) == 0);
	ASSERT_OK(ret);
	ASSERT_OK(perfring_writer_finish(writer, &test_error));
	perfring_writer_free(writer);
	perfring_file_free(file);
}

struct perfring_record next_record(struct perfring_file *file)
{
	struct perfring_record record;

	ck_assert_int_eq(ASSERT_OK(perfring_stream_next(perfring_file_stream(file), &record, -1,
							&test_error)),
			 1);
	return record;
}

int pipe_from(const char *path, size_t step)
{
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	if (fork() == 0) {
		const int source = open(path, O_RDONLY);
		char bytes[4096];
		ssize_t got;

		close(ends[0]);
		while ((got = read(source, bytes, PFR_MIN(step, sizeof(bytes)))) > 0)
			if (write(ends[1], bytes, (size_t)got) != got)
				break;
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}
