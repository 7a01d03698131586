/* SPDX-License-Identifier: MIT */
/* Running sleeptrace on the workload, and reading what both say. */
#ifndef TESTS_SLEEPTRACE_REPORT_H
#define TESTS_SLEEPTRACE_REPORT_H

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/need-bpf.h"

#define MILLISECOND 1e6

/* Of the last `run`: the file "report" in the scratch folder, stdout and stderr. */
extern char *report, *answer, *complaints;

/*
 * Runs a shell command in the scratch folder and returns its status. It can use $S for sleeptrace,
 * $W for the workload, and $TRACE for sleeptrace with its report going to that file.
 */
int run(const char *format, ...) PFR_PRINTF(1);

/*
 * Without this call sleeptrace takes the best source on the host, and in a guest the best but BPF,
 * whose programs are slow to load there. Call it before the first `run`, with a test's case: 0
 * keeps BPF from sleeptrace, and 1 needs it.
 */
void choose_source(int with_bpf);
void choose_source_but_bpf_only_on_host(int with_bpf);

/* Fails the test unless the command succeeds. */
#define MUST_RUN(...)                                                                              \
	ck_assert_msg(run(__VA_ARGS__) == 0, "failed: %.1500s%.1500s", complaints, answer)
#define ASSERT_HAS(text, words)                                                                    \
	ck_assert_msg(strstr(text, words), "no \"%s\" in: %.3000s", words, text)
#define ASSERT_LACKS(text, words)                                                                  \
	ck_assert_msg(!strstr(text, words), "\"%s\" in: %.3000s", words, text)

/* Nanoseconds: by the report's folded lines that match a shell pattern, and by the workload. */
double folded(const char *pattern);
double own_clock(const char *site);

/* Asserts that the two agree on a site within `tolerance`, a fraction. */
void assert_site(const char *site, double tolerance);

/* The first number named `name` after the first `anchor` in the JSON report. */
double json_number(const char *anchor, const char *name);

/* The sum of the numbers that follow `label` in the report. */
double sum_of(const char *label);

/* Starts the workload untraced. It is killed when the test ends. */
pid_t start_workload(const char *mode);

/* Runs the rest of the test as nobody, at this perf_event_paranoid level; skips where it cannot. */
void become_user(int paranoid);

#endif
