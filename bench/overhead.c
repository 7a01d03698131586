// SPDX-License-Identifier: MIT
/*
 * What tracing adds to each context switch. The traced programs run on CPU 0 and the tool on CPU 1.
 * Each tool attaches to a waiting process, and is interrupted when the work is done.
 */
#include <arpa/inet.h>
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

#define ROUNDS 7
#define ROUND_TRIPS 400000
#define REQUESTS 100000

struct job {
	pid_t (*prepare)(void);
	/* Returns the time and the traced program's switches. */
	struct bench_result (*work)(pid_t pid);
	uint64_t untraced_ns;
};

/* The worst over all of a tool's runs. */
struct tool {
	const char *command; /* the target's id is appended */
	bool is_ours;
	unsigned int start_up_ms;
	double cpu_share, peak_mib, report_ms, lost_share, count_error;
};

static struct job *job;
static const char *workload, *report_path, *answer_path, *gate_path;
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
	static char text[1 << 20];
	const int fd = bench_ok(open(path, O_RDONLY | O_CLOEXEC));

	text[bench_ok(read(fd, text, sizeof(text) - 1))] = '\0';
	close(fd);
	return text;
}

/* The sum of the numbers that follow `label`. */
static double sum_after(const char *path, const char *label)
{
	double sum = 0;

	for (const char *next = read_text(path); (next = strstr(next, label));)
		sum += strtod(next += strlen(label), NULL);
	return sum;
}

static pid_t prepare_pingpong(void)
{
	return start(0, "read -r go <%s; exec %s pingpong %ld >%s", gate_path, workload,
		     round_trips, answer_path);
}

static struct bench_result work_pingpong(pid_t pid)
{
	bench_shell("echo >%s", gate_path);
	waitpid(pid, NULL, 0);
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

