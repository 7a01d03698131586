// SPDX-License-Identifier: MIT
/*
 * The source for where perf events are forbidden. It polls /proc, and makes up the records that
 * would explain what it sees. A thread counts as doing what it was seen to do until the next poll,
 * which is fair on average, since polls come at random times.
 */
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include "sleep/live.h"
#include "task/procfs.h"
#include "tracer/outside.h"
#include "tracer/source.h"

#define MEAN_PERIOD (2 * PFR_MILLISECOND)
/* Polling takes no more than a tenth of a CPU. */
#define PERIOD_PER_COST 10
/* By then the join has had a poll's records, and knows which sleepers lack a stack. */
#define SWEEP_DELAY (500 * PFR_MICROSECOND)

struct polled_process {
	bool is_whole;	    /* all its threads are followed, and not only those that were named */
	uint64_t code_size; /* changes with an exec or a library; 0 has the mappings read again */
	uint64_t poll;	    /* the last one that found a thread of it alive */
};

struct polled_thread {
	pid_t pid;
	uint64_t poll; /* the last one that found it alive, or 0 */
	bool is_asleep;
	uint64_t sleeps; /* the kernel's count */
	uint64_t name_hash;
};

struct proc_source {
	struct pfr_trace *trace;
	struct pfr_outside *outside;
	int timer_fd;

	pid_t command;		    /* or 0 */
	struct pfr_table processes; /* by pid, of struct polled_process */
	struct pfr_table threads;   /* by tid, of struct polled_thread */
	/* The children that are not followed, by pid, each with the last poll that found it. */
	struct pfr_table left_out;

	uint64_t poll; /* counts from 1 */
	uint64_t polled_at, last_cost, next_poll_at;
	uint64_t sweep_at;
	pfr_pids pending; /* the processes that this poll has still to visit */
	pfr_pids ids;
};

/* What the callbacks of pfr_describe_* need. */
struct receiver {
	struct proc_source *source;
	struct perfring_error *error;
};

static int emit_description(const struct perfring_record *record, void *context)
{
	const struct receiver *receiver = context;
	struct perfring_record dated = *record;

	dated.time = receiver->source->polled_at;
	return pfr_trace_emit(receiver->source->trace, &dated, NULL, receiver->error);
}

static int emit(struct proc_source *source, uint32_t type, uint16_t misc, pid_t pid, pid_t tid,
		struct perfring_error *error)
{
	const struct perfring_record record = {
		.type = type,
		.misc = misc,
		.pid = pid,
		.tid = tid,
		.time = source->polled_at,
		.task = { .pid = pid, .tid = tid, .time = source->polled_at },
	};

	return pfr_trace_emit(source->trace, &record, NULL, error);
}

/* Emits the records that take a thread from what it was at the last poll to `status`. */
static int emit_changes(struct proc_source *source, pid_t tid, struct polled_thread *thread,
			const struct pfr_thread_status *status, struct perfring_error *error)
{
	struct receiver receiver = { source, error };
	const struct polled_thread was = *thread;
	const bool is_new = was.poll == 0;
	int ret;

	thread->poll = source->poll;
	thread->is_asleep = status->state != 'R';
	thread->sleeps = status->sleeps;
	thread->name_hash = pfr_hash(status->name, strlen(status->name), 0);

	if (is_new || thread->name_hash != was.name_hash) {
		ret = pfr_describe_thread(was.pid, tid, emit_description, &receiver, error);
		if (ret < 0)
			return ret;
	}
	if (was.is_asleep && thread->is_asleep && was.sleeps == thread->sleeps)
		return 0;
	if (is_new || was.is_asleep) {
		ret = emit(source, PERF_RECORD_SWITCH, 0, was.pid, tid, error);
		if (ret < 0)
			return ret;
	}
	if (!thread->is_asleep)
		return 0;
	return emit(source, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, was.pid, tid, error);
}

