/* SPDX-License-Identifier: MIT */
/* Child processes, and the text that they and /proc give. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include <sys/types.h>

#include "../harness.h"

/* Traced programs run on one CPU, and the tools and the benchmark on another. */
#define PROGRAM_CPU 0
#define TOOL_CPU 1

/* Runs a shell command that dies with us. `channel`, unless it is -1, is its input and output. */
pid_t process_start(int cpu, int channel, const char *command);

/* The CPU time of all its threads so far, in nanoseconds. */
uint64_t process_cpu_time(pid_t pid);

/* These return a file's text, which lasts until the next call of either. */
const char *read_text(const char *path);
const char *read_proc(pid_t pid, const char *name);

/* The sum of the numbers that follow `label`. */
double sum_after(const char *text, const char *label);

#endif
