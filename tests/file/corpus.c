// SPDX-License-Identifier: MIT
/* Other projects' recordings, against their manifest and against perf. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "file/agree.h"
#include "file/reading.h"

/* Calls `check` with each line's file and record counts. */
static void for_each_recording(void (*check)(const char *path, const char *counts))
{
	FILE *manifest = fopen(test_corpus("MANIFEST.tsv"), "r");
	char line[4096], path[4096];
	int count = 0;

	test_need_host();
#ifndef PFR_HAVE_ZSTD
	test_skip("built without zstd");
#endif
	ck_assert(manifest && fgets(line, sizeof(line), manifest));
	for (char *rest; (rest = fgets(line, sizeof(line), manifest)); count++) {
		snprintf(path, sizeof(path), "%s", test_corpus("%s", strsep(&rest, "\t")));
		check(path, strsep(&rest, "\t"));
	}
	fclose(manifest);
	ck_assert_int_gt(count, 40);
}

static void check_counts(const char *path, const char *counts)
{
	const struct perfring_file_options options = { sizeof(options), .tool_records = true };
	uint64_t *found = calloc(1 << 16, sizeof(*found)), total = 0;
	struct perfring_record record;
	struct perfring_file *file;
	char text[4096], *end = text;
	int ret;

	ASSERT_OK(perfring_file_new(&file, path, &options, &test_error));
	for (;
	     (ret = perfring_stream_next(perfring_file_stream(file), &record, -1, &test_error)) > 0;
	     total++)
		found[(uint16_t)record.type]++;
	ck_assert_msg(ret == 0, "%s: %s", path, test_error.message);
	end += sprintf(end, "TOTAL=%" PRIu64, total);
	for (uint32_t type = 0; type < 1 << 16; type++) {
		const char *name = perfring_file_type_name(file, type);

		if (found[type] && name)
			end += sprintf(end, ",%s=%" PRIu64, name, found[type]);
		else if (found[type])
			end += sprintf(end, ",TYPE%u=%" PRIu64, type, found[type]);
	}
	ck_assert_msg(strcmp(text, counts) == 0, "%s has %s, not %s", path, text, counts);
	perfring_file_free(file);
	free(found);
}

TEST(every_recording_has_the_counts_of_its_manifest)
{
	for_each_recording(check_counts);
}
END_TEST

static void check_order_and_pipes(const char *path, const char *counts)
{
	const struct reading sorted = read_path(path, DEFAULTS);
	struct perfring_file *file;
	const int fd = pipe_from(path, 4096);

	(void)counts;
	ck_assert_msg(sorted.backwards + sorted.late == 0, "%s is out of order", path);
	ck_assert_uint_eq(read_path(path, (struct perfring_file_options){ .file_order = true }).sum,
			  sorted.sum);
	ASSERT_OK(perfring_file_new_fd(&file, fd, NULL, &test_error));
	close(fd);
	ck_assert_uint_eq(read_to_end(file).sum, sorted.sum);
}

TEST(every_recording_is_the_same_sorted_stored_and_piped)
{
	for_each_recording(check_order_and_pipes);
}
END_TEST

static void check_copy(const char *path, const char *counts)
{
	struct perfring_writer_options options = { sizeof(options) };
	struct perfring_writer *writer;
	struct perfring_record record;
	struct perfring_file *file;

	ASSERT_OK(perfring_file_new(&file, path, NULL, &test_error));
	options.header = perfring_file_header(file);
	options.pipe = strlen(counts) % 2;
	options.compression = (int)(strlen(counts) / 2 % 2);
	ASSERT_OK(perfring_writer_new(&writer, test_scratch("copy"), &options, &test_error));
	ASSERT_OK(perfring_writer_add_stream(writer, perfring_file_stream(file), &test_error));
	while (perfring_stream_next(perfring_file_stream(file), &record, -1, NULL) > 0)
		if (perfring_writer_write(writer, &record, &test_error) < 0)
			ck_abort_msg("%s: %s", path, test_error.message);
	ASSERT_OK(perfring_writer_finish(writer, &test_error));
	perfring_writer_free(writer);

	struct perfring_file *copy;

	ASSERT_OK(perfring_file_new(&copy, test_scratch("copy"), NULL, &test_error));

	const struct perfring_origin *origin = perfring_file_header(copy)->origin;

	ck_assert_str_eq(origin->arch, options.header->origin->arch);
	ck_assert_str_eq(origin->boot_id, "");
	perfring_file_free(file);

	const struct reading reading = read_to_end(copy);

	ASSERT_OK(reading.result);
	ck_assert_msg(reading.sum == read_path(path, DEFAULTS).sum, "%s changed", path);
}

