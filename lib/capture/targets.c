// SPDX-License-Identifier: MIT
#include "capture/targets.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/memory.h"
#include "capture/attach.h"
#include "capture/coverage.h"
#include "capture/description.h"
#include "event/descendants.h"
#include "stream/source.h"
#include "task/command.h"

/* A thread's end wakes nobody, so its descriptors are closed up to this much later. */
#define CLOSING_PERIOD PFR_SECOND

enum target_kind {
	TARGET_COMMAND,
	TARGET_PROCESS,
	TARGET_THREAD,
};

/* One that has an end, and has not come to it. */
struct target {
	enum target_kind kind;
	pid_t pid, tid;
	int fd;			   /* a pidfd, or for a thread a descriptor of its set */
	struct pfr_event_set *set; /* a thread's */
};

struct pfr_targets {
	const struct pfr_capture_parts *parts;
	struct pfr_tasks *tasks;
	struct pfr_coverage *coverage;
	struct pfr_descendants *descendants; /* NULL until a probe has to be inherited */
	PFR_VECTOR(struct target) live;
	uint64_t next_closing_at;

	bool has_system_wide_events;
	bool has_probes;      /* they are open, for `descendants` */
	bool has_cpu_wide;    /* the targets' events are open on every task */
	bool has_inheritance; /* some target passes its events on */
	bool has_had_target;
	bool is_endless; /* a cgroup or the system is a target */
	bool is_system;
	bool has_command;
	bool command_has_ended;
};

int pfr_targets_new(struct pfr_targets **targets, const struct pfr_capture_parts *parts,
		    struct perfring_error *error)
{
	struct pfr_targets *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->parts = parts;

	int ret = pfr_tasks_new(&made->tasks, parts, error);

	if (ret < 0)
		goto fail;
	ret = pfr_coverage_new(&made->coverage, parts, error);
	if (ret < 0)
		goto fail;
	*targets = made;
	return 0;
fail:
	pfr_targets_free(made);
	return ret;
}

void pfr_targets_free(struct pfr_targets *targets)
{
	if (!targets)
		return;
	PFR_FOR_EACH(target, &targets->live)
		if (target->kind != TARGET_THREAD)
			pfr_close(target->fd);
	free(targets->live.items);
	pfr_tasks_free(targets->tasks);
	pfr_coverage_free(targets->coverage);
	pfr_descendants_free(targets->descendants);
	free(targets);
}

static void remove_target(struct pfr_targets *targets, struct target *target)
{
	pfr_poller_unwatch(targets->parts->poller, target->fd);
	if (target->kind == TARGET_THREAD)
		pfr_descriptors_retire(targets->parts->descriptors, target->set);
	else
		pfr_close(target->fd);
	*target = targets->live.items[--targets->live.count];
}

static void remove_newest_target(struct pfr_targets *targets)
{
	remove_target(targets, &targets->live.items[targets->live.count - 1]);
}

void pfr_targets_note_end(int fd, void *context)
{
	struct pfr_targets *targets = context;

	PFR_FOR_EACH(target, &targets->live) {
		if (target->fd != fd)
			continue;
		if (target->kind == TARGET_COMMAND)
			targets->command_has_ended = true;
		if (target->kind == TARGET_PROCESS)
			pfr_tasks_forget_process(targets->tasks, target->pid);
		if (target->kind != TARGET_THREAD && targets->descendants)
			pfr_descendants_remove_process(targets->descendants, target->pid);
		remove_target(targets, target);
		targets->next_closing_at = 0;
		return;
	}
}

bool pfr_targets_have_ended(const struct pfr_targets *targets)
{
	if (targets->has_command)
		return targets->command_has_ended;
	return targets->has_had_target && targets->live.count == 0 && !targets->is_endless;
}

static void close_ended_sets(struct pfr_targets *targets, uint64_t now)
{
	if (now < targets->next_closing_at)
		return;
	pfr_tasks_close_ended(targets->tasks);
	targets->next_closing_at = now + CLOSING_PERIOD;
}

