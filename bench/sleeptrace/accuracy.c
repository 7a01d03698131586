// SPDX-License-Identifier: MIT
/* How far each source's share for a site is from what the program's own clock says. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "process.h"

#define GROUP_SITES 3

static const struct group {
	const char *what;
	const char *sites[GROUP_SITES];
} groups[] = {
	{ "alternating sites, and one long sleep", { "ask_quickly", "ask_slowly", "ask_once" } },
	{ "a quiet thread beside them", { "beside_briefly", "beside_longer" } },
	{ "a quiet phase after them", { "after_briefly", "after_longer" } },
};

static const char *const sources[] = { "bpf", "perf" };
static const char *report_path, *answer_path;

/* The time of the folded lines that pass through `site`, in nanoseconds. */
static double reported(const char *site)
{
	double sum = 0;

	for (const char *next = read_text(report_path); (next = strstr(next, site)); next++)
		sum += 1000 * strtod(memrchr(next, ' ', strcspn(next, "\n")), NULL);
	return sum;
}

/* The most that a site's share of its group differs from the program's own clock, in points. */
static double worst_error(const struct group *group)
{
	double ours[GROUP_SITES] = { 0 }, truth[GROUP_SITES] = { 0 };
	double our_total = 0, true_total = 0, worst = 0;

	for (size_t i = 0; i < GROUP_SITES && group->sites[i]; i++) {
		ours[i] = reported(group->sites[i]);
		truth[i] = sum_after(read_text(answer_path), group->sites[i]);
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

static void trace_workload(const char *source)
{
	bench_shell("%s --source %s -f folded -o %s %s mixed 30000 >%s 2>/dev/null",
		    bench_built("examples/sleeptrace"), source, report_path,
		    bench_built("tests/sleeptrace/workload"), answer_path);
}

int main(void)
{
	static struct bench_series errors[PFR_COUNT(sources)][PFR_COUNT(groups)];
	const uint64_t start = bench_now();

	report_path = bench_scratch("report");
	answer_path = bench_scratch("answer");
	bench_pin(TOOL_CPU);
	for (size_t round = 0; bench_has_time(round, start, 15); round++) {
		for (size_t source = 0; source < PFR_COUNT(sources); source++) {
			trace_workload(sources[source]);
			for (size_t i = 0; i < PFR_COUNT(groups); i++)
				bench_add(&errors[source][i], worst_error(&groups[i]));
		}
	}
	for (size_t source = 0; source < PFR_COUNT(sources); source++) {
		printf("\n--source %s against the program's own clock: the worst site\n",
		       sources[source]);
		for (size_t i = 0; i < PFR_COUNT(groups); i++)
			bench_print_series(groups[i].what, &errors[source][i], "points off");
	}
	return 0;
}
