/* SPDX-License-Identifier: MIT */
/* One run of a tool: it attaches to a waiting program, and is interrupted after the work. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include "tools.h"

struct session {
	const struct tool *tool;
	pid_t pid;
	struct output output;
	uint64_t start_up_cpu_ns;
	/* These are known after the end. */
	uint64_t later_cpu_ns; /* all but the start-up */
	uint64_t ending_ns;    /* from SIGINT to its exit */
};

/* What the output of several sessions of a tool says. */
struct tallies {
	struct bench_series seen_share, sleep_share, skipped_share, lost_records;
};

/* Returns when the tool has attached. */
struct session session_start(const struct tool *tool, const struct program *target);

struct work session_work(struct session *session, uint64_t switches);

/* Exits unless the tool ends well, and its output shows the work. */
void session_end(struct session *session);

void tallies_add(struct tallies *tallies, const struct session *session);
void tallies_print(const struct tallies *tallies, const char *name);

#endif
