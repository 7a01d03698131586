// SPDX-License-Identifier: MIT
/* Attaching to a process with many threads: from the start until its events are on. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/perfring.h>

#include "harness.h"

static pid_t target;

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void await_byte(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		bench_fail("a child ended before it was ready");
}

static void start_target(int threads)
{
	pthread_attr_t small;
	pthread_t thread;
	int ready[2];

	bench_ok(pipe(ready));
	target = fork();
	if (target == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pthread_attr_init(&small);
		pthread_attr_setstacksize(&small, 256 << 10);
		for (int i = 1; i < threads; i++)
			bench_ok(-pthread_create(&thread, &small, idle, NULL));
		bench_ok(write(ready[1], "", 1));
		_exit(idle(NULL) != NULL);
	}
	close(ready[1]);
	await_byte(ready[0]);
	close(ready[0]);
}

/* This program again, as a tool that attaches, says so, and stops. */
static int be_tool(pid_t pid)
{
	struct perfring_capture *capture;
	struct perfring_attr attr;

	bench_ok(perfring_attr_parse(&attr, "cpu-clock", &bench_error));
	perfring_attr_set_frequency(&attr, 999);
	bench_ok(perfring_capture_new(&capture, NULL, &bench_error));
	bench_ok(perfring_capture_add(capture, &attr, NULL, &bench_error));
	bench_ok(perfring_capture_attach_process(capture, pid, &bench_error));
	bench_ok(write(STDOUT_FILENO, "", 1));
	perfring_capture_free(capture);
	return 0;
}

/* Times a command up to the first byte that it prints. */
static struct bench_result run(void *command)
{
	const uint64_t start = bench_now();
	FILE *output = popen(command, "re");

	if (!output)
		bench_fail("cannot run %s", (const char *)command);
	await_byte(fileno(output));

	const uint64_t ns = bench_now() - start;

	pclose(output);
	return (struct bench_result){ .items = 1, .ns = ns };
}

static void race(const char *self, int threads, double goal)
{
	char ours[4200], perf[4200], title[100];

	start_target(threads);
	snprintf(ours, sizeof(ours), "exec %s %d", self, target);
	/* perf starts its command once its events are on. */
	snprintf(perf, sizeof(perf),
		 "exec perf record -q -B -N --no-bpf-event -e cpu-clock -F 999 -o %s -p %d -- echo",
		 bench_scratch("attach.data"), target);
	snprintf(title, sizeof(title), "Attach to %d threads, %s library", threads,
		 bench_linkage());
	bench_run(&(struct bench_race){
		title, "attach", 7,
		.contenders = {
			{ "perfring_capture_attach_process", BENCH_OURS, run, 0, ours },
			{ "perf record -p", BENCH_PEER, run, goal, perf },
		} });
	kill(target, SIGKILL);
	waitpid(target, NULL, 0);
}

int main(int argc, char **argv)
{
	struct rlimit limit;

	if (argc > 1)
		return be_tool((pid_t)strtol(argv[1], NULL, 10));
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	race(argv[0], 4, 0);
	race(argv[0], 2000, 2);
	return 0;
}
