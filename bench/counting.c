// SPDX-License-Identifier: MIT
/* Reading a group of counters, and counting a short command. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <perfring/event.h>

#include "harness.h"

#define READS 20000
#define GROUP_LIMIT 16

struct group {
	size_t size;
	struct perfring_counters *counters;
	int fds[GROUP_LIMIT];
};

/* The members after the first never count, so the checksum is the number of reads. */
static struct bench_result read_ours(void *context)
{
	const struct group *group = context;
	struct perfring_count counts[GROUP_LIMIT];
	uint64_t sum = 0;

	bench_ok(perfring_counters_enable(group->counters, &bench_error));
	for (int i = 0; i < READS; i++) {
		if (perfring_counters_read(group->counters, counts, &bench_error) < 0)
			bench_fail("%s", bench_error.message);
		sum += (counts[0].value > 0) + counts[group->size - 1].value;
	}
	bench_ok(perfring_counters_disable(group->counters, &bench_error));
	return (struct bench_result){ READS, sum, 0 };
}

static struct bench_result read_bare(void *context)
{
	const struct group *group = context;
	uint64_t words[3 + GROUP_LIMIT], sum = 0;

	bench_ok(perfring_event_enable(group->fds[0], 0, &bench_error));
	for (int i = 0; i < READS; i++) {
		if (read(group->fds[0], words, sizeof(words)) <= 0)
			bench_fail("cannot read the group");
		sum += (words[3] > 0) + words[2 + group->size];
	}
	bench_ok(perfring_event_disable(group->fds[0], 0, &bench_error));
	return (struct bench_result){ READS, sum, 0 };
}

static void race_group(size_t size)
{
	struct perfring_attr attrs[GROUP_LIMIT];
	struct group group = { .size = size, .fds = { -1 } };
	char title[80];

	for (size_t i = 0; i < size; i++) {
		bench_ok(perfring_attr_parse(&attrs[i], i ? "emulation-faults:u" : "task-clock:u",
					     &bench_error));
		attrs[i].joins_group = i > 0;
		attrs[i].disabled = i == 0;
		attrs[i].read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				       PERF_FORMAT_TOTAL_TIME_RUNNING;
		group.fds[i] = bench_ok(
			perfring_event_open(&attrs[i], 0, -1, group.fds[0], 0, &bench_error));
	}
	bench_ok(perfring_counters_new(&group.counters, attrs, size, NULL, &bench_error));
	snprintf(title, sizeof(title), "Read and scale a group of %zu (%s)", size, bench_linkage());
	bench_run(&(struct bench_race){
		.title = title,
		.item = "read",
		.rounds = 41,
		.context = &group,
		.contenders = { { "perfring_counters_read", BENCH_OURS, read_ours },
				{ "bare read", BENCH_LIMIT, read_bare, NULL, "does not scale" } },
	});
	perfring_counters_free(group.counters);
	for (size_t i = 0; i < size; i++)
		close(group.fds[i]);
}

/* The checksum is how many of the events have a count in the output. */
static struct bench_result run_command(void *command)
{
	const char *output = bench_scratch("counts");
	const struct bench_usage usage =
		bench_shell("%s -e task-clock,context-switches,page-faults -- true >%s 2>&1",
			    (const char *)command, output);
	const double counts = bench_shell_number(
		"grep -cE '^ *[0-9].* (task-clock|context-switches|page-faults)' %s", output);

	return (struct bench_result){ 1, (uint64_t)counts, usage.wall_ns };
}

int main(void)
{
	if (strcmp(bench_linkage(), "shared") == 0)
		bench_run(&(struct bench_race){
			.title = "Count a command that does nothing",
			.item = "run",
			.rounds = 15,
			.contenders = { { "count", BENCH_OURS, run_command,
					  (void *)bench_built("examples/count") },
					{ "perf stat", BENCH_PEER, run_command, "perf stat" } },
		});
	bench_pin(0);
	race_group(2);
	race_group(4);
	race_group(GROUP_LIMIT);
	return 0;
}
