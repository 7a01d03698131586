// SPDX-License-Identifier: MIT
/* Counters: the descriptors of each placement, and the sums of their values. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/host.h"
#include "base/hotplug.h"
#include "base/options.h"
#include "base/owner.h"
#include "base/vector.h"
#include "event/check.h"
#include "event/descendants.h"
#include "event/placement.h"
#include "event/syscall.h"
#include "event/uprobes.h"
#include "event/user_read.h"

#define OPEN_ATTEMPTS 200

/* The words of a read. A single event has its value first, and a group its size. */
enum {
	SINGLE_VALUE,
	TIME_ENABLED,
	TIME_RUNNING,
	GROUP_VALUES
};

/* One of the caller's attrs. */
struct event {
	struct perfring_value base; /* at the last reset */
	double scale;
	bool is_open;
	bool is_unscaled;
	bool is_partial;
	bool needs_each_cpu; /* it is opened on each CPU, and ends there if that goes offline */
};

struct descriptor {
	int fd;
	bool is_first;			   /* of its event's */
	size_t event;			   /* or PFR_NO_EVENT */
	struct perf_event_mmap_page *page; /* for reads from user space, or NULL */
};

/* A run of descriptors that the kernel reads at once. */
struct group {
	size_t leader, count;
	bool is_of_task;
};

struct perfring_counters {
	struct perfring_counters_options options;
	struct pfr_owner owner;
	pthread_t thread; /* which made the counters */
	PFR_VECTOR(struct event) events;
	PFR_VECTOR(struct descriptor) descriptors;
	PFR_VECTOR(struct group) groups;
	PFR_VECTOR(uint64_t) words;	     /* room for the longest read */
	struct pfr_descendants *descendants; /* NULL without an inherited probe */
	struct pfr_uprobes *uprobes;	     /* NULL without an inherited return uprobe */
	struct pfr_hotplug *hotplug;	     /* NULL unless some event needs each CPU */
	struct pfr_cpus counted_cpus;	     /* those on which such events still count */
};

static size_t read_size(size_t members)
{
	return (GROUP_VALUES + (members > 1 ? members : 0)) * sizeof(uint64_t);
}

/* Closes the descriptors from `first` on. */
static void close_from(struct perfring_counters *counters, size_t first)
{
	/* A forked child lacks the pages, and may have memory of its own in their place. */
	const bool has_pages = pfr_owner_is_caller(&counters->owner);

	while (counters->descriptors.count > first) {
		const struct descriptor *last =
			&counters->descriptors.items[--counters->descriptors.count];

		if (last->page && has_pages)
			munmap(last->page, (size_t)getpagesize());
		close(last->fd);
	}
}

static struct perfring_attr counting_attr(const struct perfring_counters *counters,
					  const struct pfr_placement *placement, size_t index)
{
	struct perfring_attr attr = placement->members[index].attr;
	const bool on_exec = counters->options.on_exec;

	attr.sample_type = attr.sample_period = 0;
	attr.freq = 0;
	attr.precise_ip = 0;
	attr.best_precise = false;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (placement->count > 1)
		attr.read_format |= PERF_FORMAT_GROUP;
	attr.inherit = placement->inherit;

	/* Members follow their leader. A CPU has no exec to wait for, so it starts at once. */
	attr.disabled = attr.enable_on_exec = 0;
	if (index == 0) {
		attr.enable_on_exec = on_exec && placement->place == PFR_ON_TASK;
		attr.disabled = attr.enable_on_exec || !on_exec;
	}
	return attr;
}

static int map_page(struct descriptor *descriptor, const struct perfring_attr *attr,
		    struct perfring_error *error)
{
	void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, descriptor->fd, 0);

	if (page == MAP_FAILED)
		return PFR_FAIL_ERRNO(
			error,
			"cannot map %s to read it from user space, which takes a page "
			"of the memlock limit (ulimit -l)",
			pfr_attr_name(attr));
	descriptor->page = page;
	return 0;
}