int pfr_targets_collect(struct pfr_targets *targets, uint64_t now, struct perfring_error *error)
{
	close_ended_sets(targets, now);

	int ret = pfr_coverage_update(targets->coverage, now, error);

	if (ret < 0)
		return ret;
	ret = pfr_queue_collect(targets->parts->queue, error);
	if (ret < 0)
		return ret;
	ret = pfr_attach_late_births(targets->parts, targets->tasks, error);
	if (ret < 0)
		return ret;
	pfr_tasks_end_preview(targets->tasks, now);
	return 0;
}

int pfr_targets_collect_last(struct pfr_targets *targets, struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = targets->parts;
	struct perfring_error why;
	int ret = pfr_targets_collect(targets, pfr_now(), error);

	if (ret < 0)
		return ret;
	ret = pfr_descriptors_disable_all(parts->descriptors, error);
	if (ret < 0)
		return ret;
	if (targets->descendants && pfr_descendants_check(targets->descendants, &why) < 0)
		pfr_notices_add(parts->notices, "%s", why.message);
	return pfr_queue_collect(parts->queue, error);
}

static int open_rings(const struct pfr_capture_parts *parts, struct perfring_error *error)
{
	const struct perfring_capture_options *options = &parts->options;
	const struct pfr_cpus *cpus = pfr_hotplug_present(parts->hotplug);
	const struct pfr_ring_limits limits = { options->ring_size, pfr_cpus_count(cpus),
						pfr_available_memory() };
	const bool wants_side_band = !options->no_side_band || options->cpu_wide;
	int ret = pfr_plan_complete(parts->plan, wants_side_band,
				    pfr_hotplug_online(parts->hotplug), error);

	if (ret < 0)
		return ret;
	ret = pfr_rings_open(parts->rings, cpus, &limits, parts->notices, error);
	if (ret < 0)
		return ret;
	pfr_plan_seal(parts->plan);
	return 0;
}

static int open_system_wide_events(struct pfr_targets *targets, struct perfring_error *error)
{
	const struct pfr_scope scope = { PFR_SELECT_SYSTEM_WIDE, .pid = -1 };

	if (targets->has_system_wide_events ||
	    pfr_descriptors_per_cpu(targets->parts->descriptors, &scope) == 0)
		return 0;

	const int ret = pfr_coverage_add(targets->coverage, &scope, error);

	targets->has_system_wide_events = ret == 0;
	return ret;
}

/* Comes before every target. */
static int prepare(struct pfr_targets *targets, struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = targets->parts;
	int ret = pfr_coverage_update(targets->coverage, pfr_now(), error);

	if (ret < 0)
		return ret;
	if (!pfr_plan_is_sealed(parts->plan)) {
		ret = open_rings(parts, error);
		if (ret < 0)
			return ret;
	}
	/* Targets that have ended give their descriptors back first. */
	if (targets->live.count > 0)
		pfr_poller_wait(parts->poller, 0, pfr_targets_note_end, targets, NULL);
	close_ended_sets(targets, pfr_now());
	return open_system_wide_events(targets, error);
}

/* Has the filter drop other tasks' records, if the events see more than the targets. */
static void choose_audience(const struct pfr_targets *targets)
{
	const struct perfring_capture_options *options = &targets->parts->options;
	enum pfr_audience audience = PFR_PASS_EVERY_TASK;

	if (targets->is_endless)
		audience = PFR_PASS_EVERY_TASK;
	else if (options->no_children || (targets->has_cpu_wide && options->no_inherit))
		audience = PFR_PASS_TARGETS;
	else if (targets->has_cpu_wide)
		audience = PFR_PASS_TARGETS_AND_CHILDREN;
	pfr_filter_set_audience(targets->parts->filter, audience);
}

/* Events that are opened for a second target may reach a task that the first one's do. */
static void expect_overlap(const struct pfr_targets *targets)
{
	if (targets->has_had_target)
		pfr_filter_expect_repeats(targets->parts->filter);
}

static int open_cpu_wide(struct pfr_targets *targets, struct perfring_error *error)
{
	if (targets->has_cpu_wide)
		return 0;
	expect_overlap(targets);

	const int ret =
		pfr_coverage_add(targets->coverage, &(struct pfr_scope){ .pid = -1 }, error);

	targets->has_cpu_wide = ret == 0;
	return ret;
}

