// SPDX-License-Identifier: MIT
#include "capture/births.h"

struct task {
	/* From its FORK, or 0. */
	pid_t pid, parent_pid, parent_tid;
	uint64_t born_at;
	bool fork_is_delivered;
	bool has_exited;

	/*
	 * Of its own set, or 0. A child born from the first time to the last may lack some of it.
	 */
	uint64_t opening_at, open_at, settled_at;
	bool is_settled;
};

static struct task *find_task(const struct pfr_births *births, pid_t tid)
{
	return pfr_table_find(&births->tasks, (uint32_t)tid);
}

void pfr_births_note_settled(struct pfr_births *births, pid_t tid, uint64_t time)
{
	struct task *task = find_task(births, tid);

	if (!task || task->open_at == 0 || time < task->open_at)
		return;
	task->settled_at = PFR_MIN(task->settled_at, time);
	task->is_settled = true;
}

void pfr_births_note_record(struct pfr_births *births, const struct perfring_record *record,
			    bool is_delivered)
{
	const struct perfring_task *ids = &record->task;
	struct task *task = pfr_table_insert(&births->tasks, (uint32_t)ids->tid, sizeof(*task));

	if (!task) {
		births->ran_out_of_memory = true;
		return;
	}
	if (record->type == PERF_RECORD_EXIT) {
		task->has_exited |= is_delivered;
		return;
	}
	task->fork_is_delivered |= is_delivered;
	/* A parent with two side bands writes each FORK twice. */
	if (task->born_at != 0)
		return;
	task->pid = ids->pid;
	task->parent_pid = ids->ppid;
	task->parent_tid = ids->ptid;
	task->born_at = record->time;
	if (!PFR_VECTOR_PUSH(&births->recent, ids->tid))
		births->ran_out_of_memory = true;
	pfr_births_note_settled(births, ids->ptid, record->time);
}

int pfr_births_note_opened(struct pfr_births *births, pid_t tid, uint64_t from, uint64_t to)
{
	struct task *task = pfr_table_insert(&births->tasks, (uint32_t)tid, sizeof(*task));

	if (!task)
		return -ENOMEM;
	task->opening_at = from;
	task->open_at = to;
	task->settled_at = to + PFR_LONGEST_FORK;
	task->is_settled = false;
	return 0;
}

bool pfr_births_is_settled(const struct pfr_births *births, pid_t tid)
{
	const struct task *task = find_task(births, tid);

	return task && task->is_settled;
}

enum pfr_inheritance pfr_births_inheritance(const struct pfr_births *births, pid_t tid)
{
	const struct task *child = find_task(births, tid);

	while (child && child->born_at != 0) {
		const struct task *parent = find_task(births, child->parent_tid);

		/* A parent that is younger has only the same id. */
		if (!parent || parent->born_at >= child->born_at)
			break;
		if (parent->open_at != 0 && child->born_at > parent->settled_at)
			return PFR_INHERITED_ALL;
		if (parent->open_at != 0 && child->born_at >= parent->opening_at)
			return PFR_INHERITED_UNKNOWN;
		/* It has what its parent inherited. */
		child = parent;
	}
	return PFR_INHERITED_NOTHING;
}

pid_t pfr_births_process_of(const struct pfr_births *births, pid_t tid)
{
	const struct task *task = find_task(births, tid);

	return task ? task->pid : 0;
}

bool pfr_births_missing_fork(const struct pfr_births *births, pid_t tid,
			     struct perfring_record *record)
{
	const struct task *task = find_task(births, tid);

	if (!task || task->born_at == 0 || task->fork_is_delivered)
		return false;
	*record = (struct perfring_record){
		.type = PERF_RECORD_FORK,
		.pid = task->parent_pid,
		.tid = task->parent_tid,
		.time = task->born_at,
		.cpu = -1,
		.task = { .pid = task->pid,
			  .ppid = task->parent_pid,
			  .tid = tid,
			  .ptid = task->parent_tid,
			  .time = task->born_at },
	};
	return true;
}

bool pfr_births_saw_exit(const struct pfr_births *births, pid_t tid)
{
	const struct task *task = find_task(births, tid);

	return task && task->has_exited;
}

void pfr_births_free(struct pfr_births *births)
{
	pfr_table_free(&births->tasks);
	free(births->recent.items);
	*births = (struct pfr_births){ 0 };
}
