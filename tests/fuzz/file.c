// SPDX-License-Identifier: MIT
/* perf.data of any content: read in both orders, and copied through the writer. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <perfring/perfring.h>

#include "file/forge.h"
#include "fuzz/fuzz.h"

/* A few bytes may unpack to far more records than a run has time for. */
#define MOST_RECORDS 20000U

static size_t touch_list(const char *const *strings)
{
	size_t length = 0;

	while (*strings)
		length += strlen(*strings++);
	return length;
}

static void touch_header(const struct perfring_header *header)
{
	const struct perfring_origin *origin = header->origin;
	volatile size_t sum = strlen(origin->arch) + strlen(origin->hostname) +
			      strlen(origin->kernel_release) + strlen(origin->boot_id) +
			      strlen(header->tool_version) + strlen(header->cpu_description) +
			      strlen(header->cpu_id) + touch_list(header->command_line) +
			      touch_list(header->socket_cpus) + touch_list(header->core_cpus);

	for (size_t i = 0; i < origin->file_count; i++) {
		sum += strlen(origin->files[i].path);
		FUZZ_ASSERT(origin->files[i].build_id.size <=
			    sizeof(origin->files[i].build_id.bytes));
	}
	for (size_t i = 0; i < header->cpu_count; i++)
		sum += (size_t)header->cpus[i].die;
	for (size_t i = 0; i < header->node_count; i++)
		sum += strlen(header->nodes[i].cpus);
	for (size_t i = 0; i < header->pmu_count; i++)
		sum += strlen(header->pmus[i].name) + strlen(header->pmus[i].cpus);
	(void)sum;
}

/* Returns how many samples there are, or -1 if it is refused or too long. Copies to `copy` >= 0. */
static int read_all(int fd, bool file_order, int copy, bool copy_as_pipe)
{
	const struct perfring_file_options options = { sizeof(options), 1, file_order, file_order };
	struct perfring_error error = { 0 };
	struct perfring_writer *writer = NULL;
	struct perfring_record record;
	struct perfring_detail detail;
	struct perfring_file *file;
	uint64_t newest = 0;
	int samples = 0, ret;

	if (perfring_file_new_fd(&file, fd, &options, &error) < 0) {
		FUZZ_ASSERT(error.code > 0 && error.message[0]);
		return -1;
	}

	struct perfring_stream *stream = perfring_file_stream(file);
	const struct perfring_writer_options like = { sizeof(like), .pipe = copy_as_pipe,
						      .header = perfring_file_header(file) };

	if (copy >= 0) {
		FUZZ_ASSERT(perfring_writer_new_fd(&writer, copy, &like, NULL) == 0);
		perfring_writer_add_stream(writer, stream, NULL);
	}
	while ((ret = perfring_stream_next(stream, &record, -1, &error)) > 0 &&
	       perfring_stream_stats(stream)->records < MOST_RECORDS) {
		perfring_record_detail(&record, &detail);
		samples += record.type == PERF_RECORD_SAMPLE;
		if (!file_order && !record.flags && record.time != 0 && record.time < INT64_MAX) {
			FUZZ_ASSERT(record.time >= newest);
			newest = record.time;
		}
		if (writer)
			perfring_writer_write(writer, &record, NULL);
	}
	FUZZ_ASSERT(ret >= 0 || (error.code == -ret && strstr(error.message, "at offset")));
	touch_header(like.header);
	if (writer)
		perfring_writer_finish(writer, NULL);
	perfring_writer_free(writer);
	perfring_file_free(file);
	return ret > 0 ? -1 : samples;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int fd = memfd_create("input", 0), copy = memfd_create("copy", 0);

	FUZZ_ASSERT(pwrite(fd, data, size, 0) == (ssize_t)size);

	const int stored = read_all(fd, true, -1, false);
	const int sorted = read_all(fd, false, copy, size % 2);

	FUZZ_ASSERT(stored == sorted || stored < 0 || sorted < 0);
	lseek(copy, 0, SEEK_SET);
	FUZZ_ASSERT(read_all(copy, true, -1, false) <= sorted || sorted < 0);
	close(fd);
	close(copy);
	return 0;
}

static void add_record(struct forge *data, uint32_t type, const uint64_t words[static 3])
{
	const size_t begin = forge_begin(data, type);

	for (size_t i = 0; i < 3; i++)
		forge_number(data, 8, words[i]);
	forge_end(data, begin);
}

static void add_split_tracing_data(struct forge *data)
{
	const size_t piece = forge_begin(data, 32772);

	forge_begin(data, 32777);
	forge_number(data, 4, 0);
	forge_tracing_data(data);
	forge_end(data, piece);
	forge_end(data, forge_begin(data, 32773));
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	static const char meta[] = "event_type_info\0demo:hit,2,321\ncpu-clock,1,0";

	for (unsigned int form = 0; form < 16; form++) {
		struct forge_recording recording = { .pipe = form & 1,
						     .data.big = form & 2,
						     .tracepoints = form & 4 };
		struct forge records = { recording.data.big };

		if (recording.tracepoints) {
			forge_tracing_data(forge_feature(&recording, 1));
			forge_bytes(forge_feature(&recording, 129), meta, sizeof(meta));
			add_split_tracing_data(&recording.data);
			add_record(&recording.data, 32774, (uint64_t[]){ 1, 0, 7 });
			add_record(&recording.data, 65, (uint64_t[]){ FORGE_TRACEPOINT, 'a', 0 });
			add_record(&recording.data, 71, (uint64_t[]){ 0, 0, 0 });
		} else {
			forge_all_features(&recording);
			add_record(&recording.data, 78, (uint64_t[]){ 2, FORGE_ID, 'b' });
		}
		forge_comm(&records, 0, "demo");
		for (uint64_t i = 0; i < 6; i++) {
			forge_sample(&records, FORGE_ID + i % 2, (i ^ 1) << 30, i);
			if (i % 2)
				forge_round(&records);
		}
		if (form & 8)
			forge_compressed(&recording.data, form & 1 ? 83 : 81, &records, 100);
		else
			forge_bytes(&recording.data, records.bytes, records.size);

		struct forge seed = forge_finish(&recording);

		add(seed.bytes, seed.size);
		forge_free(&seed);
		forge_free(&records);
	}
}
