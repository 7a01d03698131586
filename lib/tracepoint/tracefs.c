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

/* Makes a mount that is attached nowhere: nobody else sees it, and it goes with its descriptors. */
static int mount_detached(unsigned int attributes)
{
	const int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	int root = -1;

	if (context < 0)
		return pfr_negative_errno();
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
	pfr_close(context);
	return root < 0 ? pfr_negative_errno() : root;
}

static int open_detached(unsigned int attributes)
{
	const int root = mount_detached(attributes);

	if (root < 0)
		return root;

	const int events = (int)PFR_RETRY(openat(root, "events", FOLDER));

	pfr_close(root);
	return events < 0 ? pfr_negative_errno() : events;
}

static int open_events(unsigned int attributes, struct perfring_error *error)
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
		fd = open_detached(attributes);
	if (fd == -EACCES || fd == -EPERM)
		return PFR_FAIL(error, -fd,
				"tracefs is %s; run as root, or mount it on /sys/kernel/tracing "
				"with a gid and mode that let this user read it",
				fd == -EACCES ? "closed to this user" : "not mounted");
	if (fd == -ENODEV)
		return PFR_FAIL(error, ENODEV, "this kernel was built without tracefs");
	return fd < 0 ? PFR_FAIL(error, -fd, "cannot open tracefs: %s", strerror(-fd)) : fd;
}

int pfr_tracefs_open(struct perfring_error *error)
{
	return open_events(MOUNT_ATTR_RDONLY, error);
}

int pfr_tracefs_open_writable(struct perfring_error *error)
{
	return open_events(0, error);
}

ssize_t pfr_tracefs_read(int events, const char *path, char **text, struct perfring_error *error)
{
	const int fd = (int)PFR_RETRY(openat(events, path, O_RDONLY | O_CLOEXEC));

	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot open events/%s in tracefs", path);

	const ssize_t length = pfr_read_all(fd, PFR_FORMAT_LIMIT, text);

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

	if (!text)
		return length == -ENOENT || length == -ENOTDIR ? 0 : (int)length;
	entry->id = strtoull(text, NULL, 10);
	free(text);
	return 1;
}

/* Takes "system:name", with spaces around either. */
static bool split(const char *name, struct pfr_tracefs_entry *entry)
{
	char more;

	return sscanf(name, " %127[^:/ ] : %127[^:/ \t\r\n] %c", entry->system, entry->name,
		      &more) == 2;
}

struct walk {
	int events;
	struct pfr_tracefs_entry pattern;
	pfr_tracefs_fn *visit;
	void *context;
};

static int walk_system(const struct walk *walk, const char *system, struct perfring_error *error)
{
	struct pfr_tracefs_entry entry;
	pfr_names names;
	int ret = pfr_folder_list(&names, walk->events, system, walk->pattern.name, error);

	if (ret < 0)
		return ret;
	snprintf(entry.system, sizeof(entry.system), "%s", system);
	PFR_FOR_EACH(name, &names) {
		snprintf(entry.name, sizeof(entry.name), "%s", *name);
		ret = read_id(walk->events, &entry, error);
		if (ret > 0)
			ret = walk->visit(&entry, walk->context);
		if (ret != 0)
			break;
	}
	pfr_names_free(&names);
	return ret;
}

int pfr_tracefs_walk(int events, const char *pattern, pfr_tracefs_fn *visit, void *context,
		     struct perfring_error *error)
{
	struct walk walk = { .events = events, .visit = visit, .context = context };
	pfr_names systems;

	if (!split(pattern, &walk.pattern))
		return 0;

	int ret = pfr_folder_list(&systems, events, ".", walk.pattern.system, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(system, &systems) {
		ret = walk_system(&walk, *system, error);
		if (ret != 0)
			break;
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

	/* The walk also finds it in another letter case. */
	if (ret == 0)
		ret = pfr_tracefs_walk(events, name, keep, entry, error);
	if (ret == 0)
		return PFR_FAIL(error, ENOENT, "this kernel has no tracepoint %s", name);
	return PFR_MIN(ret, 0);
}
