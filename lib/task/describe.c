// SPDX-License-Identifier: MIT
/* What ran before we looked, as the records that the kernel would have written. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/host.h"
#include "task/procfs.h"

/* vm.max_map_count is rarely above a million. */
#define MAPS_SIZE_LIMIT ((size_t)1 << 30)

int pfr_describe_name(pid_t pid, pid_t tid, const char *name, perfring_describe_fn *receive,
		      void *context)
{
	const struct perfring_record record = {
		.type = PERF_RECORD_COMM, .pid = pid, .tid = tid, .comm = { pid, tid, name }
	};

	return receive(&record, context);
}

int pfr_describe_named_thread(pid_t pid, pid_t tid, const char *name, perfring_describe_fn *receive,
			      void *context)
{
	const pid_t parent = pid == tid ? 0 : pid;
	const struct perfring_record record = {
		.type = PERF_RECORD_FORK,
		.misc = PERF_RECORD_MISC_FORK_EXEC,
		.pid = pid,
		.tid = tid,
		.task = { .pid = pid, .ppid = parent, .tid = tid, .ptid = parent },
	};
	const int ret = receive(&record, context);

	return ret < 0 ? ret : pfr_describe_name(pid, tid, name, receive, context);
}

int pfr_describe_thread(pid_t pid, pid_t tid, perfring_describe_fn *receive, void *context,
			struct perfring_error *error)
{
	struct pfr_thread_stat stat;
	const int ret = pfr_thread_stat(&stat, pid, tid, error);

	if (ret < 0)
		return ret == -ESRCH ? 0 : ret;
	/* Its EXIT may have been written already, and then it would seem to live for ever. */
	if (stat.is_exiting)
		return 0;
	return pfr_describe_named_thread(pid, tid, stat.name, receive, context);
}

/* The one escape of /proc/PID/maps. */
static void restore_newlines(char *path)
{
	for (char *escape = path; (escape = strstr(escape, "\\012"));) {
		*escape++ = '\n';
		memmove(escape, escape + 3, strlen(escape + 3) + 1);
	}
}

/* Returns false unless the line is an executable mapping. */
static bool parse_mapping(char *line, struct perfring_mmap *map)
{
	char *next;

	map->addr = strtoull(line, &next, 16);
	if (*next != '-')
		return false;
	map->len = strtoull(next + 1, &next, 16) - map->addr;
	if (strnlen(next, 5) < 5 || next[3] != 'x')
		return false;
	map->prot =
		PROT_EXEC | (next[1] == 'r' ? PROT_READ : 0U) | (next[2] == 'w' ? PROT_WRITE : 0U);
	map->flags = next[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
	map->pgoff = strtoull(next + 5, &next, 16);
	map->maj = (uint32_t)strtoul(next, &next, 16);
	if (*next != ':')
		return false;
	map->min = (uint32_t)strtoul(next + 1, &next, 16);
	map->ino = strtoull(next, &next, 10);
	next += strspn(next, " ");
	restore_newlines(next);
	map->filename = *next ? next : "//anon";
	return true;
}

int pfr_describe_mappings(pid_t pid, pid_t tid, perfring_describe_fn *receive, void *context,
			  struct perfring_error *error)
{
	struct perfring_record record = {
		.type = PERF_RECORD_MMAP2,
		.misc = PERF_RECORD_MISC_USER,
		.pid = pid,
		.tid = pid,
		.mmap = { .pid = pid, .tid = pid },
	};
	char *maps = NULL, *rest;
	const int fd = pfr_open(O_RDONLY, "%s/%d/task/%d/maps", pfr_procfs(), pid, tid);
	const ssize_t size = fd < 0 ? fd : pfr_read_all(fd, MAPS_SIZE_LIMIT, &maps);
	int described = 0;

	pfr_close(fd);
	if (pfr_is_gone(size) || size == -EACCES || size == -EPERM)
		return 0;
	if (size < 0)
		return pfr_task_unreadable(size, pid, error);
	for (char *line = strtok_r(maps, "\n", &rest); line && described >= 0;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (!parse_mapping(line, &record.mmap))
			continue;

		const int ret = receive(&record, context);

		described = ret < 0 ? ret : described + 1;
	}
	free(maps);
	return described;
}

static int describe_threads(pid_t pid, perfring_describe_fn *receive, void *context,
			    struct perfring_error *error)
{
	pfr_pids tids = { 0 };
	int ret = pfr_list_threads(&tids, pid, error);

	for (size_t i = 0; ret >= 0 && i < tids.count; i++)
		ret = pfr_describe_thread(pid, tids.items[i], receive, context, error);
	free(tids.items);
	return ret;
}

int perfring_process_describe(pid_t pid, perfring_describe_fn *receive, void *context,
			      struct perfring_error *error)
{
	int ret = describe_threads(pid, receive, context, error);

	if (ret < 0)
		return ret;
	ret = pfr_describe_mappings(pid, pfr_live_thread(pid), receive, context, error);
	return ret < 0 ? ret : 0;
}
