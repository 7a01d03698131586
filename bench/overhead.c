// SPDX-License-Identifier: MIT
/*
 * What tracing adds to each context switch. The traced programs run on CPU 0 and the tool on CPU 1.
 * Each tool attaches to a waiting process, and is interrupted when the work is done.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/perfring.h>

#include "harness.h"

#define ROUND_TRIPS 150000
#define REQUESTS 50000
/* A tool that knows of fewer of the switches than this has not traced the run. */
#define LEAST_SEEN 0.5

struct job {
	const char *thread_name;
	pid_t (*prepare)(void);
	/* Returns the time and the traced program's switches. */
	struct bench_result (*work)(pid_t pid);
	uint64_t untraced_ns;
};

struct tool {
	const char *command; /* the target's id is appended */
	unsigned int start_up_ms;
	/* Reads the tool's output, given the kernel's count. Returns whether it shows the run. */
	bool (*check)(struct tool *tool, double switches);
	/* Each tool fills those that its output tells. */
	struct bench_series seen_share, stack_share, lost_records, cpu_share, peak_mib, report_ms;
};

static struct job *job;
static const char *workload, *report_path, *answer_path, *gate_path, *recording_path, *errors_path;
static long round_trips = ROUND_TRIPS;
static int port;

static __attribute__((format(printf, 2, 3))) pid_t start(int cpu, const char *format, ...)
{
	char command[8192];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	fflush(stdout);

	const pid_t pid = bench_ok(fork());

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGINT, SIG_DFL);
		bench_pin(cpu);
		_exit(execl("/bin/sh", "sh", "-c", command, (char *)NULL));
	}
	return pid;
}

static const char *read_text(const char *path)
{
	static char text[16 << 20];
	const int fd = bench_ok(open(path, O_RDONLY | O_CLOEXEC));

	text[bench_ok(read(fd, text, sizeof(text) - 1))] = '\0';
	close(fd);
	return text;
}

/* The sum of the numbers that follow `label`. */
static double sum_after(const char *path, const char *label)
{
	double sum = 0;

	for (const char *next = read_text(path); (next = strstr(next, label)); next++)
		sum += strtod(next + strlen(label), NULL);
	return sum;
}

static pid_t prepare_pingpong(void)
{
	return start(0, "read -r go <%s; exec %s pingpong %ld >%s", gate_path, workload,
		     round_trips, answer_path);
}

static struct bench_result work_pingpong(pid_t pid)
{
	int status;

	bench_shell("echo >%s", gate_path);
	if (waitpid(pid, &status, 0) < 0 || status != 0)
		bench_fail("the workload failed");
	return (struct bench_result){ .items = (uint64_t)sum_after(answer_path, "switches "),
				      .ns = (uint64_t)sum_after(answer_path, "elapsed ") };
}

static pid_t server;

static pid_t prepare_redis(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);

	if (server)
		return server;

	const int fd = bench_ok(socket(AF_INET, SOCK_STREAM, 0));

	/* The kernel picks a free port. */
	bench_ok(bind(fd, (void *)&address, size));
	bench_ok(getsockname(fd, (void *)&address, &size));
	close(fd);
	port = ntohs(address.sin_port);
	server = start(0,
		       "exec redis-server --bind 127.0.0.1 --port %d --save '' --dir %s >/dev/null",
		       port, bench_scratch(""));
	usleep(500000);
	return server;
}

static uint64_t count_switches(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return (uint64_t)sum_after(path, "ctxt_switches:");
}

/* One client, so that the server switches for every request. */
static struct bench_result work_redis(pid_t pid)
{
	const uint64_t before = count_switches(pid);
	const struct bench_usage usage = bench_shell("taskset -c 0 redis-benchmark -h 127.0.0.1 -p "
						     "%d -c 1 -n %d -t set,get -q >/dev/null",
						     port, REQUESTS / 2);

