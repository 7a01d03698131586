// SPDX-License-Identifier: MIT
/* The reader against forged recordings: headers, the kinds of record, and pipes. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "file/reading.h"

/* The cases of a test that runs in both modes and both byte orders. */
#define IN_EACH_FORM(i) .pipe = (i) % 2, .data.big = (i) / 2 % 2

static const struct perfring_stream_event *event_at(struct perfring_file *file, size_t index)
{
	return perfring_stream_event_at(perfring_file_stream(file), index);
}

TEST_EACH(every_feature_is_exposed, 4)
{
	test_need_host();

	struct forge_recording recording = { IN_EACH_FORM(_i) };

	forge_all_features(&recording);

	struct perfring_file *file = open_forged(&recording, DEFAULTS);
	const struct perfring_header *header = perfring_file_header(file);

	ck_assert(header->pipe == recording.pipe && header->swapped == recording.data.big);
	ck_assert_str_eq(header->origin->hostname, "host");
	ck_assert_str_eq(header->origin->kernel_release, "6.1.0");
	ck_assert_str_eq(header->origin->arch, "s390x");
	ck_assert_str_eq(header->origin->boot_id, "");
	ck_assert_uint_eq(header->origin->file_count, 1);
	ck_assert_str_eq(header->origin->files[0].path, "/bin/demo");
	ck_assert_mem_eq(header->origin->files[0].build_id.bytes, "twenty bytes of hash", 20);
	ck_assert_str_eq(header->tool_version, "6.2");
	ck_assert_str_eq(header->cpu_description, "a CPU");
	ck_assert_str_eq(header->cpu_id, "IBM,1");
	ck_assert(header->cpus_available == 2 && header->cpus_online == 1);
	ck_assert_uint_eq(header->memory, 1 << 20);
	ck_assert_str_eq(header->command_line[1], "record");
	ck_assert_ptr_null(header->command_line[2]);
	ck_assert_str_eq(header->socket_cpus[0], "0-1");
	ck_assert_str_eq(header->core_cpus[1], "1");
	ck_assert_uint_eq(header->cpu_count, 2);
	ck_assert(header->cpus[1].core == 4 && header->cpus[1].socket == 3 &&
		  header->cpus[1].die == 6);
	ck_assert(header->node_count == 1 && header->nodes[0].id == 9);
	ck_assert_uint_eq(header->nodes[0].memory_free, 512 << 10);
	ck_assert(header->pmu_count == 2 && header->pmus[1].type == 8);
	ck_assert_str_eq(header->pmus[1].cpus, "1");
	ck_assert(header->clockid == 1 && header->wall_time == 2000 && header->clock_time == 1000);
	ck_assert_str_eq(event_at(file, 0)->attr->name, "first");
	ck_assert_str_eq(event_at(file, 1)->attr->name, "second");
	ck_assert(!event_at(file, 0)->attr->joins_group && event_at(file, 1)->attr->joins_group);
	ASSERT_OK(read_to_end(file).result);
}
END_TEST

TEST_EACH(attrs_of_every_size_match_their_samples_by_id, 4)
{
	test_need_host();

	static const size_t sizes[] = { 64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 176, 1024 };

	for (size_t i = 0; i < PFR_COUNT(sizes); i++) {
		struct forge_recording recording = { IN_EACH_FORM(_i), .events = 3,
						     .attr_size = sizes[i] };

		forge_sample(&recording.data, FORGE_ID + 2, 20, 0x1122334455);
		forge_comm(&recording.data, 10, "name");

		struct perfring_file *file = open_forged(&recording, DEFAULTS);
		const struct perfring_attr *attr = event_at(file, 2)->attr;

		ck_assert(attr->exclude_kernel && attr->sample_id_all && !attr->disabled);
		ck_assert_uint_eq(attr->precise_ip, 1);
		ck_assert_uint_eq(attr->sample_max_stack, sizes[i] >= 112 ? 127 : 0);
		ck_assert_str_eq(attr->name, "page-faults");
		ck_assert_str_eq(next_record(file).comm.comm, "name");

		const struct perfring_record sample = next_record(file);

		ck_assert(sample.attr == attr && sample.event == 2 && sample.time == 20);
		ck_assert(sample.pid == 7 && sample.tid == 8 && sample.sample.ip == 0x1122334455);
		ck_assert_ptr_eq(sample.origin, perfring_file_header(file)->origin);
		ASSERT_OK(read_to_end(file).result);
	}
}
END_TEST

static void add_opaque(struct forge *data, uint32_t type, size_t size)
{
	const size_t begin = forge_begin(data, type);

	forge_bytes(data, NULL, size);
	forge_end(data, begin);
}