TEST(every_recording_survives_the_writer)
{
	for_each_recording(check_copy);
}
END_TEST

static int compared;

static void check_against_perf(const char *path, const char *counts)
{
	/* perf would add the samples that it decodes from a hardware trace, or one for each member.
	 */
	if (strstr(counts, ",SAMPLE=") && !strstr(path, "sample-read"))
		compared += agrees_with_perf(path);
}

TEST(samples_agree_with_perf_wherever_it_reads_the_file)
{
	test_need_program("perf");
	for_each_recording(check_against_perf);
	ck_assert_int_ge(compared, 30);
}
END_TEST

static struct perfring_file *open_corpus(const char *name)
{
	struct perfring_file *file;

	ASSERT_OK(perfring_file_new(&file, test_corpus("%s.data", name), NULL, &test_error));
	return file;
}

static const struct {
	const char *file, *arch, *event, *command;
} headers[] = {
	{ "arm64-hiperf-stream-id-regs", "aarch64", "hw-cpu-cycles", "hiperf record -s dwarf" },
	{ "arm64-simpleperf-coresight-aux", "aarch64", "cs-etm", "/data/local/tmp/simpleperf64" },
	{ "arm64-simpleperf-sched-stat-runtime-raw", "aarch64", "sched:sched_stat_runtime", "/" },
	{ "i686-six-events-k3.4", "i686", "cycles", "/" },
	{ "ppc64-bigendian-pipe-vendor-records-p3.3", "ppc64", "cycles", "/usr/bin/perf" },
	{ "x86_64-pipe-features-p4.16", "x86_64", "cpu-clock", "/" },
	{ "x86_64-hybrid-topology-p5.15", "x86_64", "cpu_core/cycles:ppp/", "/" },
};

TEST_EACH(each_tool_s_header_is_understood, PFR_COUNT(headers))
{
	struct perfring_file *file = open_corpus(headers[_i].file);
	const struct perfring_header *header = perfring_file_header(file);
	const struct perfring_stream_event *event =
		perfring_stream_event_at(perfring_file_stream(file), 0);

	ck_assert_str_eq(header->origin->arch, headers[_i].arch);
	ck_assert_str_eq(event->attr->name, headers[_i].event);
	ck_assert_ptr_eq(strstr(header->command_line[0], headers[_i].command),
			 header->command_line[0]);
	perfring_file_free(file);
}
END_TEST

TEST(each_core_type_of_a_hybrid_cpu_is_an_event_with_its_own_ids)
{
	struct perfring_file *file = open_corpus("x86_64-hybrid-topology-p5.15");
	const struct perfring_header *header = perfring_file_header(file);
	struct perfring_stream *stream = perfring_file_stream(file);
	struct perfring_record record;
	int core_types = 0;

	for (size_t i = 0; i < header->pmu_count; i++) {
		const struct perfring_file_pmu *pmu = &header->pmus[i];

		if (!*pmu->cpus)
			continue;

		const bool atom = strcmp(pmu->name, "cpu_atom") == 0;

		ck_assert_str_eq(pmu->cpus, atom ? "4-11" : "0-3");
		ck_assert_uint_eq(perfring_stream_event_at(stream, atom)->attr->config >> 32,
				  pmu->type);
		ck_assert_uint_eq(perfring_stream_event_at(stream, atom)->id_count, atom ? 8 : 4);
		core_types++;
	}
	ck_assert_int_eq(core_types, 2);
	while (perfring_stream_next(stream, &record, -1, NULL) > 0)
		if (record.type == PERF_RECORD_SAMPLE)
			ck_assert_int_eq(perfring_stream_find_id(stream, record.id), record.event);
	perfring_file_free(file);
}
END_TEST
