// SPDX-License-Identifier: MIT
/* What sleeptrace itself takes while it traces: CPU time, memory and descriptors. */
#include <dirent.h>
#include <limits.h>
#include <string.h>

#include "trial.h"

#define SWITCHES 300000
#define BUSY_RATE 300000 /* switches a second */
#define MEBIBYTE (1024.0 * 1024)

struct holdings {
	double descriptors;
	double own_bytes;    /* its peak RSS, without the next */
	double kernel_bytes; /* rings, and BPF maps and programs, whether touched or not */
};

static void add_descriptors(struct holdings *holdings, pid_t pid)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/fdinfo", pid);

	DIR *folder = opendir(path);

	if (!folder)
		bench_fail("cannot open %s", path);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		snprintf(path, sizeof(path), "fdinfo/%s", entry->d_name);
		holdings->descriptors++;
		holdings->kernel_bytes += sum_after(read_proc(pid, path), "memlock:");
	}
	closedir(folder);
}

/* The sum of one field of smaps over the mappings that have this name. */
static double mapped_bytes(const char *smaps, const char *name, const char *field)
{
	double sum = 0;

	for (const char *next = smaps; (next = strstr(next, name)); next++) {
		const char *line = strstr(next, field);
		double kib;

		if (!line || sscanf(line + strlen(field), "%lf", &kib) != 1)
			bench_fail("smaps has no %s", field);
		sum += 1024 * kib;
	}
	return sum;
}

static struct holdings read_holdings(pid_t pid)
{
	const double peak = 1024 * sum_after(read_proc(pid, "status"), "VmHWM:");
	const char *smaps = read_proc(pid, "smaps");
	struct holdings holdings = {
		.own_bytes = peak - mapped_bytes(smaps, "[perf_event]", "\nRss:") -
			     mapped_bytes(smaps, "bpf-map", "\nRss:"),
		.kernel_bytes = mapped_bytes(smaps, "[perf_event]", "\nSize:"),
	};

	add_descriptors(&holdings, pid);
	return holdings;
}

struct figures {
	struct bench_series cpu_ns, cpu_share, rate, ending_ms;
	struct bench_series descriptors, early_mib, total_mib, kernel_mib;
	struct tallies tallies;
};

static double total_mib(struct holdings holdings)
{
	return (holdings.own_bytes + holdings.kernel_bytes) / MEBIBYTE;
}

/* The end is timed with the work, since records still wait then. This is what it takes alone. */
static double cpu_time_of_ending(const struct tool *tool, const struct program *target)
{
	struct trial idle = trial_start(tool, target);

	trial_end(&idle);
	return (double)idle.later_cpu_ns;
}

static void measure_once(struct figures *figures, const struct tool *tool,
			 const struct program *target)
{
	const double ending = cpu_time_of_ending(tool, target);
	struct trial trial = trial_start(tool, target);

	trial_work(&trial, SWITCHES / 10);
	bench_add(&figures->early_mib, total_mib(read_holdings(trial.pid)));
	trial_work(&trial, SWITCHES - SWITCHES / 10);

	const struct holdings holdings = read_holdings(trial.pid);
	const struct work work = trial.output.work;

	trial_end(&trial);

	const double cpu_ns = ((double)trial.later_cpu_ns - ending) / (double)work.switches;

	bench_add(&figures->cpu_ns, cpu_ns);
	bench_add(&figures->cpu_share, 100 * cpu_ns * BUSY_RATE / 1e9);
	bench_add(&figures->rate, 1e9 * (double)work.switches / (double)work.ns);
	bench_add(&figures->ending_ms, (double)trial.ending_ns / 1e6);
	bench_add(&figures->descriptors, holdings.descriptors);
	bench_add(&figures->total_mib, total_mib(holdings));
	bench_add(&figures->kernel_mib, holdings.kernel_bytes / MEBIBYTE);
	tallies_add(&figures->tallies, &trial);
}

static void measure(const struct tool *tool, unsigned int threads, unsigned int seconds)
{
	const struct program relay = program_start_relay(threads, 0);
	struct figures figures = { .cpu_ns.count = 0 };
	const uint64_t start = bench_now();

	for (size_t round = 0; bench_has_time(round, start, seconds); round++)
		measure_once(&figures, tool, &relay);
	program_stop(&relay);

	printf("\nThe tracer itself: %s, on %u threads\n", tool->name, threads);
	bench_print_series("CPU time, less its start-up and exit", &figures.cpu_ns, "ns/switch");
	bench_print_series("the same, scaled to 300,000 switches a second", &figures.cpu_share,
			   "% of a CPU");
	bench_print_series("the rate in these runs", &figures.rate, "switches/s");
	bench_print_series("descriptors", &figures.descriptors, "open");
	bench_print_series("peak memory with rings and maps", &figures.total_mib, "MiB");
	bench_print_series("the same after a tenth of the run", &figures.early_mib, "MiB");
	bench_print_series("rings and maps alone", &figures.kernel_mib, "MiB");
	bench_print_series("from SIGINT to its exit, with the report", &figures.ending_ms, "ms");
	tallies_print(&figures.tallies, "Its report");
}

int main(void)
{
	bench_pin(TOOL_CPU);
	measure(&tool_sleeptrace, 2, 7);
	measure(&tool_sleeptrace, 1000, 5);
	measure(&tool_perf_source, 2, 4);
	return 0;
}
