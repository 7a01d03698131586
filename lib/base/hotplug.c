// SPDX-License-Identifier: MIT
#include "base/hotplug.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/vector.h"

#define LIST_SIZE 4096

struct pfr_hotplug {
	struct pfr_cpus wanted, present, online;
	bool may_grow;
	int online_fd;
	/*
	 * The kernel removes a CPU's topology folder when it goes offline, and an open file of it
	 * then polls as an error for good. Reading an event would cost each CPU an interrupt.
	 */
	PFR_VECTOR(struct pollfd) watches;
	PFR_VECTOR(int) watched_cpus; /* in the same order */
};

static int read_online(struct pfr_hotplug *hotplug, struct perfring_error *error)
{
	char list[LIST_SIZE];
	const ssize_t size = PFR_RETRY(pread(hotplug->online_fd, list, sizeof(list) - 1, 0));

	if (size < 0)
		return PFR_FAIL_ERRNO(error, "cannot read which CPUs are online");
	list[size] = '\0';

	const int ret = pfr_cpus_parse(&hotplug->online, list, error);

	pfr_cpus_intersect(&hotplug->online, &hotplug->wanted);
	return ret;
}

/* Adds the CPUs that a file of sysfs lists, if it is there. */
static void add_listed(struct pfr_cpus *cpus, const char *name)
{
	char list[LIST_SIZE];
	struct pfr_cpus listed;

	pfr_read_text(list, sizeof(list), "%s/devices/system/cpu/%s", pfr_sysfs(), name);
	if (pfr_cpus_parse(&listed, list, NULL) < 0)
		return;
	PFR_FOR_EACH_CPU(cpu, &listed)
		pfr_cpus_add(cpus, cpu);
}

static int start(struct pfr_hotplug *hotplug, const char *chosen, struct perfring_error *error)
{
	const int ret = pfr_cpus_choose(&hotplug->online, chosen, error);

	if (ret < 0)
		return ret;
	hotplug->present = hotplug->online;
	if (!chosen)
		add_listed(&hotplug->present, "present");
	hotplug->wanted = hotplug->present;
	if (!chosen)
		add_listed(&hotplug->wanted, "possible");
	hotplug->may_grow = pfr_cpus_count(&hotplug->wanted) > pfr_cpus_count(&hotplug->online);
	hotplug->online_fd = pfr_open(O_RDONLY, "%s/devices/system/cpu/online", pfr_sysfs());
	if (hotplug->online_fd < 0) {
		errno = -hotplug->online_fd;
		return PFR_FAIL_ERRNO(error, "cannot read which CPUs are online");
	}
	return 0;
}

int pfr_hotplug_new(struct pfr_hotplug **hotplug, const char *chosen, struct perfring_error *error)
{
	struct pfr_hotplug *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->online_fd = -1;

	const int ret = start(made, chosen, error);

	if (ret < 0) {
		pfr_hotplug_free(made);
		return ret;
	}
	*hotplug = made;
	return 0;
}

void pfr_hotplug_free(struct pfr_hotplug *hotplug)
{
	if (!hotplug)
		return;
	PFR_FOR_EACH(watch, &hotplug->watches)
		pfr_close(watch->fd);
	free(hotplug->watches.items);
	free(hotplug->watched_cpus.items);
	pfr_close(hotplug->online_fd);
	free(hotplug);
}

const struct pfr_cpus *pfr_hotplug_online(const struct pfr_hotplug *hotplug)
{
	return &hotplug->online;
}

const struct pfr_cpus *pfr_hotplug_present(const struct pfr_hotplug *hotplug)
{
	return &hotplug->present;
}

bool pfr_hotplug_may_grow(const struct pfr_hotplug *hotplug)
{
	return hotplug->may_grow;
}

int pfr_hotplug_watch(struct pfr_hotplug *hotplug, int cpu, struct perfring_error *error)
{
	const size_t count = hotplug->watches.count;
	char ignored[32];

	PFR_FOR_EACH(watched, &hotplug->watched_cpus)
		if (*watched == cpu)
			return 0;
	if (!PFR_VECTOR_RESERVE(&hotplug->watches, count + 1) ||
	    !PFR_VECTOR_RESERVE(&hotplug->watched_cpus, count + 1))
		return PFR_NO_MEMORY(error);

	int fd = pfr_open(O_RDONLY, "%s/devices/system/cpu/cpu%d/topology/core_id", pfr_sysfs(),
			  cpu);

	/* A file polls as an error until it has been read. Without it, the list has to do. */
	if (fd >= 0 && PFR_RETRY(read(fd, ignored, sizeof(ignored))) < 0) {
		pfr_close(fd);
		fd = -1;
	}
	hotplug->watches.items[hotplug->watches.count++] = (struct pollfd){ .fd = fd };
	hotplug->watched_cpus.items[hotplug->watched_cpus.count++] = cpu;
	return 0;
}

int pfr_hotplug_update(struct pfr_hotplug *hotplug, struct pfr_cpus *left,
		       struct perfring_error *error)
{
	const int ret = read_online(hotplug, error);
	size_t kept = 0;

	*left = (struct pfr_cpus){ 0 };
	if (ret < 0 || hotplug->watches.count == 0)
		return ret;
	if (PFR_RETRY(poll(hotplug->watches.items, hotplug->watches.count, 0)) < 0)
		return PFR_FAIL_ERRNO(error, "cannot tell whether a CPU has been offline");
	for (size_t i = 0; i < hotplug->watches.count; i++) {
		const struct pollfd watch = hotplug->watches.items[i];
		const int cpu = hotplug->watched_cpus.items[i];

		if (watch.revents & POLLERR || !pfr_cpus_has(&hotplug->online, cpu)) {
			pfr_cpus_add(left, cpu);
			pfr_close(watch.fd);
			continue;
		}
		hotplug->watches.items[kept] = watch;
		hotplug->watched_cpus.items[kept++] = cpu;
	}
	hotplug->watches.count = hotplug->watched_cpus.count = kept;
	return 0;
}