static int poll_thread(struct proc_source *source, struct polled_process *process, pid_t pid,
		       pid_t tid, struct perfring_error *error)
{
	struct receiver receiver = { source, error };
	struct pfr_thread_status status;

	if (!process->is_whole && !pfr_table_find(&source->threads, (uint32_t)tid))
		return 0;

	int ret = pfr_thread_status(&status, pid, tid);

	if (ret == -ENOMEM)
		return PFR_NO_MEMORY(error);
	if (ret < 0 || status.state == 'Z' || status.state == 'X')
		return 0;

	struct polled_thread *thread =
		pfr_table_insert(&source->threads, (uint32_t)tid, sizeof(*thread));

	if (!thread)
		return PFR_NO_MEMORY(error);
	thread->pid = pid;
	ret = emit_changes(source, tid, thread, &status, error);
	if (ret < 0)
		return ret;

	/* New mappings replace those that they overlap, and no frame leads to the others. */
	if (process->poll != source->poll && process->code_size != status.code_size) {
		process->code_size = status.code_size;
		ret = pfr_describe_mappings(pid, tid, emit_description, &receiver, error);
		if (ret < 0)
			return ret;
	}
	process->poll = source->poll;
	return 0;
}

static int follow_process(struct proc_source *source, pid_t pid, struct perfring_error *error)
{
	struct polled_process *process =
		pfr_table_insert(&source->processes, (uint32_t)pid, sizeof(*process));

	if (!process)
		return PFR_NO_MEMORY(error);
	process->is_whole = true;
	return 0;
}

static int follow_thread(struct proc_source *source, pid_t pid, pid_t tid,
			 struct perfring_error *error)
{
	struct polled_thread *thread =
		pfr_table_insert(&source->threads, (uint32_t)tid, sizeof(*thread));

	if (!thread ||
	    !pfr_table_insert(&source->processes, (uint32_t)pid, sizeof(struct polled_process)))
		return PFR_NO_MEMORY(error);
	thread->pid = pid;
	return 0;
}

