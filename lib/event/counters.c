// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "event/open.h"
#include "event/pmu.h"
#include "event/user_read.h"

#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* One of the caller's attrs. */
struct event {
	struct perfring_value base; /* at the last reset */
	double scale;
	bool is_unscaled;
};

struct descriptor {
	int fd;
	struct perf_event_mmap_page *page; /* for reads from user space, or NULL */
};

/* A group, or a single event, as opened on one CPU or one type of core. */
struct part {
	size_t first_event, first_descriptor, count;
	bool is_of_task;
	bool is_first; /* of the parts of its group */
};

struct perfring_counters {
	struct perfring_counters_options options;
	pthread_t owner;
	PFR_VECTOR(struct event) events;
	PFR_VECTOR(struct descriptor) descriptors;
	PFR_VECTOR(struct part) parts;
	PFR_VECTOR(uint64_t) words; /* room for the longest read */
};

struct group {
	const struct perfring_attr *attrs;
	size_t first, count;
	bool has_parts;
};

static bool is_on_core(const struct perfring_attr *attr, const struct pfr_cores *cores)
{
	for (size_t i = 0; i < cores->count; i++)
		if (attr->type == cores->pmus[i].type)
			return true;
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static int open_member(struct perfring_counters *counters, struct perfring_attr *attr,
		       const struct pfr_target *target, bool may_read_user,
		       struct perfring_error *error)
{
	if (may_read_user)
		pfr_user_read_request(attr);
	if (!PFR_VECTOR_PUSH(&counters->descriptors, (struct descriptor){ -1, NULL }))
		return PFR_NO_MEMORY(error);

	struct descriptor *made = &counters->descriptors.items[counters->descriptors.count - 1];

	made->fd = perfring_event_open(attr, target->pid, target->cpu, target->group_fd, 0, error);
	if (made->fd < 0 || !may_read_user)
		return made->fd;

	void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, made->fd, 0);

	if (page == MAP_FAILED)
		return PFR_FAIL_ERRNO(error,
				      "cannot map %s for user_read, which takes a page of the "
				      "memlock limit (ulimit -l)",
				      pfr_attr_name(attr));
	made->page = page;
	return made->fd;
}

/* Opens a group on `cpu`, or with -1 on the task; with `core`, for that type of core alone. */
static int open_part(struct perfring_counters *counters, struct group *group, int cpu,
		     const struct pfr_pmu *core, const struct pfr_cores *cores,
		     struct perfring_error *error)
{
	const struct perfring_counters_options *options = &counters->options;
	const struct part part = { group->first, counters->descriptors.count, group->count, cpu < 0,
				   !group->has_parts };
	struct pfr_target target = { cpu < 0 ? options->pid : -1, cpu, -1, 0 };

	for (size_t i = 0; i < group->count; i++) {
		struct perfring_attr attr = group->attrs[i];
		struct event *event = &counters->events.items[group->first + i];

		attr.sample_type = attr.sample_period = 0;
		attr.freq = 0;
		attr.read_format = TIMES | (group->count > 1 ? PERF_FORMAT_GROUP : 0);
		attr.inherit = part.is_of_task && (options->inherit || attr.inherit);
		attr.enable_on_exec = i == 0 && part.is_of_task && options->on_exec;
		/* Members follow their leader. A CPU has no exec to wait for. */
		attr.disabled = i == 0 && (part.is_of_task || !options->on_exec);
		if (core && pfr_attr_is_for_any_core(&attr))
			pfr_attr_bind(&attr, core);

		const bool may_read_user = options->user_read && part.is_of_task && !attr.inherit &&
					   is_on_core(&attr, cores);
		const int fd = open_member(counters, &attr, &target, may_read_user, error);
		const int ret = fd < 0 || !part.is_first
					? fd
					: perfring_event_id(fd, &event->base.id, error);

		if (ret < 0)
			return ret;
		if (i == 0)
			target.group_fd = fd;
	}
	group->has_parts = true;
	return PFR_VECTOR_PUSH(&counters->parts, part) ? 0 : PFR_NO_MEMORY(error);
}

/* `bound` is a member that only some CPUs serve, or NULL. */
static int open_on_cpus(struct perfring_counters *counters, struct group *group,
			const struct perfring_attr *bound, const struct pfr_cores *cores,
			struct perfring_error *error)
{
	struct pfr_cpus cpus;
	int ret = pfr_cpus_choose(&cpus, counters->options.cpus, error);

