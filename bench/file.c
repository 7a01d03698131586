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

struct recording {
	const char *path;
	uint64_t samples;
	uint64_t checksum; /* of every field and callchain entry */
	uint64_t size;
};

/* A command that takes a recording's path, and the awk that finds the samples in its output. */
struct command {
	const char *text;
	const char *count_samples;
	const struct recording *checked; /* on which its output was found to have all samples */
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

static struct bench_result read_recording(const char *path, bool file_order)
{
	const struct perfring_file_options options = { sizeof(options), .file_order = file_order };
	struct bench_result result = { 0 };
	struct perfring_record record;
	struct perfring_file *file;
	int ret;

	bench_ok(perfring_file_new(&file, path, &options, &bench_error));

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
	return read_recording(current->path, false);
}

static struct bench_result in_file_order(void *context)
{
	(void)context;
	return read_recording(current->path, true);
}

static struct bench_result only_read(void *context)
{
	static char bytes[128 << 10];
	const int fd = bench_ok(open(current->path, O_RDONLY | O_CLOEXEC));
	uint64_t total = 0;

	(void)context;
	for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0;)
		total += (uint64_t)got;
	close(fd);
	if (total != current->size)
		bench_fail("cannot read all of %s", current->path);
	return (struct bench_result){ current->samples, current->checksum };
}

/* Output that is kept would slow a command down, so it is checked in a run of its own. */
static void check_output(struct command *command)
{
	const char *status = bench_scratch("status");
	const double samples = bench_shell_number(
		"{ %s %s 2>/dev/null; echo $? >%s; } | awk '%s END { printf \"%%.0f\", n }' && "
		"grep -qx 0 %s",
		command->text, current->path, status, command->count_samples, status);

	if ((uint64_t)samples != current->samples)
		bench_fail("%s shows %.0f of %ju samples", command->text, samples,
			   (uintmax_t)current->samples);
	command->checked = current;
}

static struct bench_result by_command(void *context)
{
	struct command *command = context;

	if (command->checked != current)
		check_output(command);

	const struct bench_usage usage =
		bench_shell("%s %s >/dev/null 2>&1", command->text, current->path);

	return (struct bench_result){ current->samples, current->checksum, usage.wall_ns };
}

static struct command perf_stats = { "perf report --stats -i",
				     "/ SAMPLE events:/ && !n { n = $3 }" };
static struct command perf_folded = {
	"perf report --stdio -n -g folded --no-children --no-inline -i",
	"/^ +[0-9.]+% +[0-9]+ / { n += $2 }"
};
static struct command perf_text = { "perf script --no-inline -i", "/ cpu-clock[:a-z]*: / { n++ }" };

static struct command dump(const char *option, const char *count_samples)
{
	return (struct command){ bench_text("%s %s", bench_built("examples/perfring-dump"), option),
				 count_samples };
}

static void choose(struct recording *recording)
{
	const struct bench_result contents = read_recording(recording->path, false);
	struct stat status;

	bench_ok(stat(recording->path, &status));
	recording->size = (uint64_t)status.st_size;
	recording->samples = contents.items;
	recording->checksum = contents.checksum;
	current = recording;
	printf("\n%s: %ju samples, %.0f MiB\n", strrchr(recording->path, '/') + 1,
	       (uintmax_t)recording->samples, (double)recording->size / MIB);
}

/* Two copies of `work` run in a loop. After 200 MiB perf ends them and itself by SIGTERM: 143. */
static struct recording record(const char *name, const char *options, const char *work)
{
	const char *path = bench_scratch(name), *done = bench_scratch("done");

	bench_shell(
		"perf record -q -N -e cpu-clock %s --max-size=200M -o %s -- sh -c '"
		"trap \"touch %s; wait; rm %s\" TERM; "
		"for i in 1 2; do while [ ! -e %s ]; do %s; done & done; wait' >/dev/null 2>&1; "
		"[ $? = 143 ] && [ $(stat -c %%s %s) -ge %d ]",
		options, path, done, done, done, work, path, 200 << 20);
	return (struct recording){ path };
}

static void race_reading(void)
{
	bench_run(&(struct bench_race){
		.title = "Every field and callchain entry, in time order",
		.item = "sample",
		.rounds = 9,
		.contenders = {
			{ "libperfring", BENCH_OURS, in_time_order },
			{ "perf report --stats", BENCH_PEER, by_command, &perf_stats,
			  "only counts records, and is a process to start" },
			{ "libperfring, file order", BENCH_LIMIT, in_file_order },
			{ "read(2) alone", BENCH_LIMIT, only_read },
		},
	});
}