	return (struct bench_result){ .items = count_switches(pid) - before, .ns = usage.wall_ns };
}

static void run_untraced(void *unused)
{
	(void)unused;
	job->untraced_ns = job->work(job->prepare()).ns;
}

static bool check_switches(struct tool *tool, double seen, double switches)
{
	bench_add(&tool->seen_share, 100 * seen / switches);
	return seen >= LEAST_SEEN * switches;
}

static bool check_sleeptrace(struct tool *tool, double switches)
{
	const double sleeps = sum_after(report_path, "\"sleeps\":");
	const double skipped = sum_after(report_path, "\"skipped_stacks\":");

	bench_add(&tool->stack_share, 100 * (1 - skipped / sleeps));
	bench_add(&tool->lost_records, sum_after(report_path, "\"lost_records\":"));
	return check_switches(tool, sum_after(report_path, "\"switches\":"), switches);
}

static bool is_switch_out(const struct perfring_record *record)
{
	return record->type == PERF_RECORD_SWITCH && record->context_switch.out;
}

static bool check_perf(struct tool *tool, double switches)
{
	struct perfring_record record;
	struct perfring_file *file;
	double seen = 0, stacks = 0;

	bench_ok(perfring_file_new(&file, recording_path, NULL, &bench_error));

	struct perfring_stream *stream = perfring_file_stream(file);

	while (bench_ok(perfring_stream_next(stream, &record, -1, &bench_error)) > 0) {
		seen += is_switch_out(&record);
		stacks += record.type == PERF_RECORD_SAMPLE && record.sample.callchain.count > 0;
	}
	bench_add(&tool->stack_share, 100 * stacks / switches);
	bench_add(&tool->lost_records, (double)perfring_stream_stats(stream)->lost);
	perfring_file_free(file);
	unlink(recording_path);
	return check_switches(tool, seen, switches) && stacks >= LEAST_SEEN * switches;
}

/* It prints times for each stack and thread, but no counts. */
static bool check_offcputime(struct tool *tool, double switches)
{
	const char *report = read_text(report_path);

	(void)tool, (void)switches;
	return strstr(report, "schedule") && strstr(report, job->thread_name);
}

static bool check_bare(struct tool *tool, double switches)
{
	return check_switches(tool, sum_after(report_path, "switches "), switches);
}

static bool has_whole_report(void)
{
	return strchr(read_text(report_path), '\n');
}

/* A tool that has finished its work after a SIGINT may end by that signal, as perf does. */
static bool ended_well(int status)
{
	return status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
}

static double nanoseconds(struct timeval time)
{
	return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3;
}

/* The tools' outputs cannot be equal. So each is checked, and the checksum only says so. */
static struct bench_result run_traced(void *context)
{
	struct tool *tool = context;
	const pid_t target = job->prepare();
	struct rusage usage;
	int status;

	bench_forget_peak_rss();
	usleep(50000);

	const pid_t pid =
		start(1, "exec >%s 2>%s %s %d", report_path, errors_path, tool->command, target);

	usleep(tool->start_up_ms * 1000);

	struct bench_result result = job->work(target);
	const uint64_t ended = bench_now();

	kill(pid, SIGINT);
	if (tool->check == check_sleeptrace) {
		while (!has_whole_report() && bench_now() - ended < 10000000000)
			usleep(1000);
		bench_add(&tool->report_ms, (double)(bench_now() - ended) / 1e6);
	}
	bench_ok(wait4(pid, &status, 0, &usage));
	if (!ended_well(status))
		bench_fail("%s ended with status %#x: %s", tool->command, status,
			   read_text(errors_path));
	if (!tool->check(tool, (double)result.items))
		bench_fail("%s did not trace the run: %s", tool->command, read_text(errors_path));

	const double cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);

	bench_add(&tool->cpu_share, 100 * cpu_ns / (double)result.ns);
	bench_add(&tool->peak_mib, (double)usage.ru_maxrss / 1024);
	result.ns = result.ns > job->untraced_ns ? result.ns - job->untraced_ns : 1;
	result.checksum = 1;
	return result;
}

