// SPDX-License-Identifier: MIT
/* Reading fresh recordings of real programs, through the library and perfring-dump, beside perf. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <perfring/perfring.h>

#include "harness.h"

#define MIB (1024.0 * 1024.0)
#define FOLDED_BY_PERF "perf report --stdio -g folded --no-children --no-inline -i"

struct recording {
	const char *path;
	uint64_t samples;
	uint64_t size;
};

static struct recording *current;

static uint64_t sum_of_fields(const struct perfring_record *record)
{
	uint64_t sum = record->time + record->id + (uint32_t)record->pid + (uint32_t)record->tid +
		       (uint32_t)record->cpu + record->sample.ip + record->sample.period;

	for (size_t i = 0; i < record->sample.callchain.count; i++)
		sum += record->sample.callchain.entries[i];
	return sum;
}

static struct bench_result read_recording(bool file_order)
{
	const struct perfring_file_options options = { sizeof(options), .file_order = file_order };
	struct bench_result result = { 0 };
	struct perfring_record record;
	struct perfring_file *file;
	int ret;

	bench_ok(perfring_file_new(&file, current->path, &options, &bench_error));

	struct perfring_stream *stream = perfring_file_stream(file);

	while ((ret = perfring_stream_next(stream, &record, -1, &bench_error)) > 0) {
		if (record.type == PERF_RECORD_SAMPLE) {
			result.items++;
			result.checksum += sum_of_fields(&record);
		}
	}
	bench_ok(ret);
	perfring_file_free(file);
	return result;
}

static struct bench_result in_time_order(void *context)
{
	(void)context;
	return read_recording(false);
}

static struct bench_result in_file_order(void *context)
{
	(void)context;
	return read_recording(true);
}

static struct bench_result only_read(void *context)
{
	static char bytes[128 << 10];
	const int fd = bench_ok(open(current->path, O_RDONLY));

	(void)context;
	while (read(fd, bytes, sizeof(bytes)) > 0)
		continue;
	close(fd);
	return (struct bench_result){ current->samples };
}

static struct bench_result by_command(void *command)
{
	bench_shell("%s %s >/dev/null 2>&1", (const char *)command, current->path);
	return (struct bench_result){ current->samples };
}

static char *dump(const char *option)
{
	char *command;

	bench_ok(asprintf(&command, "%s %s", bench_built("examples/perfring-dump"), option));
	return command;
}

static void measure(struct recording *recording)
{
	struct stat status;

	current = recording;
	bench_ok(stat(recording->path, &status));
	recording->size = (uint64_t)status.st_size;
	recording->samples = read_recording(false).items;
	printf("\n%s: %llu samples, %.0f MiB\n", strrchr(recording->path, '/') + 1,
	       (unsigned long long)recording->samples, (double)recording->size / MIB);
}

/* Two copies of `work` run in a loop until perf has written `size`. */
static struct recording record(const char *name, const char *options, const char *size,
			       const char *work)
{
	const char *path = bench_scratch(name), *done = bench_scratch("done");

	bench_shell("perf record -q -N -e cpu-clock %s --max-size=%s -o %s -- sh -c '"
		    "trap \"touch %s; wait; rm %s\" TERM; "
		    "for i in 1 2; do while [ ! -e %s ]; do %s; done & done; wait' >/dev/null "
		    "2>&1; true",
		    options, size, path, done, done, done, work);
	return (struct recording){ path };
}

static void race_reading(void)
{
	bench_run(&(struct bench_race){
		.title = "every field and callchain entry, in time order",
		.item = "sample",
		.rounds = 9,
		.contenders = {
			{ "libperfring", BENCH_OURS, in_time_order },
			{ "perf report --stats", BENCH_LIMIT, by_command, 2.5, "perf report --stats -i" },
			{ "libperfring, file order", BENCH_LIMIT, in_file_order },
			{ "read(2) alone", BENCH_LIMIT, only_read },
		},
	});
}

static void race_command(const char *title, const char *option, char *peer, enum bench_role role,
			 double target)
{
	char *ours = dump(option);

	bench_run(&(struct bench_race){
		.title = title,
		.item = "sample",
		.rounds = 3,
		.contenders = { { "perfring-dump", BENCH_OURS, by_command, 0, ours },
				{ "perf", role, by_command, target, peer } },
	});
	free(ours);
}

