// SPDX-License-Identifier: MIT
/* Lists of tasks: all processes, a process's threads and its children. */
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include "task/procfs.h"

/* Room for the largest pid_max, in text. */
#define LIST_SIZE_LIMIT ((size_t)64 << 20)

/* Lists the numbers among the names in the folder `fd`, which it closes. */
static int list_folder(pfr_pids *ids, int fd)
{
	ids->count = 0;
	if (fd < 0)
		return fd;

	DIR *folder = fdopendir(fd);
	const struct dirent *entry;

	if (!folder) {
		pfr_close(fd);
		return pfr_negative_errno();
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
	const int ret = list_folder(ids, pfr_open(O_RDONLY | O_DIRECTORY, "%s", pfr_procfs()));

	if (ret == 0)
		return 0;
	errno = -ret;
	return PFR_FAIL_ERRNO(error, "cannot list %s", pfr_procfs());
}

int pfr_list_threads(pfr_pids *ids, pid_t pid, struct perfring_error *error)
{
	const int fd = pfr_open(O_RDONLY | O_DIRECTORY, "%s/%d/task", pfr_procfs(), pid);
	const int ret = list_folder(ids, fd);

	return ret < 0 ? pfr_task_unreadable(ret, pid, error) : 0;
}

int pfr_append_ids(pfr_pids *ids, int fd)
{
	char *list, *end;

	if (fd < 0)
		return fd;

	const ssize_t size = pfr_read_all(fd, LIST_SIZE_LIMIT, &list);
	int ret = 0;

	pfr_close(fd);
	if (size < 0)
		return (int)size;
	for (const char *next = list; ret == 0; next = end) {
		const pid_t id = (pid_t)strtol(next, &end, 10);

		if (end == next)
			break;
		/* A task outside the caller's pid namespace shows as 0. */
		if (id > 0 && !PFR_VECTOR_PUSH(ids, id))
			ret = -ENOMEM;
	}
	free(list);
	return ret;
}

/* For a kernel without CONFIG_PROC_CHILDREN. */
static int search_for_children(pfr_pids *ids, pid_t pid, struct perfring_error *error)
{
	const int ret = pfr_list_processes(ids, error);
	size_t kept = 0;

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(id, ids) {
		struct pfr_thread_stat stat;

		if (pfr_thread_stat(&stat, *id, *id, NULL) == 0 && stat.parent == pid)
			ids->items[kept++] = *id;
	}
	ids->count = kept;
	return 0;
}

static int read_children(pfr_pids *ids, pid_t pid, const pfr_pids *tids,
			 struct perfring_error *error)
{
	bool has_lists = false;

	ids->count = 0;
	PFR_FOR_EACH(tid, tids) {
		const int fd =
			pfr_open(O_RDONLY, "%s/%d/task/%d/children", pfr_procfs(), pid, *tid);
		const int ret = pfr_append_ids(ids, fd);

		if (ret < 0 && !pfr_is_gone(ret))
			return pfr_task_unreadable(ret, pid, error);
		has_lists |= ret == 0;
	}
	return has_lists ? 0 : search_for_children(ids, pid, error);
}

int pfr_list_children(pfr_pids *ids, pid_t pid, struct perfring_error *error)
{
	pfr_pids tids = { 0 };
	int ret = pfr_list_threads(&tids, pid, error);

	if (ret == 0)
		ret = read_children(ids, pid, &tids, error);
	free(tids.items);
	return ret;
}

static int add_unseen(pfr_pids *ids, struct pfr_table *seen, const pfr_pids *found,
		      struct perfring_error *error)
{
	PFR_FOR_EACH(id, found) {
		if (*id == getpid() || pfr_table_find(seen, (uint32_t)*id))
			continue;
		if (!pfr_table_insert(seen, (uint32_t)*id, 0) || !PFR_VECTOR_PUSH(ids, *id))
			return PFR_NO_MEMORY(error);
	}
	return 0;
}

int pfr_list_tree(pfr_pids *ids, pid_t pid, struct perfring_error *error)
{
	struct pfr_table seen = { 0 };
	pfr_pids children = { 0 };
	int ret = 0;

	ids->count = 0;
	if (!PFR_VECTOR_PUSH(ids, pid))
		return PFR_NO_MEMORY(error);
	for (size_t i = 0; ret == 0 && i < ids->count; i++) {
		ret = pfr_list_children(&children, ids->items[i], error);
		if (ret == 0)
			ret = add_unseen(ids, &seen, &children, error);
		else if (ret == -ESRCH)
			ret = 0;
	}
	pfr_table_free(&seen);
	free(children.items);
	return ret;
}

static bool is_alive(pid_t pid, pid_t tid)
{
	struct pfr_thread_stat stat;

	return pfr_thread_stat(&stat, pid, tid, NULL) == 0 && !stat.is_exiting;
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