/* Events on whole CPUs or on a cgroup put their probes into every process. */
static int refuse_return_uprobe(const struct pfr_targets *targets, struct perfring_error *error)
{
	const struct pfr_planned_event *event = pfr_plan_return_uprobe(targets->parts->plan);

	if (!event || targets->is_system)
		return 0;
	return PFR_FAIL(
		error, EINVAL,
		"%s: on a cgroup or with cpu_wide, a return uprobe could crash processes that "
		"are not targets; attach to processes, without cpu_wide",
		event->attr->name);
}

static int open_cpu_wide_for_process(struct pfr_targets *targets, struct perfring_error *error)
{
	const int ret = refuse_return_uprobe(targets, error);

	return ret < 0 ? ret : open_cpu_wide(targets, error);
}

/* Returns whether the targets' events have a probe that must follow new threads and children. */
static int has_inherited_probe(const struct pfr_capture_parts *parts, struct perfring_error *error)
{
	const struct pfr_planned_event *leader = NULL;
	bool found = false;

	for (size_t i = 0; !parts->options.no_inherit && i < pfr_plan_count(parts->plan); i++) {
		const struct pfr_planned_event *event = pfr_plan_event(parts->plan, i);

		if (!leader || !event->attr->joins_group)
			leader = event;
		if (event->options.emitted || leader->options.system_wide)
			continue;
		if (pfr_plan_follows(parts->plan, event) != pfr_plan_follows(parts->plan, leader))
			return PFR_FAIL(
				error, EINVAL,
				"%s: a probe that follows new threads and children can share "
				"a group only with other probes; split the group, or set "
				"no_inherit",
				event->attr->name);
		found |= pfr_plan_follows(parts->plan, event);
	}
	return found;
}

/* Returns whether there are such probes. They are opened once, for all targets. */
static int open_inherited_probes(struct pfr_targets *targets, struct perfring_error *error)
{
	if (targets->has_probes)
		return 1;

	int ret = has_inherited_probe(targets->parts, error);

	if (ret <= 0)
		return ret;
	if (!targets->descendants) {
		ret = pfr_descendants_new(&targets->descendants, error);
		if (ret < 0)
			return ret;
	}
	if (targets->parts->options.no_children) {
		ret = pfr_descendants_leave_out_children(targets->descendants, error);
		if (ret < 0)
			return ret;
	}

	const struct pfr_scope scope = { PFR_SELECT_PROBES, .pid = -1,
					 .descendants = targets->descendants };

	ret = pfr_coverage_add(targets->coverage, &scope, error);
	if (ret < 0)
		return ret;
	targets->has_probes = true;
	return 1;
}

static int add_target(struct pfr_targets *targets, struct target target,
		      struct perfring_error *error)
{
	const enum pfr_watch watch =
		target.kind == TARGET_THREAD ? PFR_WATCH_EVENT : PFR_WATCH_PIDFD;

	if (!PFR_VECTOR_RESERVE(&targets->live, targets->live.count + 1))
		return PFR_NO_MEMORY(error);

	const int ret = pfr_poller_watch(targets->parts->poller, target.fd, watch, error);

	if (ret < 0)
		return ret;
	targets->live.items[targets->live.count++] = target;
	return 0;
}

static int add_process_target(struct pfr_targets *targets, enum target_kind kind, pid_t pid,
			      struct perfring_error *error)
{
	const int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot watch for the end of process %d", pid);

	const int ret = add_target(targets, (struct target){ kind, pid, .fd = fd }, error);

	if (ret < 0)
		pfr_close(fd);
	return ret;
}

static int open_command(struct pfr_targets *targets, pid_t pid, struct pfr_event_set **set,
			struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = targets->parts;
	struct pfr_scope scope = pfr_tasks_scope(targets->tasks, pid);
	int ret = open_inherited_probes(targets, error);

	if (ret > 0)
		ret = pfr_descendants_add_process(targets->descendants, pid, true, error);
	if (ret < 0)
		return ret;
	expect_overlap(targets);
	scope.from_exec = true;
	return pfr_descriptors_open(parts->descriptors, &scope, -1,
				    pfr_hotplug_online(parts->hotplug), set, error);
}

