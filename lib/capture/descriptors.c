// SPDX-License-Identifier: MIT
#include "capture/descriptors.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <perfring/event.h>

#include "base/error.h"
#include "base/host.h"
#include "event/descendants.h"
#include "event/open.h"
#include "stream/source.h"

/* The kernel refuses a group whose values would take more. */
#define READ_WORDS (16384 / 8)

struct descriptor {
	const struct pfr_planned_event *planned;
	uint64_t id;
	uint32_t event;
	int fd;
	int cpu;
};

struct pfr_event_set {
	struct pfr_event_set *next, **link;
	PFR_VECTOR(struct descriptor) descriptors;
	int pin_fd;
	bool is_doubtful;
};

struct pfr_descriptors {
	struct pfr_events *declared;
	const struct pfr_plan *plan;
	const struct pfr_rings *rings;
	struct pfr_repeats *repeats;
	struct pfr_filter *filter;
	struct pfr_event_set *sets;
	struct pfr_uprobes *uprobes;

	bool has_task_sets;
	struct pfr_cpus task_cpus; /* those that every task's set is open on */

	/* What the sets that are closed had counted. */
	struct pfr_table closed_values; /* of struct perfring_value, by event */
	struct pfr_table closed_losses; /* of uint64_t, by pfr_ring_key */
};

/* A set that is being opened. */
struct opening {
	struct pfr_descriptors *all;
	const struct pfr_scope *scope;
	struct pfr_event_set *set;
	struct perfring_error *error;
};

int pfr_descriptors_new(struct pfr_descriptors **descriptors, struct perfring_stream *stream,
			const struct pfr_plan *plan, const struct pfr_rings *rings,
			struct pfr_repeats *repeats, struct pfr_filter *filter,
			struct perfring_error *error)
{
	*descriptors = malloc(sizeof(**descriptors));
	if (!*descriptors)
		return PFR_NO_MEMORY(error);
	**descriptors =
		(struct pfr_descriptors){ pfr_stream_events(stream), plan, rings, repeats, filter };
	return 0;
}

static void close_from(struct pfr_event_set *set, size_t first)
{
	while (set->descriptors.count > first)
		pfr_close(set->descriptors.items[--set->descriptors.count].fd);
}

static void free_set(struct pfr_event_set *set)
{
	close_from(set, 0);
	pfr_close(set->pin_fd);
	free(set->descriptors.items);
	free(set);
}

static void remove_set(struct pfr_event_set *set)
{
	*set->link = set->next;
	if (set->next)
		set->next->link = set->link;
	free_set(set);
}

void pfr_descriptors_free(struct pfr_descriptors *descriptors)
{
	if (!descriptors)
		return;
	while (descriptors->sets) {
		struct pfr_event_set *set = descriptors->sets;

		descriptors->sets = set->next;
		free_set(set);
	}
	pfr_uprobes_free(descriptors->uprobes);
	pfr_table_free(&descriptors->closed_values);
	pfr_table_free(&descriptors->closed_losses);
	free(descriptors);
}

static int control(const struct descriptor *descriptor, unsigned int request, uintptr_t argument,
		   struct perfring_error *error)
{
	if (ioctl(descriptor->fd, request, argument) < 0)
		return PFR_FAIL_ERRNO(error, "cannot control %s", descriptor->planned->attr->name);
	return 0;
}

/* A group goes where its leader goes. */
static bool is_selected(const struct pfr_plan *plan, const struct pfr_scope *scope, size_t leader)
{
	const struct pfr_planned_event *event = pfr_plan_event(plan, leader);

	if (event->options.emitted)
		return false;
	if (event->options.system_wide)
		return scope->selection == PFR_SELECT_SYSTEM_WIDE;
	switch (scope->selection) {
	case PFR_SELECT_TARGET_EVENTS:
		return !pfr_plan_follows(plan, event) || !scope->inherit;
	case PFR_SELECT_PROBES:
		return pfr_plan_follows(plan, event);
	case PFR_SELECT_SIDE_BAND:
		return (int)leader == pfr_plan_side_band(plan);
	default:
		return false;
	}
}

size_t pfr_descriptors_per_cpu(const struct pfr_descriptors *descriptors,
			       const struct pfr_scope *scope)
{
	size_t count = 0;

	PFR_FOR_EACH_GROUP(group, descriptors->plan)
		if (is_selected(descriptors->plan, scope, group.first))
			count += group.end - group.first;
	return count;
}

static struct perfring_attr attr_to_open(const struct opening *opening, size_t event)
{
	const struct pfr_plan *plan = opening->all->plan;
	const struct pfr_scope *scope = opening->scope;
	struct perfring_attr attr = *pfr_plan_event(plan, event)->attr;

