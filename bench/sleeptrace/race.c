// SPDX-License-Identifier: MIT
/*
 * What a tool adds is small beside the drift of a virtual machine's speed. So each traced run is
 * short, and lies between two untraced ones. The tools take turns, and ratios are taken by round.
 */
#include "race.h"

#include <math.h>
#include <unistd.h>

#include "trial.h"

/* The kernel frees a tool's programs and events a little after it has gone. */
#define SETTLING_US 20000

struct results {
	struct bench_series untraced, added[BENCH_CONTENDERS];
	struct tallies tallies[BENCH_CONTENDERS];
};

static double per_switch(struct work work)
{
	return (double)work.ns / (double)work.switches;
}

/* An untimed run comes before each timed one, to fill the CPU's caches and the tool's. */
static uint64_t warm_up_size(const struct race *race)
{
	return race->switches / 8;
}

static double time_untraced_program(const struct race *race)
{
	const struct program *program = race->bystander ? race->bystander : race->target;

	program->work(program, warm_up_size(race));
	return per_switch(program->work(program, race->switches));
}

static double time_with_tool(const struct race *race, const struct tool *tool,
			     struct tallies *tallies)
{
	struct trial trial = trial_start(tool, race->target);

	trial_work(&trial, warm_up_size(race));

	const double ns = race->bystander ? time_untraced_program(race)
					  : per_switch(trial_work(&trial, race->switches));

	trial_end(&trial);
	tallies_add(tallies, &trial);
	usleep(SETTLING_US);
	return ns;
}

static void print_quartiles(const struct bench_series *series, int decimals, const char *unit)
{
	printf("%9.*f%s (%.*f to %.*f)", decimals, bench_quartile(series, 2), unit, decimals,
	       bench_quartile(series, 1), decimals, bench_quartile(series, 3));
}

static void print_times(const struct race *race, const struct results *results)
{
	static const char *const roles[] = { "ours", "peer", "limit" };

	printf("\nAdded to each switch: %s [%zu rounds; medians and quartiles]\n", race->title,
	       results->added[0].count);
	printf("  %-40s", "(a switch with no tool)");
	print_quartiles(&results->untraced, 0, " ns");
	putchar('\n');
	for (size_t i = 0; race->tools[i]; i++) {
		printf("  %-5s %-34s", roles[race->tools[i]->role], race->tools[i]->name);
		print_quartiles(&results->added[i], 0, " ns");
		printf("   [%s]\n", race->tools[i]->takes);
	}
}

static void print_ratio(const struct race *race, const struct results *results, size_t ours,
			size_t other)
{
	struct bench_series ratios = { .count = 0 };

	/* Noise can make the other's time negative, which must not count in our favour. */
	for (size_t round = 0; round < results->added[ours].count; round++) {
		const double divisor = results->added[other].values[round];

		bench_add(&ratios,
			  divisor > 0 ? results->added[ours].values[round] / divisor : HUGE_VAL);
	}
	printf("  %-32s / %-25s", race->tools[ours]->name, race->tools[other]->name);
	print_quartiles(&ratios, 2, "x");
	putchar('\n');
}

static void print_results(const struct race *race, const struct results *results)
{
	print_times(race, results);
	printf(" Ours over the others\n");
	for (size_t ours = 0; race->tools[ours]; ours++)
		for (size_t other = 0; race->tools[other]; other++)
			if (race->tools[ours]->role == BENCH_OURS &&
			    race->tools[other]->role != BENCH_OURS)
				print_ratio(race, results, ours, other);
	for (size_t i = 0; race->tools[i]; i++)
		tallies_print(&results->tallies[i], race->tools[i]->name);
}

void race_run(const struct race *race)
{
	struct results results = { .untraced.count = 0 };
	const uint64_t start = bench_now();
	double before = time_untraced_program(race);
	size_t tool_count = 0;

	while (race->tools[tool_count])
		tool_count++;
	for (size_t round = 0; bench_has_time(round, start, race->seconds); round++) {
		for (size_t turn = 0; turn < tool_count; turn++) {
			const size_t i = (round + turn) % tool_count;
			const double traced =
				time_with_tool(race, race->tools[i], &results.tallies[i]);
			const double after = time_untraced_program(race);

			bench_add(&results.added[i], traced - (before + after) / 2);
			before = after;
		}
		bench_add(&results.untraced, before);
	}
	print_results(race, &results);
}