static int start_command(struct pfr_targets *targets, struct perfring_command *command,
			 bool is_cpu_wide, struct pfr_event_set **set, struct perfring_error *error)
{
	const pid_t pid = perfring_command_pid(command);
	int ret;

	if (is_cpu_wide || targets->has_cpu_wide)
		ret = open_cpu_wide_for_process(targets, error);
	else
		ret = open_command(targets, pid, set, error);
	if (ret == -ESRCH)
		return pfr_command_explain_early_end(command, error);
	if (ret < 0)
		return ret;
	ret = pfr_filter_add_process(targets->parts->filter, pid, error);
	if (ret < 0)
		return ret;
	choose_audience(targets);
	if (pfr_stream_is_stopping(targets->parts->stream))
		return PFR_FAIL(error, ECANCELED,
				"the capture was stopped before its command began");
	return perfring_command_run(command, error);
}

int pfr_targets_run(struct pfr_targets *targets, struct perfring_command *command, bool is_cpu_wide,
		    struct perfring_error *error)
{
	const pid_t pid = perfring_command_pid(command);
	struct pfr_event_set *set = NULL;
	int ret = prepare(targets, error);

	if (ret < 0)
		return ret;
	ret = add_process_target(targets, TARGET_COMMAND, pid, error);
	if (ret < 0)
		return ret;
	ret = start_command(targets, command, is_cpu_wide, &set, error);
	if (ret < 0) {
		if (targets->descendants)
			pfr_descendants_remove_process(targets->descendants, pid);
		pfr_descriptors_discard(targets->parts->descriptors, set);
		remove_newest_target(targets);
		return ret;
	}
	targets->has_command = targets->has_had_target = targets->has_inheritance = true;
	return 0;
}

/* The events are open first, so that the filter follows whatever is born after the listing. */
static int attach_cpu_wide(struct pfr_targets *targets, pid_t pid, pfr_pids *attached,
			   struct perfring_error *error)
{
	const struct perfring_capture_options *options = &targets->parts->options;
	struct pfr_description description = { targets->parts, pfr_now(), error };

	if (targets->is_endless && !targets->is_system)
		return PFR_FAIL(error, EINVAL,
				"a process cannot be attached CPU-wide beside a cgroup");

	int ret = open_cpu_wide_for_process(targets, error);

	if (ret < 0)
		return ret;
	if (options->descendants && !options->no_children)
		ret = pfr_list_tree(attached, pid, error);
	else if (!PFR_VECTOR_PUSH(attached, pid))
		ret = PFR_NO_MEMORY(error);
	for (size_t i = 0; ret == 0 && i < attached->count; i++)
		ret = pfr_description_add_process(&description, attached->items[i]);
	return ret;
}

/* The threads of a process now have its events, and need none as targets of their own. */
static void remove_thread_targets(struct pfr_targets *targets, pid_t pid)
{
	for (size_t i = targets->live.count; i-- > 0;)
		if (targets->live.items[i].kind == TARGET_THREAD &&
		    targets->live.items[i].pid == pid)
			remove_target(targets, &targets->live.items[i]);
}

static int attach_each_thread(struct pfr_targets *targets, pid_t pid, pfr_pids *attached,
			      struct perfring_error *error)
{
	const int has_probes = open_inherited_probes(targets, error);

	if (has_probes < 0)
		return has_probes;
	expect_overlap(targets);

	int ret = pfr_attach_process(targets->parts, targets->tasks, pid, attached, error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; has_probes && i < attached->count; i++) {
		ret = pfr_descendants_add_process(targets->descendants, attached->items[i], false,
						  error);
		if (ret < 0 && ret != -ESRCH)
			return ret;
	}
	remove_thread_targets(targets, pid);
	return 0;
}

static int attach_process(struct pfr_targets *targets, pid_t pid, struct perfring_error *error)
{
	pfr_pids attached = { 0 };
	int ret;

	if (targets->parts->options.cpu_wide || targets->has_cpu_wide)
		ret = attach_cpu_wide(targets, pid, &attached, error);
	else
		ret = attach_each_thread(targets, pid, &attached, error);
	for (size_t i = 0; ret == 0 && i < attached.count; i++)
		ret = pfr_filter_add_process(targets->parts->filter, attached.items[i], error);
	free(attached.items);
	choose_audience(targets);
	return ret;
}