	/* The side band is opened first, so a refusal of the target would otherwise name it. */
	if ((int)event == pfr_plan_side_band(plan))
		memcpy(attr.name, pfr_plan_event(plan, 0)->attr->name, sizeof(attr.name));
	attr.inherit = scope->inherit;
	if (!scope->inherit)
		attr.inherit_stat = 0;
	else if (scope->only_threads_inherit)
		attr.inherit_thread = 1;
	attr.enable_on_exec = 0;
	attr.disabled = pfr_plan_event(plan, event)->options.paused;
	return attr;
}

/* Returns the descriptor. */
static int open_in_scope(const struct opening *opening, const struct descriptor *made,
			 struct perfring_attr attr, int group_fd, unsigned long flags)
{
	const struct pfr_scope *scope = opening->scope;
	struct perfring_error *error = opening->error;

	if (scope->descendants)
		return pfr_descendants_open(scope->descendants, &attr, made->cpu, group_fd, flags,
					    error);
	if (scope->inherit && pfr_plan_converts(opening->all->plan, made->planned)) {
		const int ret = pfr_uprobes_convert(&opening->all->uprobes, &attr, error);

		if (ret < 0)
			return ret;
	}
	if (scope->is_cgroup)
		flags |= PERF_FLAG_PID_CGROUP;
	return perfring_event_open(&attr, scope->pid, made->cpu, group_fd, flags, error);
}

/* Appends a descriptor to the set. */
static int open_one(const struct opening *opening, size_t event, const struct perfring_attr *attr,
		    int cpu, int group_fd, unsigned long flags)
{
	struct perfring_error *error = opening->error;
	struct descriptor made = { pfr_plan_event(opening->all->plan, event),
				   .event = (uint32_t)event, .cpu = cpu };

	made.fd = open_in_scope(opening, &made, *attr, group_fd, flags);
	if (made.fd < 0)
		return made.fd;

	int ret = control(&made, PERF_EVENT_IOC_ID, (uintptr_t)&made.id, error);

	if (ret < 0)
		goto fail;
	ret = pfr_events_add_id(opening->all->declared, event, made.id, error);
	if (ret < 0)
		goto fail;
	/* Only this tells a reader that the counts in samples are each thread's own. */
	if (attr->inherit && (attr->sample_type & PERF_SAMPLE_READ))
		pfr_events_at(opening->all->declared, event)->layout.attr.inherit = 1;
	if (PFR_VECTOR_PUSH(&opening->set->descriptors, made))
		return 0;
	ret = PFR_NO_MEMORY(error);
fail:
	pfr_close(made.fd);
	return ret;
}

static struct descriptor newest(const struct pfr_event_set *set)
{
	return set->descriptors.items[set->descriptors.count - 1];
}

static int ring_fd(const struct opening *opening, size_t event, int cpu)
{
	const unsigned int lane = pfr_plan_event(opening->all->plan, event)->options.lane;

	return pfr_rings_fd(opening->all->rings, lane, cpu);
}

static int open_member(const struct opening *opening, size_t event, const struct descriptor *leader)
{
	const struct perfring_attr attr = attr_to_open(opening, event);
	const int ret = open_one(opening, event, &attr, leader->cpu, leader->fd, 0);

	if (ret < 0)
		return ret;

	const struct descriptor member = newest(opening->set);

	return control(&member, PERF_EVENT_IOC_SET_OUTPUT,
		       (uintptr_t)ring_fd(opening, event, leader->cpu), opening->error);
}

/* A lone event is born enabled and in its ring. A leader waits until its group is whole. */
static int open_group(const struct opening *opening, struct pfr_group group, int cpu)
{
	struct perfring_attr attr = attr_to_open(opening, group.first);
	const bool starts_on = !attr.disabled;
	const bool has_members = group.end - group.first > 1;

	attr.enable_on_exec = starts_on && opening->scope->from_exec;
	if (attr.enable_on_exec || has_members)
		attr.disabled = 1;

	int ret = open_one(opening, group.first, &attr, cpu, ring_fd(opening, group.first, cpu),
			   PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP);

	if (ret < 0 || !has_members)
		return ret;

	const struct descriptor leader = newest(opening->set);

	for (size_t member = group.first + 1; member < group.end; member++) {
		if (pfr_plan_event(opening->all->plan, member)->options.emitted)
			continue;
		ret = open_member(opening, member, &leader);
		if (ret < 0)
			return ret;
	}
	if (!starts_on || attr.enable_on_exec)
		return 0;
	return control(&leader, PERF_EVENT_IOC_ENABLE, 0, opening->error);
}

