// SPDX-License-Identifier: MIT
#include "tools.h"

#include <stdlib.h>
#include <string.h>

#include <perfring/perfring.h>

/* Some kernels do not run BPF hooks at one switch in 10,000 or so. */
#define LEAST_SEEN_BY_BPF 0.99
/* A reader of perf events may fall behind. What it loses is printed. */
#define LEAST_SEEN_BY_PERF 0.5
/* For tools that give only sums. A server is awake, or preempted, for much of the work. */
#define LEAST_TIME_ASLEEP 0.05

static bool saw_switches(const struct output *output, double share)
{
	return output->counts.switches >= share * (double)output->work.switches;
}

static bool saw_time_asleep(const struct output *output, double ns)
{
	return ns >= LEAST_TIME_ASLEEP * (double)output->work.ns;
}

static bool check_sleeptrace(struct output *output, const char *source)
{
	const char *report = read_text(output->path);

	output->counts = (struct counts){
		.switches = sum_after(report, "\"switches\":"),
		.sleeps = sum_after(report, "\"sleeps\":"),
		.skipped = sum_after(report, "\"skipped_stacks\":"),
		.lost_records = sum_after(report, "\"lost_records\":"),
	};
	return strstr(report, source) && strstr(report, output->target->outer_function);
}

static bool check_bpf_source(struct output *output)
{
	if (!check_sleeptrace(output, "\"source\":\"bpf\""))
		return false;
	return saw_switches(output, output->counts.lost_records > 0 ? LEAST_SEEN_BY_PERF
								    : LEAST_SEEN_BY_BPF);
}

static bool check_perf_source(struct output *output)
{
	return check_sleeptrace(output, "\"source\":\"perf\"") &&
	       saw_switches(output, LEAST_SEEN_BY_PERF);
}

struct recording {
	double switches, stacks, periods, lost;
};

static struct recording read_recording(const struct output *output)
{
	struct recording sums = { 0 };
	struct perfring_record record;
	struct perfring_file *file;

	bench_ok(perfring_file_new(&file, output->path, NULL, &bench_error));

	struct perfring_stream *stream = perfring_file_stream(file);

	while (bench_ok(perfring_stream_next(stream, &record, -1, &bench_error)) > 0) {
		if (record.type == PERF_RECORD_SWITCH)
			sums.switches += record.context_switch.out;
		if (record.type != PERF_RECORD_SAMPLE || (pid_t)record.pid != output->target->pid)
			continue;
		sums.stacks += record.sample.callchain.count > 0;
		sums.periods += (double)record.sample.period;
	}
	sums.lost = (double)perfring_stream_stats(stream)->lost;
	perfring_file_free(file);
	return sums;
}

static bool check_perf_switches(struct output *output)
{
	const struct recording sums = read_recording(output);

	output->counts = (struct counts){ .switches = sums.switches, .lost_records = sums.lost };
	return saw_switches(output, LEAST_SEEN_BY_PERF) &&
	       sums.stacks >= LEAST_SEEN_BY_PERF * sums.switches;
}

/* It writes one sample for each stack and thread, whose period is the time asleep. */
static bool check_perf_off_cpu(struct output *output)
{
	const struct recording sums = read_recording(output);

	return sums.stacks > 0 && saw_time_asleep(output, sums.periods);
}

/* Each stack ends with a line "- NAME (TID)", and then one with its microseconds. */
static bool check_offcputime(struct output *output)
{
	const char *report = read_text(output->path);
	double microseconds = 0;
	char label[32];

	snprintf(label, sizeof(label), " %s (", output->target->thread_name);
	for (const char *next = report; (next = strstr(next, label)); next++)
		microseconds += strtod(strchrnul(next, '\n'), NULL);
	return strstr(report, "schedule") && saw_time_asleep(output, 1000 * microseconds);
}

#define SLEEPTRACE "examples/sleeptrace"
#define REPORT " -f json -o $out -p $pid"
#define RECORD "record -q -B -N --no-bpf-event -o $out -p $pid "

const struct tool tool_sleeptrace = {
	.name = "sleeptrace",
	.takes = "BPF: each sleeper's and waker's user stack; kernel stacks sampled",
	.built = SLEEPTRACE,
	.command = REPORT,
	.check = check_bpf_source,
};

const struct tool tool_no_wakers = {
	.name = "sleeptrace --wakers none",
	.takes = "BPF: each sleeper's user stack; kernel stacks sampled",
	.built = SLEEPTRACE,
	.command = "--wakers none" REPORT,
	.check = check_bpf_source,
};

const struct tool tool_perf_source = {
	.name = "sleeptrace --source perf",
	.takes = "exact times; stacks sampled",
	.built = SLEEPTRACE,
	.command = "--source perf" REPORT,
	.check = check_perf_source,
};

const struct tool tool_perf_source_exact = {
	.name = "sleeptrace --source perf --exact",
	.takes = "each sleeper's and waker's user and kernel stack",
	.built = SLEEPTRACE,
	.command = "--source perf --exact" REPORT,
	.check = check_perf_source,
};

const struct tool tool_offcputime = {
	.name = "offcputime",
	.role = BENCH_PEER,
	.takes = "each kernel stack, and user stack by frame pointers; sums only, no wakers",
	.command = "offcputime -p $pid >$out",
	.check = check_offcputime,
};

const struct tool tool_perf_off_cpu = {
	.name = "perf record --off-cpu",
	.role = BENCH_PEER,
	.takes = "6.12: each user stack by frame pointers, to 32 frames; sums only, no wakers",
	.built = "bench/perf-6.12",
	.command = RECORD "--off-cpu -e dummy",
	.check = check_perf_off_cpu,
};

const struct tool tool_perf_switches = {
	.name = "perf record -e cs -c1 -g",
	.role = BENCH_PEER,
	.takes = "each kernel stack, and user stack by frame pointers; no wakers, no report",
	.command = "perf " RECORD "-e cs -c1 -g --switch-events",
	.check = check_perf_switches,
};

/* It has no output, and fails if it cannot attach. */
const struct tool tool_empty_hooks = {
	.name = "two empty BPF hooks",
	.role = BENCH_LIMIT,
	.takes = "nothing",
	.built = "bench/sleeptrace/empty-hooks",
	.command = "",
};
