// SPDX-License-Identifier: MIT
#include "sleep/threads.h"

#include "base/error.h"
#include "base/exits.h"
#include "base/table.h"
#include "base/vector.h"

/* An entry outlives its thread, since a CPU-wide event reports switches after a thread's EXIT. */
struct entry {
	struct pfr_thread *thread; /* NULL once it has exited */
	uint64_t exit_serial;
	pid_t root_tid; /* 0 unless it differs from the thread's id, and is known */
	bool is_listed; /* in `sleepers` */
};

struct pfr_threads {
	struct pfr_thread_context *context;
	struct pfr_table entries; /* by tid */
	struct pfr_exits exits;
	uint32_t last_serial;

	bool in_namespace;
	struct pfr_table local_tids; /* by id in the root pid namespace, of pid_t */

	bool lists_sleepers;
	PFR_VECTOR(pid_t) sleepers;
	PFR_VECTOR(pid_t) sorted; /* the living, as sort_living last left them */
};

struct pfr_threads *pfr_threads_new(struct pfr_thread_context *context)
{
	struct pfr_threads *threads = calloc(1, sizeof(*threads));

	if (threads)
		threads->context = context;
	return threads;
}

void pfr_threads_free(struct pfr_threads *threads)
{
	if (!threads)
		return;
	PFR_TABLE_FOR_EACH(const struct entry, entry, &threads->entries)
		pfr_thread_free(entry->thread);
	pfr_table_free(&threads->entries);
	pfr_table_free(&threads->local_tids);
	free(threads->sleepers.items);
	free(threads->sorted.items);
	free(threads);
}

static inline struct entry *find_entry(const struct pfr_threads *threads, pid_t tid)
{
	return pfr_table_find(&threads->entries, (uint32_t)tid);
}

struct pfr_thread *pfr_threads_find(const struct pfr_threads *threads, pid_t tid)
{
	const struct entry *entry = find_entry(threads, tid);

	return entry ? entry->thread : NULL;
}

struct pfr_thread *pfr_threads_find_root_tid(const struct pfr_threads *threads, pid_t root_tid)
{
	if (!threads->in_namespace)
		return pfr_threads_find(threads, root_tid);

	const pid_t *tid = pfr_table_find(&threads->local_tids, (uint32_t)root_tid);

	return tid ? pfr_threads_find(threads, *tid) : NULL;
}

bool pfr_threads_has(const struct pfr_threads *threads, pid_t tid)
{
	return find_entry(threads, tid) != NULL;
}

int pfr_threads_pair_ids(struct pfr_threads *threads, pid_t tid, pid_t root_tid,
			 struct perfring_error *error)
{
	if (root_tid < 0 || tid < 0 || (tid == root_tid && !threads->in_namespace))
		return 0;
	threads->in_namespace = true;

	struct entry *entry = find_entry(threads, tid);

	if (!entry || !entry->thread || entry->root_tid == root_tid)
		return 0;

	pid_t *local = pfr_table_insert(&threads->local_tids, (uint32_t)root_tid, sizeof(*local));

	if (!local)
		return PFR_NO_MEMORY(error);
	*local = tid;
	entry->root_tid = root_tid;
	return 0;
}

/* If memory runs out the sleeper stays off the list, and so is only left without a stack. */
static inline void list_if_needed(struct pfr_threads *threads, struct entry *entry, pid_t tid)
{
	if (threads->lists_sleepers && !entry->is_listed && pfr_thread_needs_read(entry->thread))
		entry->is_listed = PFR_VECTOR_PUSH(&threads->sleepers, tid);
}

/* Starts a thread, which takes the place of any other with its id. */
static int start_thread(struct pfr_threads *threads, pid_t pid, pid_t tid, enum pfr_phase phase,
			struct perfring_error *error)
{
	struct pfr_thread *thread =
		pfr_thread_new(threads->context, pid, tid, phase, ++threads->last_serial);

	if (!thread)
		return PFR_NO_MEMORY(error);

	struct entry *entry = pfr_table_insert(&threads->entries, (uint32_t)tid, sizeof(*entry));

	if (!entry) {
		pfr_thread_free(thread);
		return PFR_NO_MEMORY(error);
	}
	pfr_thread_free(entry->thread);
	entry->thread = thread;
	entry->exit_serial = 0;
	list_if_needed(threads, entry, tid);
	return 0;
}