static int make_inheritable(struct perfring_counters *counters, struct perfring_attr *attr,
			    struct perfring_error *error)
{
	const int kind = pfr_uprobe_kind(attr, error);

	if (kind < 0 || kind == PFR_NO_UPROBE)
		return kind;
	pfr_attr_forbid_swaps(attr);
	return pfr_uprobes_convert(&counters->uprobes, attr, error);
}

/* Appends a descriptor, for which there is room. */
static int open_member(struct perfring_counters *counters, const struct pfr_placement *placement,
		       size_t index, int leader_fd, struct perfring_error *error)
{
	const struct pfr_member *member = &placement->members[index];
	const bool is_on_task = placement->place == PFR_ON_TASK;
	const bool reads_in_user_space = counters->options.user_read && is_on_task &&
					 !placement->inherit && member->is_of_cores;
	struct perfring_attr attr = counting_attr(counters, placement, index);
	int fd;

	if (placement->inherit) {
		const int ret = make_inheritable(counters, &attr, error);

		if (ret < 0)
			return ret;
	}
	if (reads_in_user_space)
		pfr_user_read_request(&attr);
	if (placement->place == PFR_ON_DESCENDANTS)
		fd = pfr_descendants_open(counters->descendants, &attr, placement->cpu, leader_fd,
					  0, error);
	else
		fd = perfring_event_open(&attr, is_on_task ? counters->options.pid : -1,
					 placement->cpu, leader_fd, 0, error);
	if (fd < 0)
		return fd;

	struct descriptor *made = &counters->descriptors.items[counters->descriptors.count++];

	*made = (struct descriptor){ .fd = fd, .event = member->event };
	return reads_in_user_space ? map_page(made, &attr, error) : 0;
}

static int open_members(struct perfring_counters *counters, const struct pfr_placement *placement,
			struct perfring_error *error)
{
	const size_t leader = counters->descriptors.count;