	for (int cpu = -1; ret == 0 && (cpu = pfr_cpus_next(&cpus, cpu)) >= 0;)
		if (!bound || pfr_attr_serves_cpu(bound, cpu))
			ret = open_part(counters, group, cpu, NULL, cores, error);
	if (ret == 0 && bound && !group->has_parts)
		return PFR_FAIL(error, ENODEV, "%s counts only on CPUs %s", pfr_attr_name(bound),
				bound->cpus);
	return ret;
}

static int open_group(struct perfring_counters *counters, struct group *group,
		      const struct pfr_cores *cores, struct perfring_error *error)
{
	const struct perfring_attr *bound = NULL;
	bool is_for_any_core = false;
	int ret = 0;

	for (size_t i = 0; i < group->count; i++) {
		is_for_any_core |= pfr_attr_is_for_any_core(&group->attrs[i]);
		if (group->attrs[i].cpus[0])
			bound = &group->attrs[i];
	}
	if (counters->options.system_wide || (bound && !is_on_core(bound, cores)))
		return open_on_cpus(counters, group, bound, cores, error);
	if (cores->count < 2 || (!bound && !is_for_any_core))
		return open_part(counters, group, -1, NULL, cores, error);

	for (size_t i = 0; i < group->count; i++)
		counters->events.items[group->first + i].is_unscaled = bound != NULL;
	for (size_t i = 0; ret == 0 && i < cores->count; i++)
		if (!bound || bound->type == cores->pmus[i].type ||
		    (bound->type != PERF_TYPE_RAW && bound->type < PERF_TYPE_MAX &&
		     bound->config >> 32 == cores->pmus[i].type))
			ret = open_part(counters, group, -1, &cores->pmus[i], cores, error);
	return ret < 0 || group->has_parts ? ret
					   : open_part(counters, group, -1, NULL, cores, error);
}

static int check_target(const struct perfring_counters_options *options, size_t count,
			struct perfring_error *error)
{
	if (count == 0)
		return PFR_FAIL(error, EINVAL, "there are no events to count");
	if (options->pid < 0 || (options->pid && options->system_wide))
		return PFR_FAIL(error, EINVAL, "count either a pid above 0, or whole CPUs");
	if (options->user_read && (options->pid || options->system_wide || options->inherit))
		return PFR_FAIL(error, EINVAL, "user_read is for the calling thread alone");
	return 0;
}

static int open_all(struct perfring_counters *counters, const struct perfring_attr *attrs,
		    size_t count, struct perfring_error *error)
{
	static const struct pfr_cores no_cores;
	const struct pfr_cores *cores = &no_cores;
	int ret = check_target(&counters->options, count, error);

	for (size_t i = 0; ret == 0 && i < count; i++) {
		const struct event event = { .scale = attrs[i].scale != 0 ? attrs[i].scale : 1 };

		if (!PFR_VECTOR_PUSH(&counters->events, event) ||
		    !PFR_VECTOR_RESERVE(&counters->words, i + 4))
			return PFR_NO_MEMORY(error);
		if (attrs[i].type != PERF_TYPE_SOFTWARE && attrs[i].type != PERF_TYPE_TRACEPOINT)
			ret = pfr_cores_get(&cores, error);
	}
	for (size_t first = 0; ret == 0 && first < count;) {
		struct group group = { attrs + first, first, 1, false };

		while (first + group.count < count && group.attrs[group.count].joins_group)
			group.count++;
		ret = open_group(counters, &group, cores, error);
		first += group.count;
	}
	return ret;
}

int perfring_counters_new(struct perfring_counters **counters, const struct perfring_attr *attrs,
			  size_t count, const struct perfring_counters_options *options,
			  struct perfring_error *error)
{
	struct perfring_counters *made = calloc(1, sizeof(*made));
	int ret = made ? PFR_OPTIONS_LOAD(&made->options, options, error) : PFR_NO_MEMORY(error);

	if (ret == 0) {
		made->owner = pthread_self();
		made->options.system_wide |= made->options.cpus != NULL;
		ret = open_all(made, attrs, count, error);
	}
	if (ret < 0)
		perfring_counters_free(made);
	*counters = ret < 0 ? NULL : made;
	return ret;
}

void perfring_counters_free(struct perfring_counters *counters)
{
	if (!counters)
		return;
	PFR_FOR_EACH(descriptor, &counters->descriptors) {
		if (descriptor->page)
			munmap(descriptor->page, (size_t)getpagesize());
		pfr_close(descriptor->fd);
	}
	free(counters->events.items);
	free(counters->descriptors.items);
	free(counters->parts.items);
	free(counters->words.items);
	free(counters);
}

static int control_leaders(struct perfring_counters *counters,
			   int (*control)(int, unsigned int, struct perfring_error *),
			   struct perfring_error *error)
{
	int ret = 0;