/* Follows the children that are new, from this poll on. */
static int poll_children(struct proc_source *source, pid_t pid, struct perfring_error *error)
{
	int ret = pfr_list_children(&source->ids, pid, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(child, &source->ids) {
		uint64_t *last_found = pfr_table_find(&source->left_out, (uint32_t)*child);

		if (last_found) {
			*last_found = source->poll;
			continue;
		}
		if (!pfr_table_find(&source->processes, (uint32_t)*child) &&
		    !PFR_VECTOR_PUSH(&source->pending, *child))
			return PFR_NO_MEMORY(error);
		ret = follow_process(source, *child, error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

/* Fails with -ESRCH if the process has ended. */
static int poll_process(struct proc_source *source, pid_t pid, struct perfring_error *error)
{
	struct polled_process *process = pfr_table_find(&source->processes, (uint32_t)pid);
	int ret = pfr_list_threads(&source->ids, pid, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(tid, &source->ids) {
		ret = poll_thread(source, process, pid, *tid, error);
		if (ret < 0)
			return ret;
	}
	if (process->poll != source->poll)
		return -ESRCH;
	if (!process->is_whole || source->trace->options.children == PERFRING_CHILDREN_NONE)
		return 0;
	return poll_children(source, pid, error);
}

static int list_keys(pfr_pids *ids, const struct pfr_table *table, struct perfring_error *error)
{
	ids->count = 0;
	PFR_TABLE_FOR_EACH(const char, value, table)
		if (!PFR_VECTOR_PUSH(ids, (pid_t)pfr_table_key(value)))
			return PFR_NO_MEMORY(error);
	return 0;
}

static int poll_processes(struct proc_source *source, struct perfring_error *error)
{
	int ret = list_keys(&source->pending, &source->processes, error);

	if (ret < 0)
		return ret;
	while (source->pending.count > 0) {
		const pid_t pid = source->pending.items[--source->pending.count];

		ret = poll_process(source, pid, error);
		if (ret == -ESRCH)
			pfr_table_remove(&source->processes, (uint32_t)pid);
		else if (ret < 0)
			return ret;
	}
	return 0;
}

static int end_missing_threads(struct proc_source *source, struct perfring_error *error)
{
	int ret = list_keys(&source->ids, &source->threads, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(tid, &source->ids) {
		const struct polled_thread *thread =
			pfr_table_find(&source->threads, (uint32_t)*tid);

		if (thread->poll == source->poll)
			continue;
		if (thread->poll > 0) {
			ret = emit(source, PERF_RECORD_EXIT, 0, thread->pid, *tid, error);
			if (ret < 0)
				return ret;
		}
		pfr_table_remove(&source->threads, (uint32_t)*tid);
	}
	return 0;
}

/* The id of a child that was left out may go to a new one, once that child has ended. */
static int forget_ended_children(struct proc_source *source, struct perfring_error *error)
{
	const int ret = list_keys(&source->ids, &source->left_out, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(pid, &source->ids) {
		const uint64_t *last_found = pfr_table_find(&source->left_out, (uint32_t)*pid);

		/* One listing can miss a child, if another exits meanwhile. */
		if (*last_found != source->poll && pfr_process_of(*pid, NULL) < 0)
			pfr_table_remove(&source->left_out, (uint32_t)*pid);
	}
	return 0;
}

static int plan_next_poll(struct proc_source *source, struct perfring_error *error)
{
	const uint64_t now = pfr_now();
	const uint64_t cost = now - source->polled_at;
	/* Take the cheaper of two polls, so that one stall does not leave a long blind spot. */
	const uint64_t usual_cost = PFR_MIN(cost, source->last_cost);
	const uint64_t period = PFR_MAX(MEAN_PERIOD, usual_cost * PERIOD_PER_COST);
	const uint64_t wait = (uint64_t)((double)period * (0.5 + pfr_trace_random(source->trace)));
	const struct itimerspec timer = {
		.it_value = { (time_t)(wait / PFR_SECOND), (long)(wait % PFR_SECOND) },
	};

	source->last_cost = cost;
	source->next_poll_at = now + wait;
	source->sweep_at = now + SWEEP_DELAY;
	/* Setting the timer also ends its readiness. */
	if (timerfd_settime(source->timer_fd, 0, &timer, NULL) < 0)
		return PFR_FAIL_ERRNO(error, "cannot set a timer");
	return 0;
}

static int poll_all(struct proc_source *source, struct perfring_error *error)
{
	source->poll++;
	source->polled_at = pfr_now();

	int ret = poll_processes(source, error);

	if (ret < 0)
		return ret;
	ret = end_missing_threads(source, error);
	if (ret < 0)
		return ret;
	ret = forget_ended_children(source, error);
	if (ret < 0)
		return ret;
	return plan_next_poll(source, error);
}

static void doubt_mappings(pid_t pid, void *context)
{
	struct proc_source *source = context;
	struct polled_process *process = pfr_table_find(&source->processes, (uint32_t)pid);

	if (process)
		process->code_size = 0;
}

static const char *proc_cannot_do(const struct perfring_tracer_options *options)
{
	if (options->system || options->cgroup)
		return "trace a cgroup or the whole system";
	if (options->schedstat)
		return "use the schedstat method";
	return options->wakers == PERFRING_WAKERS_ALL ? "see wakers" : NULL;
}

static int open_proc(void **state, struct pfr_trace *trace, bool *is_refused,
		     struct perfring_error *error)
{
	struct proc_source *source = calloc(1, sizeof(*source));
	const struct pfr_outside_options outside_options = {
		.on_unmapped = doubt_mappings,
		.context = source,
	};

	*is_refused = false;
	if (!source)
		return PFR_NO_MEMORY(error);
	*state = source;
	source->trace = trace;
	source->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (source->timer_fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot make a timer");

	const int ret = pfr_check_procfs(error);

	if (ret < 0)
		return ret;
	return pfr_outside_new(&source->outside, trace, &outside_options, error);
}

static bool is_named_target(const struct perfring_tracer_options *options, pid_t pid)
{
	for (size_t i = 0; i < options->process_count; i++)
		if (options->processes[i] == pid)
			return true;
	return options->command && perfring_command_pid(options->command) == pid;
}

static int leave_out_children(struct proc_source *source, pid_t pid, struct perfring_error *error)
{
	const int ret = pfr_list_children(&source->ids, pid, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(child, &source->ids)
		if (!is_named_target(&source->trace->options, *child) &&
		    !pfr_table_insert(&source->left_out, (uint32_t)*child, sizeof(uint64_t)))
			return PFR_NO_MEMORY(error);
	return 0;
}

/* As for a capture, an id of 0 is the caller's. */
static int attach_process(struct proc_source *source, pid_t id, struct perfring_error *error)
{
	const int pid = id ? pfr_process_of(id, error) : getpid();

	if (pid < 0)
		return pid;
	if (id && pid != id)
		return PFR_FAIL(error, EINVAL, "%d is not a process but a thread of process %d", id,
				pid);
	if (source->trace->options.children == PERFRING_CHILDREN_NEW) {
		const int ret = leave_out_children(source, pid, error);

		if (ret < 0)
			return ret;
	}
	return follow_process(source, pid, error);
}

static int attach_thread(struct proc_source *source, pid_t id, struct perfring_error *error)
{
	const pid_t tid = id ? id : gettid();
	const int pid = pfr_process_of(tid, error);

	return pid < 0 ? pid : follow_thread(source, pid, tid, error);
}

static int start_proc(void *state, struct perfring_error *error)
{
	struct proc_source *source = state;
	const struct perfring_tracer_options *options = &source->trace->options;
	int ret;

	for (size_t i = 0; i < options->process_count; i++) {
		ret = attach_process(source, options->processes[i], error);
		if (ret < 0)
			return ret;
	}
	for (size_t i = 0; i < options->thread_count; i++) {
		ret = attach_thread(source, options->threads[i], error);
		if (ret < 0)
			return ret;
	}
	ret = pfr_trace_note(source->trace, PFR_NOTE_POLLING, pfr_now(), error);
	if (ret < 0 || !options->command)
		return ret;
	source->command = perfring_command_pid(options->command);
	ret = follow_process(source, source->command, error);
	if (ret < 0)
		return ret;
	return perfring_command_run(options->command, error);
}

static int proc_fd(const void *state)
{
	const struct proc_source *source = state;

	return source->timer_fd;
}

static bool targets_are_alive(const struct proc_source *source)
{
	if (source->command)
		return pfr_table_find(&source->processes, (uint32_t)source->command) != NULL;
	return source->processes.count > 0;
}

static int step_proc(void *state, uint64_t now, uint64_t *due, struct perfring_error *error)
{
	struct proc_source *source = state;
	int ret = pfr_outside_sweep(source->outside, error);

	if (ret < 0)
		return ret;
	if (now >= source->next_poll_at) {
		ret = poll_all(source, error);
		if (ret < 0)
			return ret;
	}
	if (pfr_sleeps_has_sleepers(source->trace->sleeps))
		source->sweep_at = pfr_now() + SWEEP_DELAY;
	if (source->sweep_at > now)
		*due = PFR_MIN(*due, source->sweep_at);
	return targets_are_alive(source);
}

static int stop_proc(void *state, struct perfring_error *error)
{
	struct proc_source *source = state;

	return pfr_outside_sweep_all(source->outside, error);
}

static void free_proc(void *state)
{
	struct proc_source *source = state;

	if (!source)
		return;
	pfr_close(source->timer_fd);
	pfr_outside_free(source->outside);
	pfr_table_free(&source->processes);
	pfr_table_free(&source->threads);
	pfr_table_free(&source->left_out);
	free(source->pending.items);
	free(source->ids.items);
	free(source);
}

const struct pfr_source pfr_proc_source = {
	.id = PERFRING_SOURCE_PROC,
	.name = "proc",
	.cannot_do = proc_cannot_do,
	.open = open_proc,
	.start = start_proc,
	.fd = proc_fd,
	.step = step_proc,
	.stop = stop_proc,
	.free = free_proc,
};