int pfr_targets_attach_process(struct pfr_targets *targets, pid_t pid, struct perfring_error *error)
{
	int ret = pfr_process_of(pid, error);

	if (ret < 0)
		return ret;
	if (ret != pid)
		return PFR_FAIL(error, EINVAL, "%d is not a process but a thread of process %d",
				pid, ret);
	ret = prepare(targets, error);
	if (ret < 0)
		return ret;
	ret = add_process_target(targets, TARGET_PROCESS, pid, error);
	if (ret < 0)
		return ret;
	ret = attach_process(targets, pid, error);
	if (ret < 0) {
		remove_newest_target(targets);
		return ret;
	}
	targets->has_had_target = targets->has_inheritance = true;
	return 0;
}

static bool has_thread(const struct pfr_targets *targets, pid_t tid)
{
	PFR_FOR_EACH(target, &targets->live)
		if (target->kind == TARGET_THREAD && target->tid == tid)
			return true;
	return pfr_tasks_has_set(targets->tasks, tid);
}

static int follow_thread(struct pfr_targets *targets, struct target target,
			 struct pfr_description *description)
{
	struct perfring_error *error = description->error;
	int ret;

	target.fd = pfr_event_set_fd(target.set);
	if (target.fd < 0)
		return PFR_FAIL(error, ESRCH, "there is no event to open on thread %d", target.tid);
	ret = pfr_filter_add_thread(targets->parts->filter, target.tid, error);
	if (ret < 0)
		return ret;
	ret = pfr_describe_thread(target.pid, target.tid, pfr_description_emit, description, error);
	if (ret < 0)
		return ret;
	ret = pfr_describe_mappings(target.pid, target.tid, pfr_description_emit, description,
				    error);
	if (ret < 0)
		return ret;
	return add_target(targets, target, error);
}

int pfr_targets_attach_thread(struct pfr_targets *targets, pid_t tid, struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = targets->parts;
	struct target target = { TARGET_THREAD, pfr_process_of(tid, error), tid };

	if (target.pid < 0)
		return target.pid;

	int ret = prepare(targets, error);

	if (ret < 0 || has_thread(targets, tid))
		return ret;
	if (targets->has_inheritance || targets->is_endless)
		expect_overlap(targets);

	struct pfr_description description = { parts, pfr_now(), error };

	ret = pfr_descriptors_open(parts->descriptors, &(struct pfr_scope){ .pid = tid }, -1,
				   pfr_hotplug_online(parts->hotplug), &target.set, error);
	if (ret < 0)
		return ret;
	ret = follow_thread(targets, target, &description);
	if (ret < 0) {
		pfr_descriptors_discard(parts->descriptors, target.set);
		return ret;
	}
	targets->has_had_target = true;
	return 0;
}

static int open_cgroup(struct pfr_targets *targets, int fd, struct perfring_error *error)
{
	if (targets->has_cpu_wide && !targets->is_system)
		return PFR_FAIL(error, EINVAL,
				"a cgroup cannot join targets that were attached CPU-wide");

	int ret = refuse_return_uprobe(targets, error);

	if (ret < 0)
		return ret;
	ret = pfr_check_procfs(error);
	if (ret < 0)
		return ret;
	ret = prepare(targets, error);
	if (ret < 0)
		return ret;
	expect_overlap(targets);
	return pfr_coverage_add(targets->coverage,
				&(struct pfr_scope){ .pid = fd, .is_cgroup = true }, error);
}

int pfr_targets_attach_cgroup(struct pfr_targets *targets, const char *path,
			      struct perfring_error *error)
{
	struct pfr_description description = { targets->parts, pfr_now(), error };
	const int fd = pfr_open_cgroup(path, error);

	if (fd < 0)
		return fd;

	const int ret = open_cgroup(targets, fd, error);

	if (ret < 0) {
		pfr_close(fd);
		return ret;
	}
	targets->is_endless = targets->has_had_target = true;
	choose_audience(targets);
	return pfr_description_add_cgroup(&description, fd);
}

int pfr_targets_attach_system(struct pfr_targets *targets, struct perfring_error *error)
{
	int ret = pfr_check_procfs(error);

	if (ret < 0)
		return ret;
	ret = prepare(targets, error);
	if (ret < 0)
		return ret;

	struct pfr_description description = { targets->parts, pfr_now(), error };

	ret = open_cpu_wide(targets, error);
	if (ret < 0)
		return ret;
	targets->is_system = targets->is_endless = targets->has_had_target = true;
	choose_audience(targets);
	return pfr_description_add_system(&description);
}