/* An offline CPU is no reason to fail: its PMU may be unknown until it is back. */
static int open_group_on_offline_cpu(const struct opening *opening, struct pfr_group group, int cpu)
{
	const size_t first = opening->set->descriptors.count;
	int ret = -ENODEV;

	if (pfr_plan_group_runs_on(opening->all->plan, group, cpu))
		ret = open_group(opening, group, cpu);
	if (ret != -ENODEV && ret != -ENOENT && ret != -EINVAL && ret != -EOPNOTSUPP)
		return ret;
	close_from(opening->set, first);
	pfr_cpus_remove(&opening->all->task_cpus, cpu);
	return 0;
}

static int open_group_for_task(const struct opening *opening, struct pfr_group group,
			       const struct pfr_cpus *online)
{
	PFR_FOR_EACH_CPU(cpu, pfr_rings_cpus(opening->all->rings)) {
		int ret = 0;

		if (!pfr_cpus_has(online, cpu))
			ret = open_group_on_offline_cpu(opening, group, cpu);
		else if (pfr_plan_group_runs_on(opening->all->plan, group, cpu))
			ret = open_group(opening, group, cpu);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static bool inherits_uprobes(const struct pfr_plan *plan, const struct pfr_scope *scope)
{
	return scope->selection == PFR_SELECT_TARGET_EVENTS && scope->inherit &&
	       pfr_plan_return_uprobe(plan);
}

/*
 * A task and its child may swap their events at a switch. Then a new member cannot join its leader,
 * and whichever exits with the originals writes no READ. One event that is not inherited, a pin,
 * keeps the two from looking alike. A side band that is opened alone serves as one.
 */
static bool needs_pin(const struct pfr_plan *plan, const struct pfr_scope *scope)
{
	if (scope->selection == PFR_SELECT_SIDE_BAND)
		return pfr_plan_side_band(plan) < 0;
	if (inherits_uprobes(plan, scope))
		return true;
	for (size_t i = 0; scope->inherit && i < pfr_plan_count(plan); i++)
		if (pfr_plan_event(plan, i)->attr->inherit_stat)
			return true;
	return false;
}

static int open_pin(const struct opening *opening)
{
	struct perfring_attr attr = { .type = PERF_TYPE_SOFTWARE,
				      .config = PERF_COUNT_SW_DUMMY,
				      .disabled = 1,
				      .exclude_kernel = 1,
				      .name = "dummy" };

	/* Where swaps cannot be forbidden, the uprobes are refused with the reason. */
	if (inherits_uprobes(opening->all->plan, opening->scope) && pfr_can_forbid_swaps())
		pfr_attr_forbid_swaps(&attr);
	opening->set->pin_fd =
		perfring_event_open(&attr, opening->scope->pid, -1, -1, 0, opening->error);
	return PFR_MIN(opening->set->pin_fd, 0);
}

static int open_selected(const struct opening *opening, struct pfr_group group, int cpu,
			 const struct pfr_cpus *online)
{
	if (!is_selected(opening->all->plan, opening->scope, group.first))
		return 0;
	if (cpu < 0)
		return open_group_for_task(opening, group, online);
	if (!pfr_plan_group_runs_on(opening->all->plan, group, cpu))
		return 0;
	return open_group(opening, group, cpu);
}

/* The side band comes first, so that no sample precedes its mapping and no fork goes unseen. */
static int open_groups(const struct opening *opening, int cpu, const struct pfr_cpus *online)
{
	const struct pfr_plan *plan = opening->all->plan;
	const int side_band = pfr_plan_side_band(plan);
	int ret;

	if (side_band >= 0) {
		ret = open_selected(opening, pfr_plan_group_from(plan, (size_t)side_band), cpu,
				    online);
		if (ret < 0)
			return ret;
	}
	PFR_FOR_EACH_GROUP(group, plan) {
		if ((int)group.first == side_band)
			continue;
		ret = open_selected(opening, group, cpu, online);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int fill_set(const struct opening *opening, int cpu, const struct pfr_cpus *online)
{
	if (needs_pin(opening->all->plan, opening->scope)) {
		const int ret = open_pin(opening);

		if (ret < 0)
			return ret;
	}
	return open_groups(opening, cpu, online);
}

int pfr_descriptors_open(struct pfr_descriptors *descriptors, const struct pfr_scope *scope,
			 int cpu, const struct pfr_cpus *online, struct pfr_event_set **set,
			 struct perfring_error *error)
{
	struct pfr_event_set *made = malloc(sizeof(*made));
	const struct opening opening = { descriptors, scope, made, error };

	*set = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	*made = (struct pfr_event_set){ descriptors->sets, &descriptors->sets, .pin_fd = -1 };
	if (made->next)
		made->next->link = &made->next;
	descriptors->sets = made;
	if (cpu < 0 && !descriptors->has_task_sets) {
		descriptors->has_task_sets = true;
		descriptors->task_cpus = *pfr_rings_cpus(descriptors->rings);
	}

	const int ret = fill_set(&opening, cpu, online);

	if (ret < 0) {
		pfr_descriptors_discard(descriptors, made);
		return ret;
	}
	*set = made;
	return 0;
}

bool pfr_descriptors_miss_cpu(const struct pfr_descriptors *descriptors, int cpu)
{
	return descriptors->has_task_sets && !pfr_cpus_has(&descriptors->task_cpus, cpu);
}

static int read_one(const struct descriptor *descriptor, struct perfring_value *value,
		    struct perfring_error *error)
{
	const struct perfring_attr *attr = descriptor->planned->attr;
	struct perfring_values values;
	uint64_t words[READ_WORDS];
	const ssize_t size = pfr_event_read(descriptor->fd, words, sizeof(words));

	*value = (struct perfring_value){ 0 };
	/* A pinned event that never got its counter reads as empty. */
	if (size == 0)
		return 0;
	if (size < 0) {
		errno = (int)-size;
		return PFR_FAIL_ERRNO(error, "cannot read %s", attr->name);
	}

	const int ret =
		perfring_values_decode(&values, attr->read_format, words, (size_t)size, error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < values.count && value->id != descriptor->id; i++)
		*value = perfring_values_get(&values, i);
	return 0;
}

static bool counts(const struct pfr_descriptors *all, const struct pfr_event_set *set,
		   const struct descriptor *descriptor)
{
	if (set->is_doubtful)
		return pfr_repeats_is_sole_source(all->repeats, descriptor->id);
	return !pfr_repeats_is_redundant(all->repeats, descriptor->id);
}

static int add_set_value(const struct pfr_descriptors *all, const struct pfr_event_set *set,
			 size_t event, struct perfring_value *sum, struct perfring_error *error)
{
	/* A task's event on one CPU counts as enabled wherever the task runs. */
	uint64_t enabled = 0;

	PFR_FOR_EACH(descriptor, &set->descriptors) {
		struct perfring_value value;

		if (descriptor->event != event)
			continue;

		const int ret = read_one(descriptor, &value, error);

		if (ret < 0)
			return ret;
		sum->lost += value.lost;
		if (!counts(all, set, descriptor))
			continue;
		sum->value += value.value;
		sum->time_running += value.time_running;
		enabled = PFR_MAX(enabled, value.time_enabled);
	}
	sum->time_enabled += enabled;
	return 0;
}

int pfr_descriptors_read(const struct pfr_descriptors *descriptors, size_t event,
			 struct perfring_value *sum, struct perfring_error *error)
{
	const struct perfring_value *closed = pfr_table_find(&descriptors->closed_values, event);

	*sum = closed ? *closed : (struct perfring_value){ 0 };
	for (const struct pfr_event_set *set = descriptors->sets; set; set = set->next) {
		const int ret = add_set_value(descriptors, set, event, sum, error);

		if (ret < 0)
			return ret;
	}
	/* The descriptors are read at slightly different moments. */
	sum->time_enabled = PFR_MAX(sum->time_enabled, sum->time_running);
	return 0;
}

int pfr_descriptors_lost(const struct pfr_descriptors *descriptors, unsigned int lane, int cpu,
			 uint64_t *lost, struct perfring_error *error)
{
	const uint64_t *closed =
		pfr_table_find(&descriptors->closed_losses, pfr_ring_key(lane, cpu));

	*lost = closed ? *closed : 0;
	for (const struct pfr_event_set *set = descriptors->sets; set; set = set->next) {
		PFR_FOR_EACH(descriptor, &set->descriptors) {
			struct perfring_value value;

			if (descriptor->cpu != cpu || descriptor->planned->options.lane != lane)
				continue;

			const int ret = read_one(descriptor, &value, error);

			if (ret < 0)
				return ret;
			*lost += value.lost;
		}
	}
	return 0;
}

static void keep_losses(struct pfr_descriptors *all, const struct descriptor *descriptor)
{
	const uint64_t key = pfr_ring_key(descriptor->planned->options.lane, descriptor->cpu);
	struct perfring_value value;

	if (read_one(descriptor, &value, NULL) < 0 || value.lost == 0)
		return;

	uint64_t *lost = pfr_table_insert(&all->closed_losses, key, sizeof(*lost));

	if (lost)
		*lost += value.lost;
}

/* Leaves the totals as they were if it fails. */
static int keep_values(struct pfr_descriptors *all, const struct pfr_event_set *set)
{
	const size_t count = pfr_plan_count(all->plan);
	struct perfring_value *sums = calloc(count + 1, sizeof(*sums));
	int ret = sums ? 0 : -ENOMEM;

	for (size_t event = 0; ret == 0 && event < count; event++) {
		const struct perfring_value *kept =
			pfr_table_insert(&all->closed_values, event, sizeof(*kept));

		if (!kept) {
			ret = -ENOMEM;
			break;
		}
		sums[event] = *kept;
		ret = add_set_value(all, set, event, &sums[event], NULL);
	}
	for (size_t event = 0; ret == 0 && event < count; event++)
		memcpy(pfr_table_find(&all->closed_values, event), &sums[event], sizeof(*sums));
	free(sums);
	return ret;
}

void pfr_descriptors_retire(struct pfr_descriptors *descriptors, struct pfr_event_set *set)
{
	const uint64_t now = pfr_now();

	/* A set whose counts cannot be kept stays open until the capture is freed. */
	if (!set || keep_values(descriptors, set) < 0)
		return;
	PFR_FOR_EACH(descriptor, &set->descriptors) {
		keep_losses(descriptors, descriptor);
		pfr_repeats_note_closed(descriptors->repeats, descriptor->id, now);
	}
	remove_set(set);
}

void pfr_descriptors_mute(struct pfr_descriptors *descriptors, const struct pfr_event_set *set)
{
	PFR_FOR_EACH(descriptor, &set->descriptors)
		pfr_filter_discard_id(descriptors->filter, descriptor->id);
}

void pfr_descriptors_discard(struct pfr_descriptors *descriptors, struct pfr_event_set *set)
{
	if (!set)
		return;
	pfr_event_set_disable(set);
	PFR_FOR_EACH(descriptor, &set->descriptors) {
		/* A group that some task has inherited in part cannot be read. */
		if (!(descriptor->planned->attr->read_format & PERF_FORMAT_GROUP))
			keep_losses(descriptors, descriptor);
	}
	pfr_descriptors_mute(descriptors, set);
	remove_set(set);
}

int pfr_descriptors_enable(struct pfr_descriptors *descriptors, size_t event, bool on,
			   struct perfring_error *error)
{
	const unsigned int request = on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

	for (const struct pfr_event_set *set = descriptors->sets; set; set = set->next) {
		PFR_FOR_EACH(descriptor, &set->descriptors) {
			if (descriptor->event != event)
				continue;

			const int ret = control(descriptor, request, 0, error);

			if (ret < 0)
				return ret;
		}
	}
	return 0;
}

static int disable_leaders(const struct pfr_event_set *set, struct perfring_error *error)
{
	PFR_FOR_EACH(descriptor, &set->descriptors) {
		if (descriptor->planned->attr->joins_group)
			continue;

		const int ret = control(descriptor, PERF_EVENT_IOC_DISABLE, 0, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

int pfr_descriptors_disable_all(struct pfr_descriptors *descriptors, struct perfring_error *error)
{
	for (const struct pfr_event_set *set = descriptors->sets; set; set = set->next) {
		const int ret = disable_leaders(set, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

void pfr_event_set_disable(const struct pfr_event_set *set)
{
	disable_leaders(set, NULL);
}

void pfr_event_set_doubt(struct pfr_event_set *set)
{
	set->is_doubtful = true;
}

bool pfr_event_set_may_have_run(const struct pfr_event_set *set)
{
	const struct descriptor *first = set->descriptors.items;
	struct perfring_value value;

	if (set->descriptors.count == 0)
		return false;
	/* An event's time stands still while its task does, and also while it is paused. */
	if (first->planned->options.paused || read_one(first, &value, NULL) < 0)
		return true;
	return value.time_enabled > 0;
}

int pfr_event_set_fd(const struct pfr_event_set *set)
{
	return set->descriptors.count > 0 ? set->descriptors.items[0].fd : -1;
}

bool pfr_event_set_has_hung_up(const struct pfr_event_set *set)
{
	PFR_FOR_EACH(descriptor, &set->descriptors) {
		struct pollfd state = { .fd = descriptor->fd };

		if (poll(&state, 1, 0) <= 0 || !(state.revents & POLLHUP))
			return false;
	}
	return true;
}
