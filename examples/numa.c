// SPDX-License-Identifier: MIT
/* How many of a command's loads from memory another NUMA node serves: `numa -- COMMAND...`. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <perfring/event.h>
#include <perfring/task.h>

static struct perfring_error error;

static int check(int result, const char *context)
{
	if (result < 0) {
		fprintf(stderr, "numa: %s%s\n", context, error.message);
		exit(1);
	}
	return result;
}

/* node-loads are the local ones on Intel since Haswell; before, and elsewhere, they are all. */
static bool accesses_are_local(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/cpu/caps/pmu_name", "re");
	char name[32] = "";

	if (!file)
		file = fopen("/sys/bus/event_source/devices/cpu_core/caps/pmu_name", "re");
	if (!file)
		return false;
	const bool is_named = fscanf(file, "%31s", name) == 1;

	fclose(file);
	return is_named && !strstr("nehalem westmere sandybridge ivybridge", name);
}

static void report(const struct perfring_count *accesses, const struct perfring_count *misses)
{
	const double remote = misses->scaled;
	const double rest = accesses->scaled - (accesses_are_local() ? 0 : remote);
	const double local = rest > 0 ? rest : 0;

	if (!accesses->counted || local + remote == 0)
		fprintf(stderr, "no loads from memory were counted\n");
	else
		fprintf(stderr, "%16.0f  local loads\n%16.0f  remote loads (%.1f%%)\n", local,
			remote, 100 * remote / (local + remote));
}

int main(int argc, char **argv)
{
	char **words = argv + 1 + (argc > 1 && strcmp(argv[1], "--") == 0);
	struct perfring_command *command;
	struct perfring_counters *counters;
	struct perfring_attr attrs[2];
	struct perfring_count counts[2];

	if (argc < 2 || !*words || **words == '-') {
		fputs("usage: numa -- COMMAND...\n", stderr);
		return 2;
	}
	for (int i = 0; i < 2; i++) {
		perfring_attr_init_cache(
			&attrs[i], PERF_COUNT_HW_CACHE_NODE, PERF_COUNT_HW_CACHE_OP_READ,
			i ? PERF_COUNT_HW_CACHE_RESULT_MISS : PERF_COUNT_HW_CACHE_RESULT_ACCESS);
		attrs[i].exclude_kernel = 1;
		attrs[i].joins_group = i > 0; /* so that both cover the same time */
	}
	check(perfring_command_new(&command, words, &error), "");
	const struct perfring_counters_options options = {
		.size = sizeof(options),
		.pid = perfring_command_pid(command),
		.inherit = true,
		.on_exec = true,
	};
	check(perfring_counters_new(&counters, attrs, 2, &options, &error),
	      "local and remote loads cannot be counted here: ");

	signal(SIGINT, SIG_IGN);
	check(perfring_command_run(command, &error), "");
	const int status = check(perfring_command_wait(command, &error), "");

	check(perfring_counters_read(counters, counts, &error), "");
	report(&counts[0], &counts[1]);
	perfring_counters_free(counters);
	perfring_command_free(command);
	return status;
}
