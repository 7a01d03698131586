// SPDX-License-Identifier: MIT
/* What ran before we looked, as the records that the kernel would have written. */
#include <dirent.h>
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

static int cannot_read(ssize_t result, pid_t pid, struct perfring_error *error)
{
	if (pfr_is_gone(result))
		return PFR_FAIL(error, ESRCH, "there is no process or thread %d", pid);
	errno = (int)-result;
	return PFR_FAIL_ERRNO(error, "cannot read %s/%d", pfr_procfs(), pid);
}

static int list_numbers(pfr_pids *ids, int fd)
{
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	ids->count = 0;
	if (!folder) {
		pfr_close(fd);
		return fd < 0 ? fd : pfr_negative_errno();
	}
	for (errno = 0; (entry = readdir(folder)); errno = 0) {
		const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0 && !PFR_VECTOR_PUSH(ids, id))
			break;
	}

	const int ret = entry ? -ENOMEM : -errno;

	closedir(folder);
	return ret;
}

int pfr_list_processes(pfr_pids *ids, struct perfring_error *error)
{
	errno = -list_numbers(ids, pfr_open(O_RDONLY | O_DIRECTORY, "%s", pfr_procfs()));
	return errno ? PFR_FAIL_ERRNO(error, "cannot list %s", pfr_procfs()) : 0;
}

int pfr_list_threads(pfr_pids *ids, pid_t pid, struct perfring_error *error)
{
	const int ret = list_numbers(
		ids, pfr_open(O_RDONLY | O_DIRECTORY, "%s/%d/task", pfr_procfs(), pid));

	return ret < 0 ? cannot_read(ret, pid, error) : 0;
}

static int add_children_of_thread(pfr_pids *ids, pid_t pid, pid_t tid)
{
	const int fd = pfr_open(O_RDONLY, "%s/%d/task/%d/children", pfr_procfs(), pid, tid);
	char *list;

	if (fd < 0)
		return fd;

	const ssize_t size = pfr_read_all(fd, MAPS_SIZE_LIMIT, &list);

	pfr_close(fd);
	if (size < 0)
		return (int)size;

	char *next = list;
	pid_t child;

	while ((child = (pid_t)strtol(next, &next, 10)) > 0 && PFR_VECTOR_PUSH(ids, child))
		continue;
	free(list);
	return child > 0 ? -ENOMEM : 0;
}

int pfr_list_children(pfr_pids *ids, pid_t pid, struct perfring_error *error)
{
	pfr_pids tids = { 0 };
	int ret = pfr_list_threads(&tids, pid, error);

	ids->count = 0;
	for (size_t i = 0; ret == 0 && i < tids.count; i++) {
		const int result = add_children_of_thread(ids, pid, tids.items[i]);

		if (result < 0 && !pfr_is_gone(result))
			ret = cannot_read(result, pid, error);
	}
	free(tids.items);
	return ret;
}

int pfr_process_of(pid_t tid, struct perfring_error *error)
{
	char status[512];
	const ssize_t length =
		pfr_read_text(status, sizeof(status), "%s/%d/status", pfr_procfs(), tid);
	const char *field = strstr(status, "\nTgid:");

	if (!field)
		return cannot_read(length < 0 ? length : -ESRCH, tid, error);
	return (int)strtol(field + strlen("\nTgid:"), NULL, 10);
}

int pfr_describe_thread(pid_t pid, pid_t tid, perfring_describe_fn *receive, void *context,
			struct perfring_error *error)
{
	char name[64];
	const ssize_t length =
		pfr_read_text(name, sizeof(name), "%s/%d/task/%d/comm", pfr_procfs(), pid, tid);
	struct perfring_record record = {
		.type = PERF_RECORD_FORK,
		.misc = PERF_RECORD_MISC_FORK_EXEC,
		.pid = pid,
		.tid = tid,
		.task = { .pid = pid,
			  .ppid = pid == tid ? 0 : pid,
			  .tid = tid,
			  .ptid = pid == tid ? 0 : pid },
	};

	if (length < 0)
		return pfr_is_gone(length) ? 0 : cannot_read(length, tid, error);

	const int ret = receive(&record, context);

	record.type = PERF_RECORD_COMM;
	record.misc = 0;
	record.comm = (struct perfring_comm){ pid, tid, name };
	return ret < 0 ? ret : receive(&record, context);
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
	if (size < 0)
		return pfr_is_gone(size) || size == -EACCES || size == -EPERM
			       ? 0
			       : cannot_read(size, pid, error);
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

int perfring_process_describe(pid_t pid, perfring_describe_fn *receive, void *context,
			      struct perfring_error *error)
{
	pfr_pids tids = { 0 };
	int ret = pfr_list_threads(&tids, pid, error);

	for (size_t i = 0; i < tids.count && ret >= 0; i++)
		ret = pfr_describe_thread(pid, tids.items[i], receive, context, error);
	ret = PFR_MIN(ret, 0);
	/* A main thread that has exited ahead of the others shows no mappings. */
	for (size_t i = 0; i < PFR_MIN(tids.count, 8U) && ret == 0; i++)
		ret = pfr_describe_mappings(pid, tids.items[i], receive, context, error);
	free(tids.items);
	return PFR_MIN(ret, 0);
}

static bool is_alive(pid_t pid, pid_t tid)
{
	char line[256];

	pfr_read_text(line, sizeof(line), "%s/%d/task/%d/stat", pfr_procfs(), pid, tid);

	const char *state = pfr_stat_field(line, 3);

	return state && state[1] != 'Z' && state[1] != 'X';
}

pid_t pfr_live_thread(pid_t pid)
{
	pfr_pids tids = { 0 };
	pid_t found = pid;

	if (is_alive(pid, pid))
		return pid;
	pfr_list_threads(&tids, pid, NULL);
	for (size_t i = 0; found == pid && i < tids.count; i++)
		if (is_alive(pid, tids.items[i]))
			found = tids.items[i];
	free(tids.items);
	return found;
}
