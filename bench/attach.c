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

#define MOST_THREADS 2000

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

/* Reads a stream to its end, and counts the threads of `pid` that it names. */
static uint64_t count_named_threads(struct perfring_stream *stream, pid_t pid)
{
	static pid_t seen[MOST_THREADS];
	struct perfring_record record;
	size_t count = 0;

	while (bench_ok(perfring_stream_next(stream, &record, -1, &bench_error)) > 0) {
		size_t i = 0;

		if (record.type != PERF_RECORD_COMM || record.comm.pid != pid)
			continue;
		while (i < count && seen[i] != record.comm.tid)
			i++;
		if (i == count && count < MOST_THREADS)
			seen[count++] = record.comm.tid;
	}
	return count;
}

/* This program again, as a tool that attaches, says so, and then says how many threads it got. */
static int be_tool(pid_t pid)
{
	struct perfring_capture *capture;
	struct perfring_attr attr;

	bench_ok(perfring_attr_parse(&attr, "cpu-clock", &bench_error));
	perfring_attr_set_frequency(&attr, 999);
	bench_ok(perfring_capture_new(&capture, NULL, &bench_error));
	bench_ok(perfring_capture_add(capture, &attr, NULL, &bench_error));
	bench_ok(perfring_capture_attach_process(capture, pid, &bench_error));
	bench_ok(write(STDOUT_FILENO, "\n", 1));

	struct perfring_stream *stream = perfring_capture_stream(capture);

	perfring_stream_stop(stream);
	printf("%ju\n", (uintmax_t)count_named_threads(stream, pid));
	perfring_capture_free(capture);
	return 0;
}

/* Times a command up to the first byte that it prints, and keeps the line after that in `rest`. */
static uint64_t time_first_byte(const char *command, char *rest, int capacity)
{
	const uint64_t start = bench_now();
	FILE *output = popen(command, "re");

	if (!output)
		bench_fail("cannot run %s", command);
	await_byte(fileno(output));

	const uint64_t ns = bench_now() - start;

	if (!fgets(rest, capacity, output))
		rest[0] = '\0';
	if (pclose(output) != 0)
		bench_fail("failed: %s", command);
	return ns;
}

static struct bench_result run_ours(void *command)
{
	char threads[32];
	const uint64_t ns = time_first_byte(command, threads, sizeof(threads));

	return (struct bench_result){ 1, strtoull(threads, NULL, 10), ns };
}

static struct bench_result run_perf(void *recording)
{
	/* perf starts its command once its events are on. */
	const char *command = bench_text(
		"exec perf record -q -B -N --no-bpf-event -e cpu-clock -F 999 -o %s -p %d -- echo",
		(const char *)recording, target);
	struct bench_result result = { .items = 1 };
	struct perfring_file *file;
	char nothing[2];

	result.ns = time_first_byte(command, nothing, sizeof(nothing));
	bench_ok(perfring_file_new(&file, recording, NULL, &bench_error));
	result.checksum = count_named_threads(perfring_file_stream(file), target);
	perfring_file_free(file);
	return result;
}

static void race(const char *self, int threads)
{
	const char *recording = bench_scratch("attach.data");

	start_target(threads);
	bench_run(&(struct bench_race){
		.title = bench_text("Attach to %d threads, %s library", threads, bench_linkage()),
		.item = "attach",
		.rounds = 7,
		.contenders = {
			{ "perfring_capture_attach_process", BENCH_OURS, run_ours,
			  bench_text("exec %s %d", self, target) },
			{ "perf record -p", BENCH_PEER, run_perf, (void *)recording,
			  "also starts a file, and describes the kernel in it" },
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
	race(argv[0], 4);
	race(argv[0], MOST_THREADS);
	return 0;
}