	bench_ok(bind(fd, (void *)&address, size) | getsockname(fd, (void *)&address, &size) |
		 close(fd));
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

static double larger(double first, double second)
{
	return first > second ? first : second;
}

static void take_figures(struct tool *tool, const struct bench_result *result,
			 const struct rusage *usage)
{
	const double cpu = (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1e9 +
			   (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1e3;
	const double switches = sum_after(report_path, "\"switches\":"),
		     error = 100 * (switches / (double)result->items - 1);

	tool->cpu_share = larger(tool->cpu_share, 100 * cpu / (double)result->ns);
	tool->peak_mib = larger(tool->peak_mib, (double)usage->ru_maxrss / 1024);
	tool->lost_share =
		larger(tool->lost_share,
		       100 * sum_after(report_path, "\"lost_records\":") / (4 * switches));
	tool->count_error = larger(tool->count_error, larger(error, -error));
}

static struct bench_result run_traced(void *context)
{
	struct tool *tool = context;
	const pid_t target = job->prepare();
	struct rusage usage;

	usleep(50000);
	unlink(report_path);

	const pid_t pid = start(1, "exec >/dev/null 2>&1 %s %d", tool->command, target);

	usleep(tool->start_up_ms * 1000);

	struct bench_result result = job->work(target);
	const uint64_t ended = bench_now();

	kill(pid, SIGINT);
	while (tool->is_ours && !strchr(read_text(report_path), '\n') &&
	       bench_now() - ended < 10000000000)
		usleep(1000);
	tool->report_ms = larger(tool->report_ms, (double)(bench_now() - ended) / 1e6);
	wait4(pid, NULL, 0, &usage);
	if (tool->is_ours)
		take_figures(tool, &result, &usage);
	result.ns = result.ns > job->untraced_ns ? result.ns - job->untraced_ns : 1;
	return result;
}

/* The limit: this program again, reading SWITCH records and doing nothing with them. */
static int read_switches(pid_t pid)
{
	const struct perfring_capture_options alone = { sizeof(alone), .no_side_band = true };
	struct perfring_capture *capture;
	struct perfring_record record;
	struct perfring_attr attr;

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.context_switch = 1;
	bench_ok(perfring_capture_new(&capture, &alone, &bench_error));
	bench_ok(perfring_capture_add(capture, &attr, NULL, &bench_error));
	bench_ok(perfring_capture_attach_process(capture, pid, &bench_error));
	while (perfring_stream_next(perfring_capture_stream(capture), &record, -1, NULL) > 0)
		continue;
	return 0;
}

static __attribute__((format(printf, 1, 2))) const char *text(const char *format, ...)
{
	char *made;
	va_list args;

	va_start(args, format);
	bench_ok(vasprintf(&made, format, args));
	va_end(args);
	return made;
}

static struct tool sleeptrace(const char *options)
{
	return (struct tool){ text("%s %s -f json -o %s -p", bench_built("examples/sleeptrace"),
				   options, report_path),
			      true, 300 };
}

static void print_figures(const struct tool *tool, double most_lost, double most_mib)
{
	bench_figure("worst: sleeptrace's own CPU time", tool->cpu_share, "% of the run", 0);
	bench_figure("worst: records lost", tool->lost_share, "%", most_lost);
	bench_figure("worst: switches against the kernel's", tool->count_error, "% off", 0);
	bench_figure("worst: from the end to the report", tool->report_ms, "ms", 200);
	bench_figure("worst: peak memory, less the rings", tool->peak_mib, "MiB", most_mib);
}

static void race(const char *title, struct job *chosen, const char *self)
{
	struct tool ours = sleeptrace("");
	struct tool perf = {
		text("perf record -q -B -N --no-bpf-event -e cs -c1 -g --switch-events -o %s -p",
		     bench_scratch("overhead.data")),
		false, 500
	};
	struct tool offcputime = { "offcputime -p", false, 1000 };
	struct tool bare = { self, false, 100 };

	job = chosen;
	bench_run(&(struct bench_race){
		title, "switch", ROUNDS, NULL, run_untraced,
		.contenders = {
			{ "sleeptrace", BENCH_OURS, run_traced, 0, &ours },
			{ "perf record -e cs -c1 -g", BENCH_PEER, run_traced, 2, &perf },
			{ "offcputime", BENCH_PEER, run_traced, 1, &offcputime },
			{ "SWITCH records alone", BENCH_LIMIT, run_traced, 0, &bare },
		} });
	print_figures(&ours, 1e-9, 100);
}

static void run_once(const char *title, const char *options, double most_lost, double most_mib)
{
	struct tool tool = sleeptrace(options);

	run_untraced(NULL);

	const struct bench_result result = run_traced(&tool);

	printf("\n%s\n", title);
	bench_figure("added to each switch", (double)result.ns / (double)result.items, "ns", 0);
	print_figures(&tool, most_lost, most_mib);
}

/* The time of the folded lines that pass through `site`, in nanoseconds. */
static double reported(const char *site)
{
	double sum = 0;

	for (const char *next = read_text(report_path); (next = strstr(next, site)); next++)
		sum += 1000 * strtod(memrchr(next, ' ', strcspn(next, "\n")), NULL);
	return sum;
}

/* Each site's share of its group, against the program's own clock. */
static void measure_accuracy(void)
{
	static const struct {
		const char *what, *sites[3];
	} groups[] = {
		{ "alternating sites, and one long sleep",
		  { "ask_quickly", "ask_slowly", "ask_once" } },
		{ "a quiet thread beside them", { "beside_briefly", "beside_longer" } },
		{ "a quiet phase after them", { "after_briefly", "after_longer" } },
	};

	bench_shell("taskset -c 1 %s -f folded -o %s %s mixed 50000 >%s 2>/dev/null",
		    bench_built("examples/sleeptrace"), report_path, workload, answer_path);
	printf("\nSampled stacks against the program's own clock: the worst site\n");
	for (size_t i = 0; i < PFR_COUNT(groups); i++) {
		double ours[3] = { 0 }, truth[3] = { 0 }, worst = 0;

		for (size_t site = 0; site < 3 && groups[i].sites[site]; site++) {
			ours[site] = reported(groups[i].sites[site]);
			truth[site] = sum_after(answer_path, groups[i].sites[site]);
		}
		for (size_t site = 0; site < 3; site++) {
			const double gap = ours[site] / (ours[0] + ours[1] + ours[2]) -
					   truth[site] / (truth[0] + truth[1] + truth[2]);

			worst = larger(worst, 100 * larger(gap, -gap));
		}
		bench_figure(groups[i].what, worst, "points off", 3);
	}
}

int main(int argc, char **argv)
{
	struct job pingpong = { prepare_pingpong, work_pingpong },
		   redis = { prepare_redis, work_redis };

	if (argc > 1)
		return read_switches((pid_t)strtol(argv[1], NULL, 10));
	workload = bench_built("tests/sleeptrace/workload");
	report_path = bench_scratch("report");
	answer_path = bench_scratch("answer");
	gate_path = bench_scratch("gate");
	bench_shell("mkfifo %s", gate_path);
	bench_pin(1);

	race("Added to each switch: two threads pass a byte", &pingpong, argv[0]);
	run_once("The same with --exact", "--exact", 0.1, 0);
	round_trips *= 10;
	run_once("The same by default, ten times as long", "", 1e-9, 100);
	measure_accuracy();
	race("Added to each switch: redis-server under redis-benchmark", &redis, argv[0]);
	kill(server, SIGTERM);
	waitpid(server, NULL, 0);
	return 0;
}
