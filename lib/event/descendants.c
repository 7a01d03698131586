// SPDX-License-Identifier: MIT
/* The roots, which user space names by their ids. descendants_bpf.c has the kernel's half. */
#include "event/descendants.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include "event/bpf.h"
#include "event/check.h"
#include "event/descendants_bpf.h"
#include "event/syscall.h"

#define STATUS_SIZE_LIMIT ((size_t)1 << 20)

struct pfr_descendants {
	struct pfr_follower follower;
	struct pfr_follower_settings settings; /* a copy of the kernel's */
	struct pfr_table processes;	       /* each a struct pfr_root, by the caller's pid */
};

static int bpf_failed(int result, struct perfring_error *error)
{
	const char *remedy = "";

	if (result == -EPERM || result == -EACCES)
		remedy = "; run with CAP_SYS_ADMIN, and allow bpf(2) in a container";
	if (result == -ENOSYS || result == -EINVAL)
		remedy = "; the kernel needs CONFIG_BPF_EVENTS";
	return PFR_FAIL(error, -result,
			"a probe follows new threads and children through BPF, which failed: %s%s",
			strerror(-result), remedy);
}

int pfr_descendants_new(struct pfr_descendants **descendants, struct perfring_error *error)
{
	int ret = pfr_check_procfs(error);

	*descendants = NULL;
	if (ret < 0)
		return ret;

	struct pfr_descendants *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	ret = pfr_follower_start(&made->follower);
	if (ret < 0) {
		free(made);
		return bpf_failed(ret, error);
	}
	*descendants = made;
	return 0;
}

void pfr_descendants_free(struct pfr_descendants *descendants)
{
	if (!descendants)
		return;
	pfr_follower_stop(&descendants->follower);
	pfr_table_free(&descendants->processes);
	free(descendants);
}

static int change_settings(struct pfr_descendants *descendants,
			   const struct pfr_follower_settings *settings,
			   struct perfring_error *error)
{
	const int ret = pfr_bpf_map_set(descendants->follower.settings, &(uint32_t){ 0 }, settings);

	if (ret < 0)
		return bpf_failed(ret, error);
	descendants->settings = *settings;
	return 0;
}

int pfr_descendants_stop_waiting(struct pfr_descendants *descendants, struct perfring_error *error)
{
	struct pfr_follower_settings settings = descendants->settings;

	settings.ignores_exec = true;
	return change_settings(descendants, &settings, error);
}

int pfr_descendants_leave_out_children(struct pfr_descendants *descendants,
				       struct perfring_error *error)
{
	struct pfr_follower_settings settings = descendants->settings;

	settings.leaves_out_children = true;
	return change_settings(descendants, &settings, error);
}

static int no_such_task(pid_t id, int result, struct perfring_error *error)
{
	if (result == -ENOENT || result == -ESRCH)
		return PFR_FAIL(error, ESRCH, "there is no task %d; it may have exited", (int)id);
	return PFR_FAIL(error, -result, "cannot look at task %d: %s", (int)id, strerror(-result));
}

/* Returns the id that a task has in its own pid namespace: the last on the NSpid line. */
static int read_own_id(pid_t id)
{
	char *status;
	const int fd = pfr_open(O_RDONLY, "%s/%d/status", pfr_procfs(), (int)id);

	if (fd < 0)
		return fd;

	const ssize_t length = pfr_read_all(fd, STATUS_SIZE_LIMIT, &status);

	close(fd);
	if (length < 0)
		return (int)length;

	char *line = strstr(status, "\nNSpid:\t");
	int own = -EBADMSG;

	if (line) {
		*strchrnul(line + 1, '\n') = '\0';
		own = (int)strtol(strrchr(line, '\t'), NULL, 10);
	}
	free(status);
	return own;
}

static int stat_namespace(pid_t id, struct stat *info)
{
	const int fd = pfr_open(O_RDONLY, "%s/%d/ns/pid", pfr_procfs(), (int)id);

	if (fd < 0)
		return fd;

	const int ret = fstat(fd, info) < 0 ? pfr_negative_errno() : 0;

	close(fd);
	return ret;
}

static int add_namespace(struct pfr_descendants *descendants, const struct stat *info,
			 struct perfring_error *error)
{
	struct pfr_follower_settings settings = descendants->settings;

	for (size_t i = 0; i < PFR_NAMESPACE_LIMIT; i++) {
		if (settings.namespaces[i] == info->st_ino)
			return 0;
		if (settings.namespaces[i] == 0) {
			settings.namespaces[i] = info->st_ino;
			/* The kernel's own number for a device whose major number is 0. */
			settings.namespace_device = minor(info->st_dev);
			return change_settings(descendants, &settings, error);
		}
	}
	return PFR_FAIL(error, E2BIG, "a probe follows targets in at most %d pid namespaces",
			PFR_NAMESPACE_LIMIT);
}

