// SPDX-License-Identifier: MIT
/* Recordings that release 1.0.0 wrote. Every later release must read the same from them. */
#include <errno.h>
#include <time.h>

#include "file/reading.h"

#define MILLISECOND UINT64_C(1000000)
#define START (1000 * MILLISECOND)

static const char *const recordings[] = {
	"file.data",	  "file-unfinished.data", "pipe.data", "pipe-unfinished.data",
#ifdef PFR_HAVE_ZSTD
	"file-zstd.data", "pipe-zstd.data",
#endif
};

static struct perfring_file *open_recording(const char *name)
{
	struct perfring_file *file;

	ASSERT_OK(perfring_file_new(&file, test_built("tests/file/%s", name), NULL, &test_error));
	return file;
}

static void assert_header(const struct perfring_header *header)
{
	ck_assert_str_eq(header->tool_version, "libperfring 1.0.0");
	ck_assert_str_eq(header->origin->arch, "x86_64");
	ck_assert_str_eq(header->origin->hostname, "example");
	ck_assert_str_eq(header->origin->kernel_release, "6.1.0");
	ck_assert_str_eq(header->origin->boot_id, "00000000-1111-4222-8333-444444444444");
	ck_assert_str_eq(header->cpu_description, "Example CPU");
	ck_assert_str_eq(header->command_line[3], "napper");
	ck_assert_ptr_null(header->command_line[4]);
	ck_assert(header->cpus_online == 2 && header->cpus_available == 4);
	ck_assert_uint_eq(header->memory, 1U << 30);
	ck_assert(header->clockid == CLOCK_MONOTONIC && header->clock_time == START);
	ck_assert_uint_eq(header->wall_time, UINT64_C(1700000000000000000));
}

static void assert_events(const struct perfring_stream *stream)
{
	const struct perfring_stream_event *sched_switch = perfring_stream_event_at(stream, 1);

	ck_assert_uint_eq(perfring_stream_event_count(stream), 3);
	ck_assert_str_eq(perfring_stream_event_at(stream, 2)->attr->name, "notes");
	ck_assert_str_eq(sched_switch->attr->name, "sched:sched_switch");
	ck_assert(sched_switch->attr->joins_group);
	ck_assert_int_eq(perfring_stream_find_id(stream, 21), 1);
#ifdef PFR_HAVE_TRACEEVENT
	ck_assert_str_eq(perfring_tracepoint_name(sched_switch->tracepoint), "sched_switch");
#endif
}

static void assert_records(struct perfring_file *file)
{
	static const struct {
		uint32_t type, event;
		uint64_t milliseconds;
	} expected[] = {
		{ PERF_RECORD_COMM, 0, 0 },    { PERF_RECORD_MMAP2, 0, 1 },
		{ PERF_RECORD_SAMPLE, 1, 2 },  { PERF_RECORD_SWITCH, 0, 2 },
		{ PERF_RECORD_SWITCH, 0, 4 },  { PERF_RECORD_SAMPLE, 2, 5 },
		{ PERF_RECORD_SAMPLE, 1, 6 },  { PERF_RECORD_SWITCH, 0, 6 },
		{ PERF_RECORD_SWITCH, 0, 11 }, { PERF_RECORD_EXIT, 0, 12 },
	};

	for (size_t i = 0; i < PFR_COUNT(expected); i++) {
		const struct perfring_record record = next_record(file);

		ck_assert_uint_eq(record.type, expected[i].type);
		ck_assert_uint_eq(record.event, expected[i].event);
		ck_assert_uint_eq(record.time, START + expected[i].milliseconds * MILLISECOND);
		ck_assert_int_eq(record.cpu, 1);
		if (record.type == PERF_RECORD_MMAP2)
			ck_assert_str_eq(record.mmap.filename, "/example/napper");
		if (record.event == 1)
			ck_assert_uint_eq(record.sample.callchain.entries[1],
					  0x401100 + expected[i].milliseconds);
	}
}

TEST_EACH(the_header_the_events_and_the_records_are_as_written, PFR_COUNT(recordings))
{
	const char *name = recordings[_i];
	const bool is_finished = !strstr(name, "unfinished");
	struct perfring_file *file = open_recording(name);
	const struct perfring_header *header = perfring_file_header(file);

	assert_header(header);
	assert_events(perfring_file_stream(file));
	assert_records(file);
	ck_assert(header->pipe == (strstr(name, "pipe") != NULL));
	ck_assert(header->compressed == (strstr(name, "zstd") != NULL));
	/* A file gets its build ids only when it is finished. */
	ck_assert_uint_eq(header->origin->file_count, is_finished || header->pipe);
	if (header->origin->file_count > 0)
		ck_assert_mem_eq(header->origin->files[0].build_id.bytes, "twenty bytes of hash",
				 20);

	const struct reading rest = read_to_end(file);

	ck_assert_uint_eq(rest.records, 0);
	ck_assert_int_eq(rest.result, is_finished ? 0 : -ENODATA);
}
END_TEST

struct sleeps_seen {
	size_t count;
	uint64_t durations[2];
};

static int on_sleep(const struct perfring_sleep *sleep, void *context)
{
	struct sleeps_seen *seen = context;

	ck_assert_uint_lt(seen->count, PFR_COUNT(seen->durations));
	ck_assert_str_eq(sleep->name, "napper");
	ck_assert(sleep->basis == PERFRING_BASIS_MEASURED && sleep->stack->depth == 2);
	seen->durations[seen->count++] = sleep->duration;
	return 0;
}

TEST(a_saved_trace_gives_the_same_sleeps)
{
	struct sleeps_seen seen = { 0 };
	const struct perfring_sleeps_options options = { sizeof(options), .on_sleep = on_sleep,
							 .context = &seen };
	struct perfring_file *file = open_recording("file.data");
	struct perfring_stream *stream = perfring_file_stream(file);
	struct perfring_system *system;
	struct perfring_sleeps *sleeps;
	struct perfring_record record;

	ASSERT_OK(perfring_system_new(&system, NULL, &test_error));
	ASSERT_OK(perfring_sleeps_new(&sleeps, system, &options, &test_error));
	while (ASSERT_OK(perfring_stream_next(stream, &record, -1, &test_error)) > 0)
		ASSERT_OK(perfring_sleeps_update(sleeps, stream, &record, &test_error));
	ASSERT_OK(perfring_sleeps_finish(sleeps, &test_error));
	ck_assert_uint_eq(seen.count, 2);
	ck_assert(seen.durations[0] == 2 * MILLISECOND && seen.durations[1] == 5 * MILLISECOND);
	perfring_sleeps_free(sleeps);
	perfring_system_free(system);
	perfring_file_free(file);
}
END_TEST
