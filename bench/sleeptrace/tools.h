/* SPDX-License-Identifier: MIT */
/* The tracers that are compared: how each is run, and how its output shows that it traced. */
#ifndef BENCH_TOOLS_H
#define BENCH_TOOLS_H

#include "program.h"

/* What a tool's output says, for the tools that count switches. */
struct counts {
	double switches;
	double sleeps;	/* the other switches are preemptions */
	double skipped; /* the sleeps that have no stack of their own */
	double lost_records;
};

struct output {
	const char *path;
	const struct program *target;
	struct work work; /* all that the target did while the tool was attached */
	struct counts counts;
};

struct tool {
	const char *name;
	enum bench_role role;
	const char *takes; /* what it gives for its cost */
	const char *built; /* its path in the build folder, if it is not installed */
	/* For the shell, after that path. $pid is the target, and $out the file to write. */
	const char *command;
	/* Fills `counts`, and returns whether the output shows the work. */
	bool (*check)(struct output *output);
};

extern const struct tool tool_sleeptrace, tool_no_wakers, tool_perf_source, tool_perf_source_exact;
extern const struct tool tool_offcputime, tool_perf_off_cpu, tool_perf_switches, tool_empty_hooks;

#endif