	for (size_t i = 0; i < placement->count; i++) {
		const int leader_fd = i > 0 ? counters->descriptors.items[leader].fd : -1;
		const int ret = open_member(counters, placement, i, leader_fd, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

/*
 * A task that forks between the opens of a group gives its child only some of the members. Then
 * either the next member is refused, or the group cannot be read for as long as that child lives.
 */
static int open_inherited_members(struct perfring_counters *counters,
				  const struct pfr_placement *placement,
				  struct perfring_error *error)
{
	const size_t leader = counters->descriptors.count;

	for (int attempt = 1; attempt < OPEN_ATTEMPTS; attempt++) {
		const int ret = open_members(counters, placement, NULL);

		if (ret == 0 && read(counters->descriptors.items[leader].fd, counters->words.items,
				     read_size(placement->count)) >= 0)
			return 0;
		close_from(counters, leader);
		if (ret < 0 && ret != -EINVAL)
			break;
	}
	return open_members(counters, placement, error);
}

static int start_event(struct event *event, struct descriptor *descriptor,
		       const struct pfr_member *member, struct perfring_error *error)
{
	if (event->is_open)
		return 0;
	event->is_open = descriptor->is_first = true;
	event->is_unscaled = member->is_unscaled;
	event->is_partial = member->is_partial;
	return perfring_event_id(descriptor->fd, &event->base.id, error);
}

static int follow_descendants(struct perfring_counters *counters, struct perfring_error *error)
{
	const int ret = pfr_descendants_new(&counters->descendants, error);

	if (ret < 0)
		return ret;
	return pfr_descendants_add_thread(counters->descendants, counters->options.pid,
					  counters->options.on_exec, error);
}

/* The kernel moves the events of a PMU that serves a whole socket to another CPU by itself. */
static bool needs_each_cpu(const struct pfr_placement *placement)
{
	const struct pfr_member *leader = &placement->members[0];

	return placement->place != PFR_ON_TASK && (leader->is_of_cores || !leader->attr.cpus[0]);
}

static int watch_cpu(struct perfring_counters *counters, int cpu, struct perfring_error *error)
{
	if (!counters->hotplug) {
		const int ret = pfr_hotplug_new(&counters->hotplug, counters->options.cpus, error);

		if (ret < 0)
			return ret;
		counters->counted_cpus = *pfr_hotplug_online(counters->hotplug);
	}
	return pfr_hotplug_watch(counters->hotplug, cpu, error);
}

static int open_group(const struct pfr_placement *placement, void *context,
		      struct perfring_error *error)
{
	struct perfring_counters *counters = context;
	const struct group group = { counters->descriptors.count, placement->count,
				     placement->place == PFR_ON_TASK };
	int ret;

	if (!PFR_VECTOR_PUSH(&counters->groups, group) ||
	    !PFR_VECTOR_RESERVE(&counters->descriptors, group.leader + group.count) ||
	    !PFR_VECTOR_RESERVE(&counters->words, GROUP_VALUES + group.count))
		return PFR_NO_MEMORY(error);
	if (placement->place == PFR_ON_DESCENDANTS && !counters->descendants) {
		ret = follow_descendants(counters, error);
		if (ret < 0)
			return ret;
	}
	if (needs_each_cpu(placement)) {
		ret = watch_cpu(counters, placement->cpu, error);
		if (ret < 0)
			return ret;
	}
	if (placement->inherit && group.count > 1)
		ret = open_inherited_members(counters, placement, error);
	else
		ret = open_members(counters, placement, error);
	if (ret < 0)
		return ret;

	for (size_t i = 0; i < group.count; i++) {
		const struct pfr_member *member = &placement->members[i];

		if (member->event == PFR_NO_EVENT)
			continue;

		struct event *event = &counters->events.items[member->event];

		event->needs_each_cpu = needs_each_cpu(placement);
		ret = start_event(event, &counters->descriptors.items[group.leader + i], member,
				  error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int load_options(struct perfring_counters_options *options,
			const struct perfring_counters_options *given, struct perfring_error *error)
{
	const int ret = PFR_OPTIONS_LOAD(options, given, error);

	if (ret < 0)
		return ret;
	if (options->cpus)
		options->system_wide = true;
	if (options->pid < 0 || (options->pid && options->system_wide))
		return PFR_FAIL(error, EINVAL, "count either a pid above 0, or whole CPUs");
	if (options->user_read && (options->pid || options->system_wide || options->inherit))
		return PFR_FAIL(error, EINVAL, "user_read is for the calling thread alone");
	return 0;
}

static int open_events(struct perfring_counters *counters, const struct perfring_attr *attrs,
		       size_t count, struct perfring_error *error)
{
	if (count == 0)
		return PFR_FAIL(error, EINVAL, "there are no events to count");
	for (size_t i = 0; i < count; i++) {
		const struct event event = { .scale = attrs[i].scale != 0 ? attrs[i].scale : 1 };

		if (!PFR_VECTOR_PUSH(&counters->events, event))
			return PFR_NO_MEMORY(error);
	}

	const int ret =
		pfr_place_counters(attrs, count, &counters->options, open_group, counters, error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < count; i++)
		if (!counters->events.items[i].is_open)
			return PFR_FAIL(error, ENODEV,
					"%s is not supported by the type of core that was chosen",
					pfr_attr_name(&attrs[i]));
	return 0;
}

int perfring_counters_new(struct perfring_counters **counters, const struct perfring_attr *attrs,
			  size_t count, const struct perfring_counters_options *options,
			  struct perfring_error *error)
{
	struct perfring_counters *made = calloc(1, sizeof(*made));

	*counters = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->thread = pthread_self();

	int ret = load_options(&made->options, options, error);

	if (ret < 0)
		goto fail;
	ret = pfr_owner_claim(&made->owner, error);
	if (ret < 0)
		goto fail;
	ret = open_events(made, attrs, count, error);
	if (ret < 0)
		goto fail;
	*counters = made;
	return 0;

fail:
	perfring_counters_free(made);
	return ret;
}

void perfring_counters_free(struct perfring_counters *counters)
{
	if (!counters)
		return;
	close_from(counters, 0);
	pfr_uprobes_free(counters->uprobes);
	pfr_hotplug_free(counters->hotplug);
	pfr_descendants_free(counters->descendants);
	free(counters->events.items);
	free(counters->descriptors.items);
	free(counters->groups.items);
	free(counters->words.items);
	free(counters);
}

static int check_owner(const struct perfring_counters *counters, struct perfring_error *error)
{
	return pfr_owner_check(&counters->owner, "set of counters", error);
}

static int control_leaders(const struct perfring_counters *counters,
			   int (*control)(int, unsigned int, struct perfring_error *),
			   struct perfring_error *error)
{
	int ret = check_owner(counters, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(group, &counters->groups) {
		ret = control(counters->descriptors.items[group->leader].fd, 0, error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

int perfring_counters_enable(struct perfring_counters *counters, struct perfring_error *error)
{
	const int ret = control_leaders(counters, perfring_event_enable, error);

	if (ret < 0 || !counters->descendants || !counters->options.on_exec)
		return ret;
	return pfr_descendants_stop_waiting(counters->descendants, error);
}

int perfring_counters_disable(struct perfring_counters *counters, struct perfring_error *error)
{
	return control_leaders(counters, perfring_event_disable, error);
}

/* Writes the words that read(2) would. False if any member needs the system call. */
static bool read_in_user_space(const struct descriptor *members, size_t count, uint64_t *words)
{
	struct perfring_value value;

	for (size_t i = 0; i < count; i++) {
		if (!members[i].page || !pfr_user_read(members[i].page, &value))
			return false;
		words[count > 1 ? GROUP_VALUES + i : SINGLE_VALUE] = value.value;
		words[TIME_ENABLED] = value.time_enabled;
		words[TIME_RUNNING] = value.time_running;
	}
	return true;
}

/* Finishes a read(2) that gave `got` where `size` was due. */
static PFR_NOINLINE int read_again(int fd, uint64_t *words, size_t size, ssize_t got,
				   struct perfring_error *error)
{
	if (got < 0)
		got = pfr_event_read(fd, words, size);
	if (got <= 0)
		return pfr_event_read_failed(got, error);
	if ((size_t)got != size)
		return PFR_FAIL(error, ENODEV,
				"a group has come apart, as when its CPU goes offline");
	return 0;
}

static void add_to_count(struct perfring_count *count, uint64_t value, const uint64_t *words,
			 bool is_of_task)
{
	count->value += value;
	count->time_running += words[TIME_RUNNING];
	/* On each type of core a task's event is enabled for the same time. */
	if (is_of_task)
		count->time_enabled = PFR_MAX(count->time_enabled, words[TIME_ENABLED]);
	else
		count->time_enabled += words[TIME_ENABLED];
}

static PFR_ALWAYS_INLINE int read_group(struct perfring_counters *counters,
					const struct group *group, bool tries_user_space,
					struct perfring_count *counts, struct perfring_error *error)
{
	const struct descriptor *members = counters->descriptors.items + group->leader;
	uint64_t *words = counters->words.items;
	const uint64_t *values = words + (group->count > 1 ? GROUP_VALUES : SINGLE_VALUE);
	const bool user_read = tries_user_space && read_in_user_space(members, group->count, words);

	if (!user_read) {
		const size_t size = read_size(group->count);
		const ssize_t got = read(members->fd, words, size);

		if (PFR_UNLIKELY(got != (ssize_t)size)) {
			const int ret = read_again(members->fd, words, size, got, error);

			if (ret < 0)
				return ret;
		}
	}
	for (size_t i = 0; i < group->count; i++) {
		const size_t event = members[i].event;

		if (PFR_LIKELY(members[i].is_first)) {
			counts[event] = (struct perfring_count){
				.value = values[i],
				.time_enabled = words[TIME_ENABLED],
				.time_running = words[TIME_RUNNING],
				.user_read = user_read,
			};
		} else if (event != PFR_NO_EVENT) {
			add_to_count(&counts[event], values[i], words, group->is_of_task);
			counts[event].user_read &= user_read;
		}
	}
	return 0;
}

/* Marks the events that miss a CPU which has come online, for the first time or again. */
static PFR_NOINLINE int check_cpus(struct perfring_counters *counters, struct perfring_error *error)
{
	struct pfr_cpus left;
	bool misses_a_cpu = false;
	const int ret = pfr_hotplug_update(counters->hotplug, &left, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH_CPU(cpu, &left)
		pfr_cpus_remove(&counters->counted_cpus, cpu);
	PFR_FOR_EACH_CPU(cpu, pfr_hotplug_online(counters->hotplug))
		if (!pfr_cpus_has(&counters->counted_cpus, cpu))
			misses_a_cpu = true;
	PFR_FOR_EACH(event, &counters->events)
		if (event->needs_each_cpu && misses_a_cpu)
			event->is_partial = true;
	return counters->descendants ? pfr_descendants_check(counters->descendants, error) : 0;
}

/* Gives the totals since the counters were made. */
static PFR_ALWAYS_INLINE int read_totals(struct perfring_counters *counters,
					 struct perfring_count *counts,
					 struct perfring_error *error)
{
	int ret = check_owner(counters, error);

	if (PFR_UNLIKELY(ret < 0))
		return ret;

	const bool tries_user_space =
		counters->options.user_read && pthread_equal(counters->thread, pthread_self());

	for (size_t i = 0; i < counters->groups.count; i++) {
		ret = read_group(counters, &counters->groups.items[i], tries_user_space, counts,
				 error);
		if (PFR_UNLIKELY(ret < 0))
			return ret;
	}
	return PFR_UNLIKELY(counters->hotplug) ? check_cpus(counters, error) : 0;
}

/* The kernel's own reset keeps the times, and what children that have exited counted. */
int perfring_counters_reset(struct perfring_counters *counters, struct perfring_error *error)
{
	struct perfring_count *counts = calloc(counters->events.count, sizeof(*counts));

	if (!counts)
		return PFR_NO_MEMORY(error);

	const int ret = read_totals(counters, counts, error);

	if (ret < 0)
		goto out;
	for (size_t i = 0; i < counters->events.count; i++) {
		struct perfring_value *base = &counters->events.items[i].base;

		base->value = counts[i].value;
		base->time_enabled = counts[i].time_enabled;
		base->time_running = counts[i].time_running;
	}
out:
	free(counts);
	return ret;
}

/* Times from user space and from the kernel can differ by a rounding. */
static uint64_t since(uint64_t now, uint64_t then)
{
	return now > then ? now - then : 0;
}

/* Turns a total into the count since the last reset. */
static void finish_count(struct perfring_count *count, const struct event *event)
{
	count->id = event->base.id;
	count->value -= event->base.value;
	count->time_enabled = since(count->time_enabled, event->base.time_enabled);
	count->time_running = since(count->time_running, event->base.time_running);
	count->counted = count->time_running > 0;
	count->partial = event->is_partial;
	count->scaled = (double)count->value * event->scale;
	if (count->time_running < count->time_enabled && count->counted && !event->is_unscaled)
		count->scaled *= (double)count->time_enabled / (double)count->time_running;
}

int perfring_counters_read(struct perfring_counters *counters, struct perfring_count *counts,
			   struct perfring_error *error)
{
	const int ret = read_totals(counters, counts, error);

	if (PFR_UNLIKELY(ret < 0))
		return ret;
	for (size_t i = 0; i < counters->events.count; i++)
		finish_count(&counts[i], &counters->events.items[i]);
	return 0;
}