int pfr_threads_meet(struct pfr_threads *threads, pid_t pid, pid_t tid,
		     struct perfring_error *error)
{
	if (tid <= 0 || find_entry(threads, tid))
		return 0;
	return start_thread(threads, pid, tid, PFR_PHASE_UNSEEN, error);
}

static void forget_oldest_exit(struct pfr_threads *threads)
{
	const struct pfr_exit *oldest = pfr_exits_expiring(&threads->exits);
	const struct entry *entry = oldest ? find_entry(threads, oldest->tid) : NULL;

	if (entry && entry->exit_serial == oldest->serial)
		pfr_table_remove(&threads->entries, (uint32_t)oldest->tid);
}

int pfr_threads_exit(struct pfr_threads *threads, pid_t tid, bool is_now,
		     struct perfring_error *error)
{
	if (!pfr_threads_find(threads, tid))
		return 0;
	forget_oldest_exit(threads);

	struct entry *entry = find_entry(threads, tid);
	struct pfr_thread *thread = entry->thread;
	int ret = 0;

	if (is_now || !pfr_thread_is_only_described(thread))
		ret = pfr_thread_exit(thread, is_now, error);
	pfr_table_remove(&threads->local_tids, (uint32_t)entry->root_tid);
	entry->exit_serial = pfr_exits_add(&threads->exits, pfr_thread_pid(thread), tid);
	entry->thread = NULL;
	entry->root_tid = 0;
	pfr_thread_free(thread);
	return ret;
}

/* Leaves `*entry` NULL for the idle task, and for a thread that has exited. */
static inline int find_or_meet(struct pfr_threads *threads, pid_t pid, pid_t tid,
			       struct entry **entry, struct perfring_error *error)
{
	int ret = 0;

	*entry = find_entry(threads, tid);
	if (PFR_UNLIKELY(!*entry)) {
		ret = pfr_threads_meet(threads, pid, tid, error);
		*entry = find_entry(threads, tid);
	}
	if (*entry && !(*entry)->thread)
		*entry = NULL;
	return ret;
}

int pfr_threads_switch_in(struct pfr_threads *threads, pid_t pid, pid_t tid, int32_t cpu,
			  struct perfring_error *error)
{
	struct entry *entry;
	const int ret = find_or_meet(threads, pid, tid, &entry, error);

	return entry ? pfr_thread_switch_in(entry->thread, cpu, error) : ret;
}

int pfr_threads_switch_out(struct pfr_threads *threads, pid_t pid, pid_t tid, bool preempted,
			   const struct pfr_whole_switch *whole, struct perfring_error *error)
{
	struct entry *entry;
	int ret = find_or_meet(threads, pid, tid, &entry, error);

	if (!entry)
		return ret;
	ret = pfr_thread_switch_out(entry->thread, preempted, error);
	if (whole)
		pfr_thread_take_whole_switch(entry->thread, whole);
	list_if_needed(threads, entry, tid);
	return ret;
}

/* Whether the record tells of something that happened before the trace. */
static bool is_past(const struct pfr_threads *threads, const struct perfring_record *record)
{
	return record->time == 0 || threads->context->started_at == 0;
}

int pfr_threads_fork(struct pfr_threads *threads, const struct perfring_record *record,
		     struct perfring_error *error)
{
	const struct perfring_task *task = &record->task;
	const bool is_description =
		record->misc & PERF_RECORD_MISC_FORK_EXEC || is_past(threads, record);

	if (task->tid <= 0)
		return 0;
	if (is_description) {
		if (pfr_threads_find(threads, task->tid))
			return 0;
		return start_thread(threads, task->pid, task->tid, PFR_PHASE_UNSEEN, error);
	}

	/* A thread with this id was described during its birth, or else its EXIT was lost. */
	const int ret = pfr_threads_exit(threads, task->tid, false, error);

	if (ret < 0)
		return ret;
	return start_thread(threads, task->pid, task->tid, PFR_PHASE_WAITING, error);
}

/* Returns the id of any living thread of the process, or 0. */
static pid_t find_thread_of(const struct pfr_threads *threads, pid_t pid)
{
	PFR_TABLE_FOR_EACH(const struct entry, entry, &threads->entries)
		if (entry->thread && pfr_thread_pid(entry->thread) == pid)
			return (pid_t)pfr_table_key(entry);
	return 0;
}

