/* SPDX-License-Identifier: MIT */
/* One run of a tool: it attaches to a waiting program, and is interrupted after the work. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "tools.h"

struct trial {
	const struct tool *tool;
	pid_t pid;
	struct output output;
	uint64_t start_up_cpu_ns;
	/* These are known after the end. */
	uint64_t later_cpu_ns; /* all but the start-up */
	uint64_t ending_ns;    /* from SIGINT to its exit */
};

/* What the output of several trials of a tool says. */
struct tallies {
	struct bench_series seen_share, sleep_share, skipped_share, lost_records;
};

/* Returns when the tool has attached. */
struct trial trial_start(const struct tool *tool, const struct program *target);

struct work trial_work(struct trial *trial, uint64_t switches);

/* Exits unless the tool ends well, and its output shows the work. */
void trial_end(struct trial *trial);

void tallies_add(struct tallies *tallies, const struct trial *trial);
void tallies_print(const struct tallies *tallies, const char *name);

#endif
