// SPDX-License-Identifier: MIT
#include "event/open.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "event/pmu.h"

#define RAW_ROOM offsetof(struct perfring_attr, name)

static bool lists_cpu(const char *list, int cpu)
{
	struct pfr_cpus cpus;

	return pfr_cpus_parse(&cpus, list, NULL) == 0 && pfr_cpus_has(&cpus, cpu);
}

bool pfr_attr_serves_cpu(const struct perfring_attr *attr, int cpu)
{
	return !attr->cpus[0] || lists_cpu(attr->cpus, cpu);
}

uint32_t pfr_attr_size(const struct perfring_attr *attr)
{
	uint32_t size = RAW_ROOM;

	while (size > PERF_ATTR_SIZE_VER0 && pfr_all_zero((const char *)attr + size - 8, 8))
		size -= 8;
	return size;
}

int pfr_event_open(const struct perfring_attr *attr, const struct pfr_target *target)
{
	/* A copy, as the kernel writes to it when it is too large. */
	struct perfring_attr raw;

	memcpy(&raw, attr, RAW_ROOM);
	if (attr->probe[0])
		raw.config1 = (uintptr_t)attr->probe;
	raw.size = pfr_attr_size(&raw);

	const int fd =
		(int)PFR_RETRY(syscall(SYS_perf_event_open, &raw, target->pid, target->cpu,
				       target->group_fd, target->flags | PERF_FLAG_FD_CLOEXEC));

	return fd < 0 ? pfr_negative_errno() : fd;
}

bool pfr_has_format_lost(void)
{
	static atomic_int known; /* 1 for yes, -1 for no */

	if (!known) {
		/* The format is checked before anything else, so no event has to be made. */
		const struct perfring_attr attr = {
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.read_format = PERFRING_FORMAT_LOST,
			.exclude_kernel = 1,
		};
		const int ret = pfr_event_open(&attr, &(struct pfr_target){ INT32_MAX, -1, -1, 0 });

		pfr_close(ret);
		if (ret == -EINVAL || ret == -ESRCH)
			known = ret == -ESRCH ? 1 : -1;
	}
	return known > 0;
}

static bool is_refused_by_pmu(int ret)
{
	return ret == -EINVAL || ret == -EOPNOTSUPP || ret == -ENOENT;
}

static int open_most_precise(struct perfring_attr *attr, const struct pfr_target *target)
{
	if (attr->best_precise)
		attr->precise_ip = 3;
	int fd = pfr_event_open(attr, target);

	/* On AMD precision takes another PMU, which may refuse for reasons of privilege. */
	while (attr->best_precise && attr->precise_ip > 0 &&
	       (is_refused_by_pmu(fd) || fd == -EACCES)) {
		attr->precise_ip--;
		fd = pfr_event_open(attr, target);
	}
	return fd;
}

static int bind_to_core_type(struct perfring_attr *attr, int cpu, struct perfring_error *error)
{
	const struct pfr_cores *cores;
	const int ret = pfr_cores_get(&cores, error);

	if (ret < 0 || cores->count < 2)
		return ret;
	if (cpu < 0)
		return PFR_FAIL(
			error, EINVAL,
			"cannot open %s on all CPUs at once: this machine has several types "
			"of core. Give a CPU, name a type as in %s/cycles/, or use counters "
			"or a capture, which cover them all",
			pfr_attr_name(attr), cores->pmus[0].name);
	for (size_t i = 0; i < cores->count; i++) {
		if (lists_cpu(cores->pmus[i].cpus, cpu)) {
			pfr_attr_bind(attr, &cores->pmus[i]);
			break;
		}
	}
	return 0;
}

int perfring_event_open(const struct perfring_attr *attr, pid_t pid, int cpu, int group_fd,
			unsigned long flags, struct perfring_error *error)
{
	const struct pfr_target target = { pid, cpu, group_fd, flags };
	struct perfring_attr used = *attr;
	int ret = perfring_attr_check(attr, error);

	if (ret == 0 && pfr_attr_is_for_any_core(attr))
		ret = bind_to_core_type(&used, cpu, error);
	if (ret < 0)
		return ret;
	/* Nothing may be counted before the filter is in place. */
	if (attr->filter[0])
		used.disabled = 1;

	int fd = open_most_precise(&used, &target);

	/* Older Arm kernels take no core type in the config, and choose by the CPU themselves. */
	if (is_refused_by_pmu(fd) && used.config != attr->config) {
		used.config = attr->config;
		fd = open_most_precise(&used, &target);
	}
	if (fd < 0) {
		if (error)
			pfr_event_explain(&used, &target, -fd, error);
		return fd;
	}
	if (attr->filter[0]) {
		ret = perfring_event_set_filter(fd, attr->filter, error);
		if (ret == 0 && !attr->disabled)
			ret = perfring_event_enable(fd, 0, error);
	}
	if (ret == 0)
		return fd;
	pfr_error_prefix(error, "cannot open %s", pfr_attr_name(attr));
	close(fd);
	return ret;
}
