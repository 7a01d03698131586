// SPDX-License-Identifier: MIT
/* The time to trace a command that does nothing. */
#include <unistd.h>

#include "process.h"

struct command {
	const char *line;
	const char *evidence; /* a shell command that succeeds if the output is right */
};

static const char *output_path;

static struct bench_result run(void *context)
{
	const struct command *command = context;

	unlink(output_path);

	const struct bench_usage usage = bench_shell("exec %s", command->line);

	bench_shell("%s %s", command->evidence, output_path);
	return (struct bench_result){ .items = 1, .checksum = 1, .ns = usage.wall_ns };
}

static struct command sleeptrace(const char *options, const char *source)
{
	return (struct command){
		bench_text("%s %s -f json -o %s true 2>/dev/null",
			   bench_built("examples/sleeptrace"), options, output_path),
		bench_text("grep -q '\"source\":\"%s\"'", source),
	};
}

int main(void)
{
	output_path = bench_scratch("output");

	struct command by_default = sleeptrace("", "bpf");
	struct command by_perf = sleeptrace("--source perf", "perf");
	struct command perf = {
		bench_text("perf record -q -N --no-bpf-event -o %s true", output_path),
		"grep -q PERFILE2",
	};

	bench_run(&(struct bench_race){
		.title = "Trace a command that does nothing",
		.item = "run",
		.rounds = 9,
		.contenders = {
			{ "sleeptrace true", BENCH_OURS, run, &by_default },
			{ "sleeptrace --source perf true", BENCH_PEER, run, &by_perf },
			{ "perf record true", BENCH_PEER, run, &perf,
			  "no report; with --no-bpf-event, which spares it a second's wait" },
		} });
	return 0;
}