static struct perfring_stream *bare_stream;

static void stop_bare_stream(int number)
{
	(void)number;
	perfring_stream_stop(bare_stream);
}

/* The limit: this program again, reading SWITCH records and only counting them. */
static int read_switches(pid_t pid)
{
	const struct perfring_capture_options alone = { sizeof(alone), .no_side_band = true };
	struct perfring_capture *capture;
	struct perfring_record record;
	struct perfring_attr attr;
	uint64_t switches = 0;
	int ret;

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.context_switch = 1;
	bench_ok(perfring_capture_new(&capture, &alone, &bench_error));
	bench_ok(perfring_capture_add(capture, &attr, NULL, &bench_error));
	bench_ok(perfring_capture_attach_process(capture, pid, &bench_error));
	bare_stream = perfring_capture_stream(capture);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = stop_bare_stream }, NULL);
	while ((ret = perfring_stream_next(bare_stream, &record, -1, &bench_error)) != 0)
		if (ret != -EINTR && bench_ok(ret) > 0)
			switches += is_switch_out(&record);
	printf("switches %ju\n", (uintmax_t)switches);
	return 0;
}

static struct tool *new_tool(const char *command, unsigned int start_up_ms,
			     bool (*check)(struct tool *, double))
{
	struct tool *tool = calloc(1, sizeof(*tool));

	if (!tool)
		bench_fail("out of memory");
	tool->command = command;
	tool->start_up_ms = start_up_ms;
	tool->check = check;
	return tool;
}

static struct tool *new_sleeptrace(const char *options)
{
	const char *program = bench_built("examples/sleeptrace");

	return new_tool(bench_text("%s %s -f json -o - -p", program, options), 400,
			check_sleeptrace);
}

static void print_figures(const char *name, const struct tool *tool)
{
	bench_print_series(bench_text("%s: switches seen", name), &tool->seen_share,
			   "% of the kernel's count");
	bench_print_series(bench_text("%s: stacks taken", name), &tool->stack_share, "%");
	bench_print_series(bench_text("%s: records lost", name), &tool->lost_records, "records");
	bench_print_series(bench_text("%s: its own CPU time", name), &tool->cpu_share,
			   "% of the run");
	if (tool->check != check_sleeptrace)
		return;
	bench_print_series(bench_text("%s: from the end to the report", name), &tool->report_ms,
			   "ms");
	bench_print_series(bench_text("%s: peak RSS", name), &tool->peak_mib, "MiB");
}

static void race(const char *title, struct job *chosen, const char *self)
{
	struct tool *sampled = new_sleeptrace("");
	struct tool *exact = new_sleeptrace("--exact");
	struct tool *perf = new_tool(
		bench_text(
			"perf record -q -B -N --no-bpf-event -e cs -c1 -g --switch-events -o %s -p",
			recording_path),
		500, check_perf);
	struct tool *offcputime = new_tool("offcputime -p", 1000, check_offcputime);
	struct tool *bare = new_tool(self, 100, check_bare);

	job = chosen;
	bench_run(&(struct bench_race){
		.title = title,
		.item = "switch",
		.rounds = 5,
		.before_round = run_untraced,
		.contenders = {
			{ "sleeptrace", BENCH_OURS, run_traced, sampled, "samples the stacks" },
			{ "SWITCH records alone", BENCH_LIMIT, run_traced, bare, "takes no stack" },
			{ "sleeptrace --exact", BENCH_OURS, run_traced, exact,
			  "every sleeper's and waker's stack, by DWARF" },
			{ "perf record -e cs -c1 -g", BENCH_PEER, run_traced, perf,
			  "every switch's stack, by frame pointers; no wakers, no report" },
			{ "offcputime", BENCH_PEER, run_traced, offcputime,
			  "every switch's stack, by frame pointers; no wakers" },
		} });
	print_figures("sleeptrace", sampled);
	print_figures("sleeptrace --exact", exact);
	print_figures("perf", perf);
	free(sampled);
	free(exact);
	free(perf);
	free(offcputime);
	free(bare);
}

