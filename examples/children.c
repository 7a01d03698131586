// SPDX-License-Identifier: MIT
/* What each thread and child of a command counted, from the READ records written as they exit. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <perfring/perfring.h>

/* A task's READs, one for each CPU, come close together. */
#define MOST_EXITS_AT_ONCE 4096

struct child {
	pid_t tid;
	char name[16];
	uint64_t value;
};

static struct perfring_error error;
static struct child *children;
static size_t child_count, child_capacity;

static int check(int result)
{
	if (result < 0) {
		fprintf(stderr, "children: %s\n", error.message);
		exit(1);
	}
	return result;
}

static struct child *find_child(pid_t tid)
{
	for (size_t back = 1; back <= child_count && back <= MOST_EXITS_AT_ONCE; back++)
		if (children[child_count - back].tid == tid)
			return &children[child_count - back];
	return NULL;
}

static struct child *add_child(pid_t tid, const char *name)
{
	if (child_count == child_capacity) {
		child_capacity = 2 * child_capacity + 16;
		children = realloc(children, child_capacity * sizeof(*children));
	}
	if (!children) {
		fputs("children: out of memory\n", stderr);
		exit(1);
	}

	struct child *child = &children[child_count++];

	*child = (struct child){ .tid = tid };
	snprintf(child->name, sizeof(child->name), "%s", name ? name : "?");
	return child;
}

static void add_read(struct perfring_system *system, const struct perfring_read *read)
{
	struct child *child = find_child(read->tid);

	if (!child)
		child = add_child(read->tid, perfring_system_thread_name(system, read->tid));
	child->value += perfring_values_get(&read->values, 0).value;
}

static void report(uint64_t forks, uint64_t total, const char *event)
{
	uint64_t rest = total;

	for (size_t i = 0; i < child_count; i++) {
		printf("%16" PRIu64 "  %7d  ", children[i].value, children[i].tid);
		perfring_text_write(stdout, children[i].name);
		putchar('\n');
		rest -= children[i].value;
	}
	if (child_count == forks)
		printf("%16" PRIu64 "  the command itself\n", rest);
	else
		printf("%" PRIu64 " of %" PRIu64
		       " threads and children wrote no READ record: they still run, or "
		       "this kernel writes none at exit.\n",
		       forks - child_count, forks);
	printf("%16" PRIu64 "  %s in all\n", total, event);
}

static int run(const char *event, char **command)
{
	struct perfring_capture *capture;
	struct perfring_system *system;
	struct perfring_record record;
	struct perfring_value total;
	struct perfring_attr attr;
	uint64_t forks = 0;

	check(perfring_attr_parse(&attr, event, &error));
	attr.inherit_stat = 1;
	check(perfring_system_new(&system, NULL, &error));
	check(perfring_capture_new(&capture, NULL, &error));
	check(perfring_capture_add(capture, &attr, NULL, &error));
	check(perfring_capture_spawn(capture, command, &error));

	while (check(perfring_stream_next(perfring_capture_stream(capture), &record, -1, &error))) {
		check(perfring_system_update(system, &record, &error));
		if (record.type == PERF_RECORD_FORK)
			forks++;
		if (record.type == PERF_RECORD_READ)
			add_read(system, &record.read);
	}
	check(perfring_capture_read(capture, 0, &total, &error));
	report(forks, total.value, event);

	const int status = check(perfring_capture_wait(capture, &error));

	perfring_capture_free(capture);
	perfring_system_free(system);
	free(children);
	return status;
}

int main(int argc, char **argv)
{
	const bool has_event = argc > 2 && strcmp(argv[1], "-e") == 0;
	char **command = argv + (has_event ? 3 : 1);

	if (*command && strcmp(*command, "--") == 0)
		command++;
	if (!*command) {
		fputs("usage: children [-e EVENT] -- COMMAND...\n", stderr);
		return 2;
	}
	return run(has_event ? argv[2] : "task-clock:u", command);
}
