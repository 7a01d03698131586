// SPDX-License-Identifier: MIT
/* How many of a command's loads from memory another NUMA node serves: `numa -- COMMAND...`. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <perfring/event.h>
#include <perfring/task.h>

/* A pair for each type of core that the library allows. */
#define MOST_EVENTS 16

static struct perfring_error error;

static int check(int result, const char *context)
{
	if (result < 0) {
		fprintf(stderr, "numa: %s%s\n", context, error.message);
		exit(1);
	}
	return result;
}

/* Two events in one group, so that both cover the same time. The second counts remote loads. */
struct events {
	const char *names;
	bool first_is_local; /* if not, it counts all loads from memory */
};

/* Opens a file of /proc or /sys, from where the library reads them too. */
static FILE *open_in(const char *variable, const char *usual, const char *path)
{
	const char *root = getenv(variable);
	char whole[4096];

	snprintf(whole, sizeof(whole), "%s/%s", root && *root ? root : usual, path);
	return fopen(whole, "re");
}

/* The number in a line of /proc/cpuinfo such as "model : 49", or -1 if it is another line. */
static long number_of(const char *line, const char *key)
{
	if (strncmp(line, key, strlen(key)) != 0)
		return -1;
	line += strlen(key);
	line += strspn(line, " \t");
	return *line == ':' ? strtol(line + 1, NULL, 10) : -1;
}

static bool is_zen2_or_later(void)
{
	FILE *file = open_in("PERFRING_PROCFS", "/proc", "cpuinfo");
	bool is_amd = false;
	long family = -1, model = -1;
	char line[256];

	if (!file)
		return false;
	while (model < 0 && fgets(line, sizeof(line), file)) {
		if (strstr(line, "AuthenticAMD"))
			is_amd = true;
		if (family < 0)
			family = number_of(line, "cpu family");
		model = number_of(line, "model");
	}
	fclose(file);
	return is_amd && (family > 0x18 || (family == 0x17 && model >= 0x30));
}

static bool is_haswell_or_later(void)
{
	FILE *file =
		open_in("PERFRING_SYSFS", "/sys", "bus/event_source/devices/cpu/caps/pmu_name");
	char name[32];

	if (!file)
		file = open_in("PERFRING_SYSFS", "/sys",
			       "bus/event_source/devices/cpu_core/caps/pmu_name");
	if (!file)
		return false;

	const bool is_named = fscanf(file, "%31s", name) == 1;

	fclose(file);
	return is_named && !strstr("nehalem westmere sandybridge ivybridge", name);
}

static bool exist(const char *names)
{
	struct perfring_attr *attrs;
	const int count = perfring_attr_parse_list(&attrs, names, NULL);

	free(attrs);
	return count > 0;
}

/* The kernel has no generic event for remote loads on Zen and on Arm. */
static struct events choose_events(void)
{
	static const char *const arm[] = { "{ll_cache_miss_rd,remote_access_rd}:u",
					   "{ll_cache_miss_rd,remote_access}:u" };

	/* Demand fills of the data cache, from DRAM or I/O of this node and of another. */
	if (is_zen2_or_later())
		return (struct events){ "{r0843,r4043}:u", true };
	for (size_t i = 0; i < sizeof(arm) / sizeof(arm[0]); i++)
		if (exist(arm[i]))
			return (struct events){ arm[i], false };
	return (struct events){ "{node-loads,node-load-misses}:u", is_haswell_or_later() };
}

/* There is one pair of counts, or one for each type of core. */
static void report(const struct perfring_count *counts, size_t count, bool first_is_local)
{
	double local = 0, remote = 0;
	bool is_partial = false;

	for (size_t i = 0; i + 1 < count; i += 2) {
		local += counts[i].scaled;
		remote += counts[i + 1].scaled;
		is_partial |= counts[i].partial || counts[i + 1].partial;
	}
	if (!first_is_local)
		local = local > remote ? local - remote : 0;
	if (local + remote == 0) {
		fputs("no loads from memory were counted\n", stderr);
		return;
	}
	fprintf(stderr, "%16.0f  local loads\n%16.0f  remote loads (%.1f%%)\n", local, remote,
		100 * remote / (local + remote));
	if (is_partial)
		fputs("some type of core does not count these, so its loads are missing\n", stderr);
}

int main(int argc, char **argv)
{
	char **words = argv + 1 + (argc > 1 && strcmp(argv[1], "--") == 0);
	struct perfring_command *command;
	struct perfring_counters *counters;
	struct perfring_attr *attrs;
	struct perfring_count counts[MOST_EVENTS];

	if (argc < 2 || !*words || **words == '-') {
		fputs("usage: numa -- COMMAND...\n", stderr);
		return 2;
	}

	const struct events events = choose_events();
	const size_t count =
		(size_t)check(perfring_attr_parse_list(&attrs, events.names, &error), "");

	if (count > MOST_EVENTS) {
		fputs("numa: too many PMUs have these events\n", stderr);
		free(attrs);
		return 1;
	}
	check(perfring_command_new(&command, words, &error), "");
	const struct perfring_counters_options options = {
		.size = sizeof(options),
		.pid = perfring_command_pid(command),
		.inherit = true,
		.on_exec = true,
	};
	check(perfring_counters_new(&counters, attrs, count, &options, &error),
	      "local and remote loads cannot be counted here: ");

	signal(SIGINT, SIG_IGN);
	check(perfring_command_run(command, &error), "");
	const int status = check(perfring_command_wait(command, &error), "");

	check(perfring_counters_read(counters, counts, &error), "");
	report(counts, count, events.first_is_local);
	perfring_counters_free(counters);
	perfring_command_free(command);
	free(attrs);
	return status;
}