TEST_EACH(what_is_unknown_is_skipped_by_size, 8)
{
	test_need_host();

	struct forge_recording recording = { IN_EACH_FORM(_i) };
	const bool tool_records = _i / 4;

	forge_string(forge_feature(&recording, 3), "host");
	forge_bytes(forge_feature(&recording, 40), "unknown", 7);
	forge_bytes(forge_feature(&recording, 255), "unknown", 7);
	add_opaque(&recording.data, 99, 3);
	add_opaque(&recording.data, 50, 32);
	add_opaque(&recording.data, 40000, 65527);

	/* A hardware trace follows its record, and is longer than any record. */
	const size_t begin = forge_begin(&recording.data, 71);

	forge_number(&recording.data, 8, 300001);
	forge_end(&recording.data, begin);
	forge_bytes(&recording.data, NULL, 300001);
	forge_sample(&recording.data, FORGE_ID, 1, 2);

	const struct reading reading = read_to_end(open_forged(
		&recording, (struct perfring_file_options){ .tool_records = tool_records }));

	ASSERT_OK(reading.result);
	ck_assert_uint_eq(reading.samples, 1);
	ck_assert_uint_eq(reading.records, !tool_records ? 2 : recording.pipe ? 9 : 5);
}
END_TEST

TEST_EACH(compressed_records_span_their_chunks, 8)
{
	test_need_host();

	struct forge_recording recording = { IN_EACH_FORM(_i) };
	struct forge inner = { recording.data.big };

	for (uint64_t i = 1; i <= 5000; i++)
		forge_sample(&inner, FORGE_ID, i, i);
	forge_compressed(&recording.data, _i / 4 ? 83 : 81, &inner, 333);
	forge_free(&inner);

	const struct reading reading = read_to_end(open_forged(&recording, DEFAULTS));

#ifdef PFR_HAVE_ZSTD
	ASSERT_OK(reading.result);
	ck_assert_uint_eq(reading.samples, 5000);
#else
	ASSERT_FAILS(reading.result, EOPNOTSUPP, "-Dzstd");
#endif
}
END_TEST

static void add_piece(struct forge *data, const unsigned char *bytes, size_t size)
{
	const size_t begin = forge_begin(data, 32772);

	forge_bytes(data, bytes, size);
	forge_end(data, begin);
}

enum tracing_place {
	IN_FEATURE,
	AFTER_RECORD,
	AFTER_PADDED_RECORD,
	IN_RECORD,
	IN_PIECES,
	PLACES
};

TEST_EACH(tracing_data_is_found_wherever_a_tool_puts_it, 2 * PLACES)
{
	const enum tracing_place place = (enum tracing_place)(_i / 2);
	struct forge_recording recording = { .data.big = _i % 2,
					     .pipe = place == AFTER_RECORD,
					     .tracepoints = true,
					     .more_fields = PERF_SAMPLE_RAW };
	struct forge *data = &recording.data, formats = { data->big }, record = { data->big };

	forge_tracing_data(place == IN_FEATURE ? forge_feature(&recording, 1) : &formats);
	forge_begin(&record, place == IN_PIECES ? 32777 : 66);
	forge_number(&record, 4, formats.size);
	forge_bytes(&record, NULL, place == AFTER_PADDED_RECORD ? 4 : 0);
	forge_end(&record, 0);
	forge_bytes(&record, formats.bytes, formats.size);
	if (place >= IN_RECORD)
		forge_end(&record, 0);
	if (place == IN_PIECES) {
		add_piece(data, record.bytes, 100);
		add_piece(data, record.bytes + 100, record.size - 100);
		add_opaque(data, 32773, 0);
	} else if (place != IN_FEATURE) {
		forge_bytes(data, record.bytes, record.size);
	}
	forge_sample(data, FORGE_ID, 1, 2);
	forge_number(data, 4, 12);
	forge_bytes(data, NULL, 8);
	forge_number(data, 4, 42);
	forge_end(data, data->size - FORGE_SAMPLE_SIZE - 16);
	forge_free(&formats);
	forge_free(&record);

	struct perfring_file *file = open_forged(&recording, DEFAULTS);
	const struct perfring_record sample = next_record(file);
#ifdef PFR_HAVE_TRACEEVENT
	const struct perfring_field *field;
	struct perfring_detail detail;
	int64_t answer;

	ck_assert_str_eq(sample.attr->name, "demo:hit");
	ASSERT_OK(perfring_tracepoint_field(event_at(file, 0)->tracepoint, "answer", &field,
					    &test_error));
	perfring_record_detail(&sample, &detail);
	ck_assert(perfring_field_number(field, detail.raw, &answer) && answer == 42);
#endif
	ck_assert_uint_eq(sample.sample.ip, 2);
	ASSERT_OK(read_to_end(file).result);
}
END_TEST

TEST(ids_can_be_declared_among_the_records)
{
	struct forge_recording recording = { .events = 2 };
	const size_t begin = forge_begin(&recording.data, 32774);

	forge_number(&recording.data, 8, 1);
	forge_number(&recording.data, 8, 1);
	forge_number(&recording.data, 8, 777);
	forge_end(&recording.data, begin);
	forge_sample(&recording.data, 777, 1, 2);

	struct perfring_file *file = open_forged(&recording, DEFAULTS);

	ck_assert_uint_eq(next_record(file).event, 1);
	ASSERT_OK(read_to_end(file).result);
}
END_TEST

