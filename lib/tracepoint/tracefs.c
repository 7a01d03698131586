// SPDX-License-Identifier: MIT
#include "tracepoint/tracefs.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "tracepoint/folder.h"

#define FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* A mount that is attached nowhere: nobody else sees it, and it goes with its last descriptor. */
static int open_detached(void)
{
	const int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	int root = -1;

	if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	pfr_close(context);

	const int events = root < 0 ? -1 : (int)PFR_RETRY(openat(root, "events", FOLDER));

	pfr_close(root);
	return events < 0 ? pfr_negative_errno() : events;
}

int pfr_tracefs_open(struct perfring_error *error)
{
	const char *chosen = secure_getenv("PERFRING_TRACEFS");
	int fd;

	if (chosen && *chosen) {
		fd = pfr_open(FOLDER, "%s/events", chosen);
		if (fd < 0)
			return PFR_FAIL(error, -fd, "cannot open %s/events (PERFRING_TRACEFS): %s",
					chosen, strerror(-fd));
		return fd;
	}
	fd = pfr_open(FOLDER, "%s/kernel/tracing/events", pfr_sysfs());
	if (fd == -ENOENT)
		fd = open_detached();
	if (fd == -EACCES || fd == -EPERM)
		return PFR_FAIL(error, -fd,
				"tracefs is %s; run as root, or mount it on /sys/kernel/tracing "
				"with a gid and mode that let this user read it",
				fd == -EACCES ? "closed to this user" : "not mounted");
	if (fd == -ENODEV)
		return PFR_FAIL(error, ENODEV, "this kernel was built without tracefs");
	return fd < 0 ? PFR_FAIL(error, -fd, "cannot open tracefs: %s", strerror(-fd)) : fd;
}

ssize_t pfr_tracefs_read(int events, const char *path, char **text, struct perfring_error *error)
{
	const int fd = (int)PFR_RETRY(openat(events, path, O_RDONLY | O_CLOEXEC));
	const ssize_t length =
		fd < 0 ? pfr_negative_errno() : pfr_read_all(fd, PFR_FORMAT_LIMIT, text);

	pfr_close(fd);
	if (length < 0)
		pfr_error_format(error, (int)-length, "cannot read events/%s in tracefs: %s", path,
				 strerror((int)-length));
	return length;
}

/* Returns 1 with the id filled in, or 0 if the entry is not a tracepoint that perf can open. */
static int read_id(int events, struct pfr_tracefs_entry *entry, struct perfring_error *error)
{
	char path[sizeof(entry->system) + sizeof(entry->name) + 8];
	char *text = NULL;

	snprintf(path, sizeof(path), "%s/%s/id", entry->system, entry->name);
	const ssize_t length = pfr_tracefs_read(events, path, &text, error);

	if (length < 0)
		return length == -ENOENT || length == -ENOTDIR ? 0 : (int)length;
	entry->id = strtoull(text, NULL, 10);
	free(text);
	return 1;
}

static bool split(const char *name, struct pfr_tracefs_entry *entry)
{
	char more;

	return sscanf(name, " %127[^:/ ] : %127[^:/ \t\r\n] %c", entry->system, entry->name,
		      &more) == 2;
}

int pfr_tracefs_walk(int events, const char *pattern, pfr_tracefs_fn *visit, void *context,
		     struct perfring_error *error)
{
	struct pfr_tracefs_entry wanted, entry;
	pfr_names systems, names;

	if (!split(pattern, &wanted))
		return 0;
	int ret = pfr_folder_list(&systems, events, ".", wanted.system, error);

	for (size_t i = 0; ret == 0 && i < systems.count; i++) {
		snprintf(entry.system, sizeof(entry.system), "%s", systems.items[i]);
		ret = pfr_folder_list(&names, events, entry.system, wanted.name, error);
		for (size_t j = 0; ret == 0 && j < names.count; j++) {
			snprintf(entry.name, sizeof(entry.name), "%s", names.items[j]);
			ret = read_id(events, &entry, error);
			if (ret > 0)
				ret = visit(&entry, context);
		}
		pfr_names_free(&names);
	}
	pfr_names_free(&systems);
	return ret;
}

static int keep(const struct pfr_tracefs_entry *entry, void *context)
{
	*(struct pfr_tracefs_entry *)context = *entry;
	return 1;
}

int pfr_tracefs_find(int events, const char *name, struct pfr_tracefs_entry *entry,
		     struct perfring_error *error)
{
	if (!split(name, entry) || strpbrk(name, "*?["))
		return PFR_FAIL(error, EINVAL,
				"\"%s\" does not name one tracepoint, as sched:sched_switch does",
				name);
	int ret = read_id(events, entry, error);

	if (ret == 0)
		ret = pfr_tracefs_walk(events, name, keep, entry, error);
	if (ret == 0)
		return PFR_FAIL(error, ENOENT, "this kernel has no tracepoint %s", name);
	return PFR_MIN(ret, 0);
}
