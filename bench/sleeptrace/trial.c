// SPDX-License-Identifier: MIT
#include "trial.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_UP_LIMIT_NS UINT64_C(60000000000)

static const char *output_path, *errors_path;

static _Noreturn void fail(const struct trial *trial, const char *what)
{
	bench_fail("%s %s. It said: %s", trial->tool->name, what, read_text(errors_path));
}

static bool waits_for_events(pid_t pid)
{
	const char *function = read_proc(pid, "wchan");

	return strstr(function, "poll") || strstr(function, "nanosleep");
}

/* No tool says when it is ready. But each then waits for events, and uses next to no CPU time. */
static bool is_ready(pid_t pid)
{
	const bool waited = waits_for_events(pid);
	const uint64_t before = process_cpu_time(pid);

	usleep(10000);
	return waited && waits_for_events(pid) && process_cpu_time(pid) - before < 1000000;
}

struct trial trial_start(const struct tool *tool, const struct program *target)
{
	if (!output_path) {
		output_path = bench_scratch("output");
		errors_path = bench_scratch("errors");
	}
	unlink(output_path);

	char *command =
		bench_text("pid=%d out=%s; exec >%s 2>&1 %s %s", target->pid, output_path,
			   errors_path, tool->built ? bench_built(tool->built) : "", tool->command);
	struct trial trial = { .tool = tool,
			       .pid = process_start(TOOL_CPU, -1, command),
			       .output = { output_path, target } };
	const uint64_t start = bench_now();

	free(command);
	while (!is_ready(trial.pid)) {
		if (waitpid(trial.pid, NULL, WNOHANG) != 0)
			fail(&trial, "ended at its start");
		if (bench_now() - start > START_UP_LIMIT_NS)
			fail(&trial, "did not get ready");
	}
	trial.start_up_cpu_ns = process_cpu_time(trial.pid);
	return trial;
}

struct work trial_work(struct trial *trial, uint64_t switches)
{
	const struct program *target = trial->output.target;
	const struct work work = target->work(target, switches);

	trial->output.work.ns += work.ns;
	trial->output.work.switches += work.switches;
	return work;
}

/* A tool that has finished its work after a SIGINT may end by that signal, as perf does. */
static bool ended_well(int status)
{
	return status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
}

void trial_end(struct trial *trial)
{
	const struct tool *tool = trial->tool;
	const uint64_t interrupted = bench_now();
	siginfo_t unused;
	int status;

	kill(trial->pid, SIGINT);
	/* Its clock can be read until it is reaped. */
	bench_ok(waitid(P_PID, (id_t)trial->pid, &unused, WEXITED | WNOWAIT));
	trial->ending_ns = bench_now() - interrupted;
	trial->later_cpu_ns = process_cpu_time(trial->pid) - trial->start_up_cpu_ns;
	bench_ok(waitpid(trial->pid, &status, 0));
	if (!ended_well(status))
		fail(trial, bench_text("ended with status %#x", status));
	if (trial->output.work.switches > 0 && tool->check && !tool->check(&trial->output))
		fail(trial, bench_text("did not trace the work: it counted %.0f of %ju switches",
				       trial->output.counts.switches,
				       (uintmax_t)trial->output.work.switches));
}

void tallies_add(struct tallies *tallies, const struct trial *trial)
{
	const struct counts *counts = &trial->output.counts;

	if (counts->switches == 0)
		return;
	bench_add(&tallies->seen_share,
		  100 * counts->switches / (double)trial->output.work.switches);
	bench_add(&tallies->lost_records, counts->lost_records);
	if (counts->sleeps == 0)
		return;
	bench_add(&tallies->sleep_share, 100 * counts->sleeps / counts->switches);
	bench_add(&tallies->skipped_share, 100 * counts->skipped / counts->sleeps);
}

void tallies_print(const struct tallies *tallies, const char *name)
{
	if (tallies->seen_share.count == 0)
		return;
	printf(" %s\n", name);
	bench_print_series("switches seen", &tallies->seen_share, "% of the kernel's count");
	bench_print_series("records lost", &tallies->lost_records, "records");
	if (tallies->sleep_share.count == 0)
		return;
	bench_print_series("sleeps", &tallies->sleep_share, "% of the switches");
	bench_print_series("stacks skipped", &tallies->skipped_share, "% of the sleeps");
}
