// SPDX-License-Identifier: MIT
/* Counts events over a command, with its threads and children. The counts go to stderr. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <perfring/event.h>
#include <perfring/task.h>

#define USAGE                                                                                      \
	"usage: count [-a] [-e EVENT[,EVENT...]] -- COMMAND...\n"                                  \
	"       count --list\n"                                                                    \
	"  -a  count every task while the command runs\n"

static struct perfring_error error;

static int check(int result, int status)
{
	if (result < 0) {
		fprintf(stderr, "count: %s\n", error.message);
		exit(status);
	}
	return result;
}

static int print_event(const struct perfring_event_info *event, void *out)
{
	fprintf(out, "%s%s%s\n", event->name, *event->description ? "\t" : "", event->description);
	return 0;
}

static void print_count(const struct perfring_attr *attr, const struct perfring_count *count)
{
	const bool is_time =
		attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;

	if (count->counted)
		fprintf(stderr, "%18.*f", attr->scale != 0 ? 2 : 0, count->scaled);
	else
		fprintf(stderr, "%18s", "not counted");
	fprintf(stderr, " %-6s %s", is_time ? "ns" : attr->unit, attr->name);
	if (count->counted && count->time_running < count->time_enabled)
		fprintf(stderr, "  (%llu counted in %.1f%% of the time)",
			(unsigned long long)count->value,
			100.0 * (double)count->time_running / (double)count->time_enabled);
	if (count->partial)
		fputs("  (not counted on every CPU)", stderr);
	fputc('\n', stderr);
}

static int run(const char *events, char **argv, bool system_wide)
{
	struct perfring_attr *attrs;
	struct perfring_command *command;
	struct perfring_counters *counters;
	const size_t count = (size_t)check(perfring_attr_parse_list(&attrs, events, &error), 2);

	check(perfring_command_new(&command, argv, &error), 1);
	const struct perfring_counters_options options = {
		.size = sizeof(options),
		.pid = system_wide ? 0 : perfring_command_pid(command),
		.system_wide = system_wide,
		.inherit = true,
		.on_exec = true,
	};
	check(perfring_counters_new(&counters, attrs, count, &options, &error), 1);

	signal(SIGINT, SIG_IGN); /* Ctrl-C ends the command, and the counts still come */
	check(perfring_command_run(command, &error), 127);
	const int status = check(perfring_command_wait(command, &error), 1);
	struct perfring_count *counts = calloc(count, sizeof(*counts));

	if (!counts) {
		fputs("count: out of memory\n", stderr);
		exit(1);
	}
	check(perfring_counters_read(counters, counts, &error), 1);
	for (size_t i = 0; i < count; i++)
		print_count(&attrs[i], &counts[i]);

	free(counts);
	perfring_counters_free(counters);
	perfring_command_free(command);
	free(attrs);
	return status;
}

int main(int argc, char **argv)
{
	static const struct option names[] = { { "list", 0, NULL, 'l' },
					       { "help", 0, NULL, 'h' },
					       { 0 } };
	static char events[1 << 16];
	bool system_wide = false;
	size_t used = 0;

	for (int option; (option = getopt_long(argc, argv, "+ae:h", names, NULL)) != -1;) {
		if (option == 'l')
			return check(perfring_event_list(PERFRING_EVENTS_ALL, print_event, stdout,
							 &error),
				     1);
		if (option == 'h')
			return fputs(USAGE, stdout) < 0;
		if (option == 'a')
			system_wide = true;
		else if (option == 'e' && used < sizeof(events))
			used += (size_t)snprintf(events + used, sizeof(events) - used, ",%s",
						 optarg);
		else
			optind = argc;
	}
	if (optind >= argc || used >= sizeof(events)) {
		fputs(used < sizeof(events) ? USAGE : "count: the events are over 64 KiB\n",
		      stderr);
		return 2;
	}
	return run(used ? events + 1 : "task-clock,context-switches,cpu-migrations,page-faults",
		   argv + optind, system_wide);
}
