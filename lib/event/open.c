// SPDX-License-Identifier: MIT
/* perfring_event_open: from an attr to the one that the kernel gets, and then to a descriptor. */
#include "event/open.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "event/check.h"
#include "event/explain.h"
#include "event/modifiers.h"

/*
 * To copy a probe to a new task, the kernel makes it anew as the task that forks: it checks that
 * task's capabilities, and reads config1 as a pointer into that task's memory. The fork fails.
 * A probe cannot be inherited through its leader either, as a group must agree on `inherit`.
 */
static int refuse_inherited_probe(const struct perfring_attr *attr,
				  const struct pfr_open_args *args, struct perfring_error *error)
{
	if (!attr->inherit || pfr_is_cpu_wide(args))
		return 0;

	const int ret = pfr_attr_is_probe(attr, error);

	if (ret <= 0)
		return ret;
	return PFR_FAIL(error, EINVAL,
			"an inherited probe would make fork and pthread_create fail in its task; "
			"use counters or a capture, which follow new threads and children safely");
}

static int bind_to_core_type(struct perfring_attr *attr, int cpu, struct perfring_error *error)
{
	const struct pfr_cores *cores;

	if (!pfr_attr_is_for_any_core(attr))
		return 0;

	const int ret = pfr_cores_get(&cores, error);

	if (ret < 0 || cores->count < 2)
		return ret;
	if (cpu < 0)
		return PFR_FAIL(error, EINVAL,
				"this machine has several types of core, and one descriptor covers "
				"only one. Give a CPU, name a type as in %s/cycles/, or use "
				"counters or a capture, which cover them all",
				cores->pmus[0].name);

	const struct pfr_pmu *core = pfr_core_of_cpu(cores, cpu);

	if (core)
		pfr_attr_bind(attr, core);
	return 0;
}

/* Attrs start with `exclude_guest`. Only the modifier H says that the caller insists on it. */
static bool excludes_guests_by_default(const struct perfring_attr *attr)
{
	return attr->exclude_guest && !strchr(pfr_modifiers_of(attr->name), 'H');
}

/* AMD hands precise events to IBS, which refuses every exclusion, even the default one. */
static int open_at_its_precision(const struct perfring_attr *attr, const struct pfr_open_args *args)
{
	const int fd = pfr_event_open(attr, args);

	if (fd != -EINVAL || attr->precise_ip == 0 || !excludes_guests_by_default(attr))
		return fd;

	struct perfring_attr with_guests = *attr;

	with_guests.exclude_guest = 0;
	return pfr_event_open(&with_guests, args);
}

/* Leaves in `precise_ip` the level that was tried last. */
static int open_most_precise(struct perfring_attr *attr, const struct pfr_open_args *args)
{
	if (!attr->best_precise)
		return open_at_its_precision(attr, args);
	for (attr->precise_ip = 3; attr->precise_ip > 0; attr->precise_ip--) {
		const int fd = open_at_its_precision(attr, args);

		/* IBS may need more privilege than the core's own counters. */
		if (!pfr_is_refused_by_pmu(fd) && fd != -EACCES)
			return fd;
	}
	return pfr_event_open(attr, args);
}

static int apply_filter(int fd, const struct perfring_attr *attr, struct perfring_error *error)
{
	const int ret = perfring_event_set_filter(fd, attr->filter, error);

	if (ret < 0 || attr->disabled)
		return ret;
	return perfring_event_enable(fd, 0, error);
}

static int open_checked(const struct perfring_attr *attr, const struct pfr_open_args *args,
			struct perfring_error *error)
{
	struct perfring_attr used = *attr;
	int ret = refuse_inherited_probe(attr, args, error);

	if (ret < 0)
		return ret;
	ret = bind_to_core_type(&used, args->cpu, error);
	if (ret < 0)
		return ret;
	/* Nothing may be counted before the filter is in place. */
	if (attr->filter[0])
		used.disabled = 1;

	int fd = open_most_precise(&used, args);

	/* Older Arm kernels take no core type in the config, and choose by the CPU themselves. */
	if (pfr_is_refused_by_pmu(fd) && used.config != attr->config) {
		used.config = attr->config;
		fd = open_most_precise(&used, args);
	}
	if (fd < 0 && error)
		pfr_event_explain(&used, args, -fd, error);
	if (fd < 0 || !attr->filter[0])
		return fd;

	ret = apply_filter(fd, attr, error);
	if (ret < 0) {
		close(fd);
		return ret;
	}
	return fd;
}

int perfring_event_open(const struct perfring_attr *attr, pid_t pid, int cpu, int group_fd,
			unsigned long flags, struct perfring_error *error)
{
	const struct pfr_open_args args = { pid, cpu, group_fd, flags };
	const int ret = perfring_attr_check(attr, error);

	if (ret < 0)
		return ret;

	const int fd = open_checked(attr, &args, error);

	if (fd < 0)
		pfr_error_prefix(error, "cannot open %s", pfr_attr_name(attr));
	return fd;
}
