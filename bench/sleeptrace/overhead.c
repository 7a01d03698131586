// SPDX-License-Identifier: MIT
/*
 * usage: overhead threads|redis|deep|crowd|bystander
 * What tracing adds to each context switch, of several kinds of program.
 */
#include <string.h>

#include "race.h"

#define RELAY_SWITCHES 40000
#define REDIS_SWITCHES 6000

#define BPF_TOOLS                                                                                  \
	&tool_sleeptrace, &tool_no_wakers, &tool_offcputime, &tool_perf_off_cpu, &tool_empty_hooks
#define PERF_TOOLS &tool_perf_source, &tool_perf_source_exact, &tool_perf_switches

static void race_threads(void)
{
	const struct program relay = program_start_relay(2, 0);

	race_run(&(struct race){ .title = "two threads without frame pointers",
				 .target = &relay,
				 .switches = RELAY_SWITCHES,
				 .seconds = 50,
				 .tools = { BPF_TOOLS, PERF_TOOLS } });
	program_stop(&relay);
}

static void race_redis(void)
{
	const struct program redis = program_start_redis();

	race_run(&(struct race){ .title = "redis-server with one client",
				 .target = &redis,
				 .switches = REDIS_SWITCHES,
				 .seconds = 60,
				 .tools = { BPF_TOOLS, PERF_TOOLS } });
	program_stop(&redis);
}

/* The peers walk a deep stack only if it has frame pointers. */
static void race_deep(void)
{
	const struct program with = program_start_relay(2, RELAY_DEEP | RELAY_FRAME_POINTERS);
	const struct program without = program_start_relay(2, RELAY_DEEP);

	race_run(&(struct race){ .title = "40 frames with frame pointers",
				 .target = &with,
				 .switches = RELAY_SWITCHES,
				 .seconds = 20,
				 .tools = { &tool_sleeptrace, &tool_no_wakers, &tool_offcputime,
					    &tool_perf_off_cpu } });
	race_run(&(struct race){ .title = "40 frames without frame pointers",
				 .target = &without,
				 .switches = RELAY_SWITCHES,
				 .seconds = 6,
				 .tools = { &tool_sleeptrace, &tool_empty_hooks } });
	program_stop(&with);
	program_stop(&without);
}

static void race_crowd(void)
{
	const struct program relay = program_start_relay(1000, 0);

	race_run(&(struct race){ .title = "1,000 threads without frame pointers",
				 .target = &relay,
				 .switches = RELAY_SWITCHES,
				 .seconds = 25,
				 .tools = { &tool_sleeptrace, &tool_no_wakers, &tool_offcputime,
					    &tool_perf_off_cpu } });
	program_stop(&relay);
}

static void race_bystander(void)
{
	const struct program traced = program_start_relay(2, 0);
	const struct program untraced = program_start_relay(2, 0);

	race_run(&(struct race){ .title = "two untraced threads, while a traced program waits",
				 .target = &traced,
				 .bystander = &untraced,
				 .switches = RELAY_SWITCHES,
				 .seconds = 22,
				 .tools = { &tool_sleeptrace, &tool_empty_hooks } });
	program_stop(&traced);
	program_stop(&untraced);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} races[] = {
		{ "threads", race_threads }, { "redis", race_redis },	      { "deep", race_deep },
		{ "crowd", race_crowd },     { "bystander", race_bystander },
	};

	bench_pin(TOOL_CPU);
	for (size_t i = 0; i < PFR_COUNT(races); i++) {
		if (argc == 2 && strcmp(argv[1], races[i].name) == 0) {
			races[i].run();
			return 0;
		}
	}
	bench_fail("usage: overhead threads|redis|deep|crowd|bystander");
}