static void race_command(const char *title, struct command ours, struct command *peer,
			 const char *differs)
{
	bench_run(&(struct bench_race){
		.title = title,
		.item = "sample",
		.rounds = 3,
		.contenders = { { "perfring-dump", BENCH_OURS, by_command, &ours },
				{ "perf", BENCH_PEER, by_command, peer, differs } },
	});
}

static void race_folding_and_text(const char *contents)
{
	race_command(bench_text("--folded, %s", contents),
		     dump("--folded --samples", "{ n += $NF }"), &perf_folded,
		     "also sorts by symbol, but prints only stacks above 0.5%");
	race_command(bench_text("Text, %s", contents), dump("", "$2 == \"SAMPLE\" { n++ }"),
		     &perf_text, NULL);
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

static const char *copy_path;

/* A copy must hold what the recording holds. */
static struct bench_result check_copy(uint64_t ns)
{
	struct bench_result result = read_recording(copy_path, false);

	result.ns = ns;
	unlink(copy_path);
	return result;
}

static struct bench_result copy_by_writer(void *unused)
{
	const uint64_t start = bench_now();

	(void)unused;
	repeat(copy_path, 1);
	return check_copy(bench_now() - start);
}

static struct bench_result copy_by_command(void *command)
{
	return check_copy(
		bench_shell("%s %s >/dev/null 2>&1", (const char *)command, current->path).wall_ns);
}

static void race_writing(void)
{
	copy_path = bench_scratch("copy");
	bench_run(&(struct bench_race){
		.title = "Read, and write again",
		.item = "sample",
		.rounds = 3,
		.contenders = { { "libperfring", BENCH_OURS, copy_by_writer },
				{ "perf inject", BENCH_PEER, copy_by_command,
				  bench_text("perf inject -o %s -i", copy_path) },
				{ "dd", BENCH_LIMIT, copy_by_command,
				  bench_text("dd bs=256k of=%s <", copy_path) } },
	});
}

static void measure_growth(void)
{
	const char *tool = bench_built("examples/perfring-dump");
	struct bench_series memory = { .count = 0 }, time = { .count = 0 }, folded = { .count = 0 };

	bench_forget_peak_rss();
	while (time.count < bench_rounds(3)) {
		struct bench_usage usage =
			bench_shell("%s --stats %s >/dev/null", tool, current->path);

		bench_add(&memory, (double)usage.peak_rss_kib / 1024);
		bench_add(&time, (double)usage.wall_ns / 1e3 / ((double)current->size / MIB));
		usage = bench_shell("%s --folded %s >/dev/null 2>&1", tool, current->path);
		bench_add(&folded, (double)usage.peak_rss_kib / 1024);
	}
	bench_print_series("peak RSS of --stats", &memory, "MiB");
	bench_print_series("time of --stats", &time, "us a MiB");
	bench_print_series("peak RSS of --folded, with its stacks", &folded, "MiB");
}

int main(void)
{
	/* Of what Debian ships, only the kernel has frame pointers. So this spends its time there.
	 */
	static const char work[] = "find /usr -type f; tar -cf - /usr/include | cat";
	static const char python[] =
		"/usr/bin/python3 -c \"import ast,inspect; "
		"[ast.unparse(ast.parse(inspect.getsource(inspect))) for _ in range(20)]\"";
	static struct recording callchains, ten_times, dumps;

	callchains = record("callchains", "-g -F 50000", work);
	bench_shell("perf --version");
	choose(&callchains);
	race_reading();
	if (strcmp(bench_linkage(), "static") == 0)
		return 0;
	race_writing();
	race_command("--stats", dump("--stats", "$1 == \"SAMPLE\" { n = $2 }"), &perf_stats, NULL);
	race_folding_and_text("callchains");
	measure_growth();

	ten_times = repeat(bench_scratch("ten-times"), 10);
	choose(&ten_times);
	measure_growth();
	unlink(ten_times.path);

	dumps = record("dwarf", "--call-graph dwarf -F 2000", python);
	choose(&dumps);
	race_folding_and_text("stack dumps");
	return 0;
}