/* `kind` is PFR_ROOT_PROCESS or 0. */
static int add_root(struct pfr_descendants *descendants, struct pfr_root *root, pid_t id,
		    uint32_t kind, bool from_exec, struct perfring_error *error)
{
	const uint64_t state = from_exec ? PFR_TASK_AWAITS_EXEC : PFR_TASK_FOLLOWED;
	const int own_id = read_own_id(id);
	struct stat info;

	if (own_id < 0)
		return no_such_task(id, own_id, error);

	int ret = stat_namespace(id, &info);

	if (ret < 0)
		return no_such_task(id, ret, error);
	ret = add_namespace(descendants, &info, error);
	if (ret < 0)
		return ret;

	*root = (struct pfr_root){ (uint32_t)info.st_ino, (uint32_t)own_id | kind };
	ret = pfr_bpf_map_set(descendants->follower.roots, root, &state);
	if (ret == -E2BIG)
		return PFR_FAIL(error, E2BIG, "a probe follows at most %d targets", PFR_ROOT_LIMIT);
	return ret < 0 ? bpf_failed(ret, error) : 0;
}

int pfr_descendants_add_process(struct pfr_descendants *descendants, pid_t pid, bool from_exec,
				struct perfring_error *error)
{
	if (pid == 0)
		pid = getpid();

	struct pfr_root *root =
		pfr_table_insert(&descendants->processes, (uint32_t)pid, sizeof(*root));

	if (!root)
		return PFR_NO_MEMORY(error);

	const int ret = add_root(descendants, root, pid, PFR_ROOT_PROCESS, from_exec, error);

	if (ret < 0)
		pfr_descendants_remove_process(descendants, pid);
	return ret;
}

void pfr_descendants_remove_process(struct pfr_descendants *descendants, pid_t pid)
{
	const uint64_t key = (uint32_t)(pid ? pid : getpid());
	const struct pfr_root *root = pfr_table_find(&descendants->processes, key);

	if (!root)
		return;
	pfr_bpf_map_remove(descendants->follower.roots, root);
	pfr_table_remove(&descendants->processes, key);
}

int pfr_descendants_add_thread(struct pfr_descendants *descendants, pid_t tid, bool from_exec,
			       struct perfring_error *error)
{
	const struct perfring_attr dummy = { .type = PERF_TYPE_SOFTWARE,
					     .config = PERF_COUNT_SW_DUMMY,
					     .exclude_kernel = 1 };
	struct pfr_root root;

	if (tid == 0)
		tid = (pid_t)syscall(SYS_gettid);

	int ret = add_root(descendants, &root, tid, 0, from_exec, error);

	if (ret < 0)
		return ret;
	/* A thread removes its root as it exits. One that is past that point takes no event. */
	ret = pfr_event_try(&dummy, &(struct pfr_open_args){ tid, -1, -1, 0 });
	if (ret < 0) {
		pfr_bpf_map_remove(descendants->follower.roots, &root);
		return no_such_task(tid, ret, error);
	}
	return 0;
}

int pfr_descendants_open(const struct pfr_descendants *descendants,
			 const struct perfring_attr *attr, int cpu, int group_fd,
			 unsigned long flags, struct perfring_error *error)
{
	struct perfring_attr cpu_wide = *attr;

	if (attr->inherit_thread || attr->inherit_stat || attr->remove_on_exec)
		return PFR_FAIL(
			error, EINVAL,
			"%s cannot work: a probe that follows new threads and children has no "
			"inherit_thread, inherit_stat, remove_on_exec or sigtrap",
			pfr_attr_name(attr));
	cpu_wide.inherit = 0;
	cpu_wide.enable_on_exec = 0;
	/* No other task's hit may count before the program is in place. */
	cpu_wide.disabled = 1;

	const int fd = perfring_event_open(&cpu_wide, -1, cpu, group_fd, flags, error);

	if (fd < 0)
		return fd;

	int ret = perfring_event_set_bpf(fd, descendants->follower.filter, error);

	if (ret < 0)
		goto fail;
	if (!attr->disabled) {
		ret = perfring_event_enable(fd, 0, error);
		if (ret < 0)
			goto fail;
	}
	return fd;

fail:
	pfr_error_prefix(error, "cannot open %s", pfr_attr_name(attr));
	close(fd);
	return ret;
}

int pfr_descendants_check(const struct pfr_descendants *descendants, struct perfring_error *error)
{
	uint64_t has_overflowed = 0;
	const int ret =
		pfr_bpf_map_get(descendants->follower.overflow, &(uint32_t){ 0 }, &has_overflowed);

	if (ret < 0)
		return bpf_failed(ret, error);
	if (has_overflowed)
		return PFR_FAIL(
			error, E2BIG,
			"a probe follows at most %d new threads and children at a time, and "
			"missed the hits of some",
			PFR_TASK_LIMIT);
	return 0;
}