/* Writes the samples `times` over, each time later. */
static struct recording repeat(const char *path, unsigned int times)
{
	struct perfring_writer *writer = NULL;
	struct perfring_record record;
	struct perfring_detail detail;
	struct perfring_file *first = NULL, *file;
	uint64_t shift = 0, last = 0;

	for (unsigned int lap = 0; lap < times; lap++, shift = last) {
		bench_ok(perfring_file_new(&file, current->path, NULL, &bench_error));

		struct perfring_stream *stream = perfring_file_stream(file);

		if (!first) {
			first = file;
			bench_ok(perfring_writer_new(&writer, path, NULL, &bench_error));
			bench_ok(perfring_writer_add_stream(writer, stream, &bench_error));
		}
		while (bench_ok(perfring_stream_next(stream, &record, -1, &bench_error)) > 0) {
			record.time += record.time ? shift : 0;
			last = PFR_MAX(last, record.time);
			if (lap == 0) {
				bench_ok(perfring_writer_write(writer, &record, &bench_error));
			} else {
				perfring_record_detail(&record, &detail);
				bench_ok(perfring_writer_encode(writer, &record, &detail,
								&bench_error));
			}
		}
		if (file != first)
			perfring_file_free(file);
	}
	bench_ok(perfring_writer_finish(writer, &bench_error));
	perfring_writer_free(writer);
	perfring_file_free(first);
	return (struct recording){ path };
}

static struct bench_result by_writer(void *path)
{
	repeat(path, 1);
	return (struct bench_result){ current->samples };
}

static void remove_copy(void *path)
{
	unlink(path);
}

static void race_writing(void)
{
	char *copy = strdup(bench_scratch("copy")), *inject, *dd;

	bench_ok(asprintf(&inject, "perf inject -o %s -i", copy));
	bench_ok(asprintf(&dd, "dd bs=256k of=%s <", copy));
	bench_run(&(struct bench_race){
		.title = "read, and write again",
		.item = "sample",
		.rounds = 3,
		.context = copy,
		.before_run = remove_copy,
		.contenders = { { "libperfring", BENCH_OURS, by_writer },
				{ "perf inject", BENCH_PEER, by_command, 2, inject },
				{ "dd", BENCH_LIMIT, by_command, 0, dd } },
	});
	free(inject);
	free(dd);
	free(copy);
}

static void weigh(struct recording recording)
{
	char *command = dump("--stats");
	struct recording *before = current;

	measure(&recording);

	const struct bench_usage usage = bench_shell("%s %s >/dev/null", command, recording.path);

	bench_figure("peak RSS of --stats", (double)usage.peak_rss_kib / 1024, "MiB", 64);
	bench_figure("time of --stats",
		     (double)usage.wall_ns / 1e3 / ((double)recording.size / MIB), "us a MiB", 0);
	free(command);
	command = dump("--folded");
	bench_figure(
		"peak RSS of --folded, with its stacks",
		(double)bench_shell("%s %s >/dev/null 2>&1", command, recording.path).peak_rss_kib /
			1024,
		"MiB", 0);
	free(command);
	current = before;
}

int main(void)
{
	/* Nothing that Debian ships has frame pointers but the kernel, so that is where to be deep.
	 */
	static const char work[] = "find /usr -type f; tar -cf - /usr/include | cat";
	static const char python[] =
		"/usr/bin/python3 -c \"import ast,inspect; "
		"[ast.unparse(ast.parse(inspect.getsource(inspect))) for _ in range(20)]\"";
	struct recording callchains = record("callchains", "-g -F 50000", "200M", work);

	bench_shell("perf --version");
	measure(&callchains);
	race_reading();
	if (strcmp(bench_linkage(), "static") == 0)
		return 0;
	race_writing();
	race_command("--stats", "--stats", "perf report --stats -i", BENCH_LIMIT, 2.5);
	race_command("--folded, callchains", "--folded", FOLDED_BY_PERF, BENCH_PEER, 10);
	race_command("text", "", "perf script -i", BENCH_PEER, 5);
	weigh(callchains);
	weigh(repeat(bench_scratch("ten-times"), 10));

	struct recording dumps = record("dwarf", "--call-graph dwarf -F 2000", "200M", python);

	measure(&dumps);
	race_command("--folded, stack dumps", "--folded", FOLDED_BY_PERF, BENCH_PEER, 10);
	race_command("text, stack dumps", "", "perf script --no-inline -i", BENCH_PEER, 5);
	return 0;
}
