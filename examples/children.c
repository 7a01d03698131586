// SPDX-License-Identifier: MIT
/* What each thread and child of a command counted, from the READ records written as they exit. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <perfring/perfring.h>

#include "tally.h"
#include "text.h"

static struct perfring_error error;

struct child {
	pid_t tid;
	char name[16];
};

/* A task writes one READ for each CPU, after its EXIT. */
static int add_read(struct tally *children, struct perfring_system *system,
		    const struct perfring_read *read)
{
	const char *name = perfring_system_thread_name(system, read->tid);
	struct child child = { read->tid, "" };

	strncat(child.name, name ? name : "?", sizeof(child.name) - 1);

	struct tally_entry *entry = tally_get(children, &child, sizeof(child));

	if (entry)
		entry->sum += perfring_values_get(&read->values, 0).value;
	return entry ? 0 : out_of_memory(&error);
}

static void report(const struct tally *children, uint64_t forks, uint64_t total, const char *event)
{
	uint64_t rest = total;

	for (size_t i = 0; i < children->count; i++) {
		const struct child *child = (const void *)children->entries[i]->key;

		printf("%16" PRIu64 "  %7d  ", children->entries[i]->sum, child->tid);
		text_write(stdout, child->name, TEXT_TERMINAL);
		putchar('\n');
		rest -= children->entries[i]->sum;
	}
	if (children->count == forks)
		printf("%16" PRIu64 "  the command itself\n", rest);
	else
		printf("%" PRIu64 " of %" PRIu64
		       " threads and children wrote no READ record: they still run, or "
		       "this kernel writes none at exit.\n",
		       forks - children->count, forks);
	printf("%16" PRIu64 "  %s in all\n", total, event);
}

static int run(struct perfring_capture *capture, struct perfring_system *system, const char *event,
	       char **command)
{
	struct tally children = { 0 };
	struct perfring_record record;
	struct perfring_value total;
	struct perfring_attr attr;
	uint64_t forks = 0;
	int ret = perfring_attr_parse(&attr, event, &error);

	attr.inherit_stat = 1;
	if (ret < 0 || perfring_capture_add(capture, &attr, NULL, &error) < 0 ||
	    perfring_capture_spawn(capture, command, &error) < 0)
		return -1;
	while (ret >= 0 && (ret = perfring_stream_next(perfring_capture_stream(capture), &record,
						       -1, &error)) > 0) {
		forks += record.type == PERF_RECORD_FORK;
		ret = record.type == PERF_RECORD_READ
			      ? add_read(&children, system, &record.read)
			      : perfring_system_update(system, &record, &error);
	}
	if (ret == 0 && (ret = perfring_capture_read(capture, 0, &total, &error)) == 0)
		report(&children, forks, total.value, event);
	tally_free(&children);
	return ret < 0 ? ret : perfring_capture_wait(capture, &error);
}

int main(int argc, char **argv)
{
	const bool has_event = argc > 2 && strcmp(argv[1], "-e") == 0;
	char **command = argv + (has_event ? 3 : 1);
	struct perfring_capture *capture = NULL;
	struct perfring_system *system = NULL;
	int status = -1;

	command += *command && strcmp(*command, "--") == 0;
	if (!*command) {
		fputs("usage: children [-e EVENT] -- COMMAND...\n", stderr);
		return 2;
	}
	if (perfring_capture_new(&capture, NULL, &error) == 0 &&
	    perfring_system_new(&system, NULL, &error) == 0)
		status = run(capture, system, has_event ? argv[2] : "task-clock:u", command);
	if (status < 0)
		fprintf(stderr, "children: %s\n", error.message);
	perfring_system_free(system);
	perfring_capture_free(capture);
	return status < 0 ? 1 : status;
}