	for (size_t i = 0; ret == 0 && i < counters->parts.count; i++)
		ret = control(
			counters->descriptors.items[counters->parts.items[i].first_descriptor].fd,
			0, error);
	return ret;
}

int perfring_counters_enable(struct perfring_counters *counters, struct perfring_error *error)
{
	return control_leaders(counters, perfring_event_enable, error);
}

int perfring_counters_disable(struct perfring_counters *counters, struct perfring_error *error)
{
	return control_leaders(counters, perfring_event_disable, error);
}

/* Writes what read(2) would. */
static bool read_in_user_space(const struct descriptor *members, size_t count, uint64_t *words)
{
	struct perfring_value value;

	for (size_t i = 0; i < count; i++) {
		if (!members[i].page || !pfr_user_read(members[i].page, &value))
			return false;
		words[count > 1 ? 3 + i : 0] = value.value;
		words[1] = value.time_enabled;
		words[2] = value.time_running;
	}
	return true;
}

static PFR_NOINLINE int read_failed(ssize_t size, struct perfring_error *error)
{
	if (size < 0)
		return PFR_FAIL_ERRNO(error, "cannot read a counter");
	if (size == 0)
		return PFR_FAIL(error, EBUSY,
				"a pinned event was not counted: its PMU had no room");
	return PFR_FAIL(error, ENODEV, "a group has come apart, as when its CPU goes offline");
}

/* Gives the totals since the counters were made. */
static PFR_ALWAYS_INLINE int read_totals(struct perfring_counters *counters,
					 struct perfring_count *counts,
					 struct perfring_error *error)
{
	const bool is_owner =
		counters->options.user_read && pthread_equal(counters->owner, pthread_self());
	uint64_t *words = counters->words.items;

	PFR_FOR_EACH(part, &counters->parts) {
		const struct descriptor *members =
			counters->descriptors.items + part->first_descriptor;
		const bool in_user = is_owner && read_in_user_space(members, part->count, words);
		/* The value, or the size of the group; both times; the group's values. */
		const size_t size = (part->count > 1 ? 3 + part->count : 3) * sizeof(*words);
		const uint64_t *values = part->count > 1 ? words + 3 : words;
		const ssize_t got =
			in_user ? (ssize_t)size : PFR_RETRY(read(members->fd, words, size));

		if (PFR_UNLIKELY(got != (ssize_t)size))
			return read_failed(got, error);
		for (size_t i = 0; i < part->count; i++) {
			struct perfring_count *count = &counts[part->first_event + i];

			if (part->is_first) {
				*count = (struct perfring_count){ values[i], words[1], words[2],
								  .user_read = in_user };
				continue;
			}
			count->value += values[i];
			count->time_running += words[2];
			/* On each type of core a task's event is enabled for the same time. */
			count->time_enabled = part->is_of_task
						      ? PFR_MAX(count->time_enabled, words[1])
						      : count->time_enabled + words[1];
			count->user_read &= in_user;
		}
	}
	return 0;
}

/* The kernel's own reset keeps the times, and what children that have exited counted. */
int perfring_counters_reset(struct perfring_counters *counters, struct perfring_error *error)
{
	struct perfring_count *counts = calloc(counters->events.count, sizeof(*counts));
	const int ret = counts ? read_totals(counters, counts, error) : PFR_NO_MEMORY(error);

	for (size_t i = 0; ret == 0 && i < counters->events.count; i++) {
		struct perfring_value *base = &counters->events.items[i].base;

		base->value = counts[i].value;
		base->time_enabled = counts[i].time_enabled;
		base->time_running = counts[i].time_running;
	}
	free(counts);
	return ret;
}

/* Times from user space and from the kernel can differ by a rounding. */
static uint64_t since(uint64_t now, uint64_t then)
{
	return now > then ? now - then : 0;
}

int perfring_counters_read(struct perfring_counters *counters, struct perfring_count *counts,
			   struct perfring_error *error)
{
	const int ret = read_totals(counters, counts, error);

	for (size_t i = 0; ret == 0 && i < counters->events.count; i++) {
		const struct event *event = &counters->events.items[i];
		struct perfring_count *count = &counts[i];

		count->id = event->base.id;
		count->value -= event->base.value;
		count->time_enabled = since(count->time_enabled, event->base.time_enabled);
		count->time_running = since(count->time_running, event->base.time_running);
		count->counted = count->time_running > 0;
		count->scaled = (double)count->value * event->scale;
		if (count->time_running < count->time_enabled && count->counted &&
		    !event->is_unscaled)
			count->scaled *= (double)count->time_enabled / (double)count->time_running;
	}
	return ret;
}