TEST(a_tools_own_comm_may_lack_padding_and_trailer)
{
	struct forge_recording recording = { .events = 2 };
	const size_t begin = forge_begin(&recording.data, PERF_RECORD_COMM);

	forge_bytes(&recording.data, "\7\0\0\0\7\0\0\0/system/bin/a-rather-long-name", 39);
	forge_end(&recording.data, begin);
	forge_sample(&recording.data, FORGE_ID + 1, 1, 2);

	struct perfring_file *file = open_forged(&recording, DEFAULTS);
	const struct perfring_record comm = next_record(file);

	ck_assert_str_eq(comm.comm.comm, "/system/bin/a-rather-long-name");
	ck_assert_uint_eq(comm.time, 0);
	ck_assert_uint_eq(next_record(file).event, 1);
	ASSERT_OK(read_to_end(file).result);
}
END_TEST

static struct forge some_samples(bool pipe_mode, uint64_t count)
{
	struct forge_recording recording = { .pipe = pipe_mode };

	forge_all_features(&recording);
	for (uint64_t i = 1; i <= count; i++)
		forge_sample(&recording.data, FORGE_ID + i % 2, i ^ 5, i);
	return forge_finish(&recording);
}

TEST_EACH(any_descriptor_gives_what_the_path_gives, 4)
{
	test_need_host();

	const char *path = save_forged("whole", some_samples(_i % 2, 500));
	const struct reading expected = read_path(path, DEFAULTS);
	struct perfring_file *file;
	int fd;

	if (_i / 2) {
		fd = pipe_from(path, 7);
		fcntl(fd, F_SETFL, O_NONBLOCK);
	} else {
		ck_assert_int_eq(test_shell(NULL, "(printf abc; cat %s) >%s.inside", path, path),
				 0);
		fd = open(test_scratch("whole.inside"), O_RDONLY);
		lseek(fd, 3, SEEK_SET);
	}
	ASSERT_OK(perfring_file_new_fd(&file, fd, NULL, &test_error));
	ck_assert_int_eq(close(fd), 0);
	ck_assert_str_eq(event_at(file, 1)->attr->name, "second");

	const struct reading reading = read_to_end(file);

	ASSERT_OK(reading.result);
	ck_assert(reading.samples == 500 && reading.sum == expected.sum && reading.backwards == 0);
}
END_TEST

static void ignore(int signal_number)
{
	(void)signal_number;
}

static void *stop_soon(void *stream)
{
	usleep(20000);
	perfring_stream_stop(stream);
	return NULL;
}

TEST(a_quiet_pipe_times_out_is_interrupted_and_stops)
{
	const struct perfring_file_options options = { sizeof(options), .file_order = true };
	struct forge bytes = some_samples(true, 2);
	struct perfring_record record;
	struct perfring_file *file;
	pthread_t stopper;
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_gt(write(ends[1], bytes.bytes, bytes.size - 9), 0);
	ASSERT_OK(perfring_file_new_fd(&file, ends[0], &options, &test_error));

	struct perfring_stream *stream = perfring_file_stream(file);

	ck_assert_uint_eq(next_record(file).sample.ip, 1);
	ck_assert_int_eq(perfring_stream_next(stream, &record, 0, NULL), -EAGAIN);
	ck_assert_int_eq(perfring_stream_next(stream, &record, 5, NULL), -EAGAIN);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 5000 }, { 0, 5000 } }, NULL);
	ck_assert_int_eq(perfring_stream_next(stream, &record, -1, NULL), -EINTR);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	ck_assert_int_eq(write(ends[1], bytes.bytes + bytes.size - 9, 9), 9);
	ck_assert_uint_eq(next_record(file).sample.ip, 2);

	pthread_create(&stopper, NULL, stop_soon, stream);
	ck_assert_int_eq(perfring_stream_next(stream, &record, -1, NULL), 0);
	pthread_join(stopper, NULL);
	perfring_file_free(file);
	forge_free(&bytes);
}
END_TEST

TEST(progress_runs_to_its_total)
{
	struct perfring_record record;
	struct perfring_file *file;
	struct forge_recording recording = { 0 };

	for (uint64_t i = 1; i <= 20000; i++)
		forge_sample(&recording.data, FORGE_ID, i, i);
	file = open_forged(&recording, DEFAULTS);
	ck_assert_uint_lt(perfring_file_progress(file).done, 400000);
	while (perfring_stream_next(perfring_file_stream(file), &record, -1, NULL) > 0)
		continue;
	ck_assert_uint_gt(perfring_file_progress(file).done, 800000);
	ck_assert_uint_eq(perfring_file_progress(file).done, perfring_file_progress(file).total);
	perfring_file_free(file);
}
END_TEST
