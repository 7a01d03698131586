// SPDX-License-Identifier: MIT
/* Finding a cgroup, and its processes. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/host.h"
#include "task/procfs.h"

/* Returns the descriptor, or -ENOTDIR for a folder that is no cgroup. */
static int keep_if_cgroup(int fd)
{
	struct statfs mount;

	if (fd < 0)
		return fd;
	if (fstatfs(fd, &mount) < 0) {
		pfr_close(fd);
		return pfr_negative_errno();
	}
	if (mount.f_type == CGROUP2_SUPER_MAGIC || mount.f_type == CGROUP_SUPER_MAGIC)
		return fd;
	pfr_close(fd);
	return -ENOTDIR;
}

/* Whether a path such as "." or "../x" can only mean a place relative to the working folder. */
static bool has_dots(const char *path)
{
	for (const char *name = path; *name; name += strspn(name, "/")) {
		const size_t length = strcspn(name, "/");

		if (length > 0 && length <= 2 && strspn(name, ".") == length)
			return true;
		name += length;
	}
	return false;
}

int pfr_open_cgroup(const char *path, struct perfring_error *error)
{
	if (!*path)
		return PFR_FAIL(error, EINVAL, "the cgroup's path is empty; the root cgroup is /");

	int fd = keep_if_cgroup(pfr_open(O_RDONLY | O_DIRECTORY, "%s", path));

	if ((fd == -ENOENT || fd == -ENOTDIR) && !has_dots(path)) {
		const int below_root = keep_if_cgroup(
			pfr_open(O_RDONLY | O_DIRECTORY, "%s/fs/cgroup/%s", pfr_sysfs(), path));

		if (below_root != -ENOENT)
			fd = below_root;
	}
	if (fd == -ENOTDIR)
		return PFR_FAIL(
			error, ENOTDIR,
			"%s is not a cgroup; name a folder below %s/fs/cgroup, or a path as "
			"/proc/PID/cgroup gives it",
			path, pfr_sysfs());
	if (fd < 0) {
		errno = -fd;
		return PFR_FAIL_ERRNO(error, "cannot open the cgroup %s", path);
	}
	return fd;
}

static int open_below(int folder_fd, const char *name, int flags)
{
	const int fd = PFR_RETRY(openat(folder_fd, name, O_RDONLY | O_CLOEXEC | flags));

	return fd < 0 ? pfr_negative_errno() : fd;
}

static bool is_child_cgroup(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

/*
 * Only a shortage is a failure: a cgroup can be removed meanwhile, and a threaded one has no list.
 */
static bool is_shortage(int result)
{
	return result == -ENOMEM || result == -EMFILE || result == -ENFILE;
}

static int add_cgroup(pfr_pids *ids, int parent_fd, const char *name)
{
	const int fd = open_below(parent_fd, name, O_DIRECTORY);

	if (fd < 0)
		return fd;

	DIR *folder = fdopendir(fd);

	if (!folder) {
		pfr_close(fd);
		return -ENOMEM;
	}

	int ret = pfr_append_ids(ids, open_below(fd, "cgroup.procs", 0));
	const struct dirent *entry;

	while (!is_shortage(ret) && (entry = readdir(folder)))
		if (is_child_cgroup(entry))
			ret = add_cgroup(ids, fd, entry->d_name);
	closedir(folder);
	return ret;
}

int pfr_list_cgroup(pfr_pids *ids, int fd, struct perfring_error *error)
{
	ids->count = 0;

	const int ret = add_cgroup(ids, fd, ".");

	if (!is_shortage(ret))
		return 0;
	errno = -ret;
	return PFR_FAIL_ERRNO(error, "cannot list a cgroup's processes");
}
