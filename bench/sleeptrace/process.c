// SPDX-License-Identifier: MIT
#include "process.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

pid_t process_start(int cpu, int channel, const char *command)
{
	fflush(stdout);

	const pid_t pid = bench_ok(fork());

	if (pid > 0)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGINT, SIG_DFL);
	bench_pin(cpu);
	if (channel >= 0) {
		dup2(channel, STDIN_FILENO);
		dup2(channel, STDOUT_FILENO);
	}
	_exit(execl("/bin/sh", "sh", "-c", command, (char *)NULL));
}

uint64_t process_cpu_time(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
		bench_fail("cannot read the CPU time of process %d", pid);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

const char *read_text(const char *path)
{
	static char *text;
	static size_t capacity;
	FILE *file = fopen(path, "re");

	if (!file)
		bench_fail("cannot open %s", path);

	const bool is_empty = getdelim(&text, &capacity, '\0', file) < 0;

	fclose(file);
	return is_empty ? "" : text;
}

const char *read_proc(pid_t pid, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return read_text(path);
}

double sum_after(const char *text, const char *label)
{
	double sum = 0;

	for (const char *next = text; (next = strstr(next, label)); next++)
		sum += strtod(next + strlen(label), NULL);
	return sum;
}