static void measure_long_run(void)
{
	struct tool *tool = new_sleeptrace("");

	round_trips *= 10;
	run_traced(tool);
	printf("\nThe two threads for ten times as long, in one run\n");
	bench_figure("sleeptrace: peak RSS", tool->peak_mib.values[0], "MiB");
	free(tool);
}

/* The time of the folded lines that pass through `site`, in nanoseconds. */
static double reported(const char *site)
{
	double sum = 0;

	for (const char *next = read_text(report_path); (next = strstr(next, site)); next++)
		sum += 1000 * strtod(memrchr(next, ' ', strcspn(next, "\n")), NULL);
	return sum;
}

#define GROUP_SITES 3

struct site_group {
	const char *what;
	const char *sites[GROUP_SITES];
	struct bench_series errors;
};

/* The most that a site's share of its group differs from the program's own clock, in points. */
static double worst_error(const struct site_group *group)
{
	double ours[GROUP_SITES] = { 0 }, truth[GROUP_SITES] = { 0 };
	double our_total = 0, true_total = 0, worst = 0;

	for (size_t i = 0; i < GROUP_SITES && group->sites[i]; i++) {
		ours[i] = reported(group->sites[i]);
		truth[i] = sum_after(answer_path, group->sites[i]);
		our_total += ours[i];
		true_total += truth[i];
	}
	if (our_total == 0 || true_total == 0)
		bench_fail("there is no time for %s", group->what);
	for (size_t i = 0; i < GROUP_SITES; i++) {
		const double error = 100 * (ours[i] / our_total - truth[i] / true_total);

		worst = PFR_MAX(worst, PFR_MAX(error, -error));
	}
	return worst;
}

static void measure_accuracy(void)
{
	static struct site_group groups[] = {
		{ "alternating sites, and one long sleep",
		  { "ask_quickly", "ask_slowly", "ask_once" } },
		{ "a quiet thread beside them", { "beside_briefly", "beside_longer" } },
		{ "a quiet phase after them", { "after_briefly", "after_longer" } },
	};

	for (size_t round = 0; round < bench_rounds(5); round++) {
		bench_shell("taskset -c 1 %s -f folded -o %s %s mixed 50000 >%s 2>/dev/null",
			    bench_built("examples/sleeptrace"), report_path, workload, answer_path);
		for (size_t i = 0; i < PFR_COUNT(groups); i++)
			bench_add(&groups[i].errors, worst_error(&groups[i]));
	}
	printf("\nSampled stacks against the program's own clock: the worst site\n");
	for (size_t i = 0; i < PFR_COUNT(groups); i++)
		bench_print_series(groups[i].what, &groups[i].errors, "points off");
}

int main(int argc, char **argv)
{
	static struct job pingpong = { "workload", prepare_pingpong, work_pingpong };
	static struct job redis = { "redis-server", prepare_redis, work_redis };

	if (argc > 1)
		return read_switches((pid_t)strtol(argv[1], NULL, 10));
	workload = bench_built("tests/sleeptrace/workload");
	report_path = bench_scratch("report");
	answer_path = bench_scratch("answer");
	recording_path = bench_scratch("overhead.data");
	errors_path = bench_scratch("errors");
	gate_path = bench_scratch("gate");
	bench_shell("mkfifo %s", gate_path);
	bench_pin(1);

	race("Added to each switch: two threads pass a byte", &pingpong, argv[0]);
	measure_long_run();
	measure_accuracy();
	race("Added to each switch: redis-server under redis-benchmark", &redis, argv[0]);
	kill(server, SIGTERM);
	waitpid(server, NULL, 0);
	return 0;
}