/* A thread that is not its process's first takes over that one's id when it execs. */
static int take_exec_of_unknown(struct pfr_threads *threads, const struct perfring_comm *comm,
				struct perfring_error *error)
{
	if (pfr_threads_has(threads, comm->tid)) {
		const pid_t old_tid = find_thread_of(threads, comm->pid);

		if (old_tid == 0)
			return 0;

		const int ret = pfr_threads_exit(threads, old_tid, true, error);

		if (ret < 0)
			return ret;
	}
	return start_thread(threads, comm->pid, comm->tid, PFR_PHASE_RUNNING, error);
}

int pfr_threads_comm(struct pfr_threads *threads, const struct perfring_record *record,
		     struct perfring_error *error)
{
	const bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC && !is_past(threads, record);
	struct pfr_thread *thread = pfr_threads_find(threads, record->comm.tid);

	if (!thread) {
		if (!is_exec || record->comm.tid <= 0)
			return 0;
		return take_exec_of_unknown(threads, &record->comm, error);
	}
	pfr_thread_set_serial(thread, ++threads->last_serial);
	return is_exec ? pfr_thread_exec(thread, error) : 0;
}

void pfr_threads_start_clock(struct pfr_threads *threads)
{
	PFR_TABLE_FOR_EACH(const struct entry, entry, &threads->entries)
		if (entry->thread)
			pfr_thread_start_clock(entry->thread);
}

static int compare_tids(const void *left, const void *right)
{
	const pid_t first = *(const pid_t *)left, second = *(const pid_t *)right;

	return (first > second) - (first < second);
}

/* The table's own order differs from run to run, and a replay must give what the live run did. */
static int sort_living(struct pfr_threads *threads, struct perfring_error *error)
{
	threads->sorted.count = 0;
	PFR_TABLE_FOR_EACH(const struct entry, entry, &threads->entries)
		if (entry->thread &&
		    !PFR_VECTOR_PUSH(&threads->sorted, (pid_t)pfr_table_key(entry)))
			return PFR_NO_MEMORY(error);
	if (threads->sorted.count > 1)
		qsort(threads->sorted.items, threads->sorted.count, sizeof(pid_t), compare_tids);
	return 0;
}

int pfr_threads_lose_track(struct pfr_threads *threads, int32_t cpu, struct perfring_error *error)
{
	int ret = sort_living(threads, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(tid, &threads->sorted) {
		struct entry *entry = find_entry(threads, *tid);

		ret = pfr_thread_lose_track(entry->thread, cpu, error);
		if (ret < 0)
			return ret;
		list_if_needed(threads, entry, *tid);
	}
	return 0;
}

int pfr_threads_end_window(struct pfr_threads *threads, struct perfring_error *error)
{
	int ret = sort_living(threads, error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(tid, &threads->sorted) {
		ret = pfr_thread_clip(pfr_threads_find(threads, *tid), error);
		if (ret < 0)
			return ret;
	}
	ret = pfr_results_settle(threads->context->results, error);
	if (ret < 0)
		return ret;
	PFR_FOR_EACH(tid, &threads->sorted) {
		ret = pfr_thread_give_totals(pfr_threads_find(threads, *tid), error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

void pfr_threads_list_sleepers(struct pfr_threads *threads, bool is_on)
{
	threads->lists_sleepers = is_on;
}

bool pfr_threads_has_sleepers(const struct pfr_threads *threads)
{
	return threads->sleepers.count > 0;
}

/* Returns 1 if the thread is done with, 0 if it stays on the list, or a negative errno. */
static int offer(struct pfr_thread *thread, pfr_sleeper_fn *visit, void *context,
		 struct perfring_error *error)
{
	if (!thread || !pfr_thread_needs_read(thread))
		return 1;

	const struct pfr_sleeper sleeper = pfr_thread_as_sleeper(thread);
	const int ret = visit(&sleeper, context, error);

	if (ret > 0)
		pfr_thread_mark_read_tried(thread);
	return ret;
}

int pfr_threads_visit_sleepers(struct pfr_threads *threads, pfr_sleeper_fn *visit, void *context,
			       struct perfring_error *error)
{
	size_t kept = 0;
	int ret = 0;

	PFR_FOR_EACH(tid, &threads->sleepers) {
		struct entry *entry = find_entry(threads, *tid);

		if (!entry)
			continue;
		/* After a failure the rest are only kept. */
		if (ret >= 0)
			ret = offer(entry->thread, visit, context, error);
		entry->is_listed = ret <= 0;
		if (entry->is_listed)
			threads->sleepers.items[kept++] = *tid;
	}
	threads->sleepers.count = kept;
	return PFR_MIN(ret, 0);
}
