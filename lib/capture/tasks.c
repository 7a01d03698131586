// SPDX-License-Identifier: MIT
#include "capture/tasks.h"

#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "event/open.h"

#define MOST_TRIES 12
#define POLL_MICROSECONDS 100
/* How long a running thread is given to show that it is in no fork, and a child to end. */
#define PATIENCE (2 * PFR_MILLISECOND)
#define LONGEST_EXIT (100 * PFR_MILLISECOND)

struct thread {
	pid_t pid, tid;
	struct pfr_event_set *set;
};

struct pfr_tasks {
	const struct pfr_capture_parts *parts;
	bool only_threads_inherit;
	PFR_VECTOR(struct thread) all;
	struct pfr_table by_tid; /* of struct thread, for those whose ids are still theirs */
	struct pfr_births births;
	uint64_t preview_until; /* 0 while births are not watched */
};

/* Without inherit_thread, which came in Linux 5.13, the filter alone keeps children out. */
static bool has_inherit_thread(void)
{
	const struct perfring_attr attr = { .type = PERF_TYPE_SOFTWARE,
					    .config = PERF_COUNT_SW_DUMMY,
					    .inherit = 1,
					    .inherit_thread = 1,
					    .exclude_kernel = 1 };

	return pfr_event_try(&attr, &(struct pfr_open_args){ 0, -1, -1, 0 }) == 0;
}

int pfr_tasks_new(struct pfr_tasks **tasks, const struct pfr_capture_parts *parts,
		  struct perfring_error *error)
{
	*tasks = malloc(sizeof(**tasks));
	if (!*tasks)
		return PFR_NO_MEMORY(error);
	**tasks = (struct pfr_tasks){ parts, parts->options.no_children && has_inherit_thread() };
	return 0;
}

void pfr_tasks_free(struct pfr_tasks *tasks)
{
	if (!tasks)
		return;
	pfr_births_free(&tasks->births);
	pfr_table_free(&tasks->by_tid);
	free(tasks->all.items);
	free(tasks);
}

struct pfr_scope pfr_tasks_scope(const struct pfr_tasks *tasks, pid_t tid)
{
	return (struct pfr_scope){ .pid = tid,
				   .inherit = !tasks->parts->options.no_inherit,
				   .only_threads_inherit = tasks->only_threads_inherit };
}

bool pfr_tasks_has_set(const struct pfr_tasks *tasks, pid_t tid)
{
	return pfr_table_find(&tasks->by_tid, (uint32_t)tid);
}

enum pfr_inheritance pfr_tasks_inheritance(const struct pfr_tasks *tasks, pid_t tid)
{
	return pfr_births_inheritance(&tasks->births, tid);
}

static bool sees_births(const struct pfr_tasks *tasks)
{
	return pfr_plan_side_band(tasks->parts->plan) >= 0 && !tasks->parts->options.no_inherit;
}

static void note_birth_or_exit(const struct perfring_record *record, void *context)
{
	struct pfr_tasks *tasks = context;

	pfr_births_note_record(&tasks->births, record,
			       !pfr_filter_discards_id(tasks->parts->filter, record->id));
}

static bool has_ended(pid_t tid)
{
	struct pfr_thread_stat stat;
	const int ret = pfr_thread_stat(&stat, tid, tid, NULL);

	return ret == 0 ? stat.is_exiting : ret == -ESRCH;
}

static int open_set(const struct pfr_tasks *tasks, const struct pfr_scope *scope,
		    struct pfr_event_set **set, struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = tasks->parts;
	const int ret = pfr_descriptors_open(parts->descriptors, scope, -1,
					     pfr_hotplug_online(parts->hotplug), set, error);

	/* The kernel refuses an exiting thread in several ways, such as ENODEV for a member. */
	if (ret < 0 && has_ended(scope->pid))
		return PFR_FAIL(error, ESRCH, "thread %d has ended", scope->pid);
	return ret;
}

/*
 * Replaces the thread's set. Closing the old one first would be slow if it were a tracepoint's
 * last.
 */
static int replace_set(struct pfr_tasks *tasks, struct thread *thread, struct perfring_error *error)
{
	const struct pfr_scope scope = pfr_tasks_scope(tasks, thread->tid);
	struct pfr_event_set *old = thread->set;

	if (old)
		pfr_event_set_disable(old);

	const uint64_t from = pfr_now();
	int ret = open_set(tasks, &scope, &thread->set, error);

	pfr_descriptors_discard(tasks->parts->descriptors, old);
	/* The old set may have held the descriptors or breakpoint slots that were lacking. */
	if (old && (ret == -EMFILE || ret == -ENOSPC))
		ret = open_set(tasks, &scope, &thread->set, error);
	if (ret < 0 || !sees_births(tasks))
		return ret;

	const uint64_t to = pfr_now();

	if (pfr_births_note_opened(&tasks->births, thread->tid, from, to) < 0)
		return PFR_NO_MEMORY(error);
	tasks->preview_until = to + PFR_LONGEST_FORK;
	pfr_queue_set_preview(tasks->parts->queue, note_birth_or_exit, tasks);
	return 0;
}

/* A fork waits only uninterruptibly, so a thread in these states is in none. */
static bool is_asleep(const struct pfr_thread_stat *stat)
{
	return stat->state == 'S' || stat->state == 'I' || stat->state == 'T';
}

/* Fills in `stat`, and returns whether the thread is in no fork. */
static int check_thread(struct pfr_tasks *tasks, const struct thread *thread,
			struct pfr_thread_stat *stat, struct perfring_error *error)
{
	const int ret = pfr_thread_stat(stat, thread->pid, thread->tid, error);

	/* Its EXIT will come, so a thread that has ended since its set was opened is followed. */
	if (ret < 0 && ret != -ESRCH)
		return ret;
	if (ret == 0 && !is_asleep(stat) && !stat->is_exiting && thread->tid != gettid())
		return 0;
	pfr_births_note_settled(&tasks->births, thread->tid, pfr_now());
	return 1;
}

static bool is_followed(const struct pfr_tasks *tasks, pid_t tid)
{
	return !tasks->parts->options.no_children ||
	       pfr_births_process_of(&tasks->births, tid) != tid;
}

static bool is_in_doubt(const struct pfr_tasks *tasks, pid_t tid)
{
	return pfr_tasks_inheritance(tasks, tid) == PFR_INHERITED_UNKNOWN &&
	       is_followed(tasks, tid) && !pfr_births_saw_exit(&tasks->births, tid);
}

/* Whether a thread that lives was left in doubt, among the recent births from `first` on. */
static bool left_doubt(const struct pfr_tasks *tasks, size_t first)
{
	const pfr_pids *recent = &tasks->births.recent;

	for (size_t i = first; i < recent->count; i++)
		if (is_in_doubt(tasks, recent->items[i]) && !has_ended(recent->items[i]))
			return true;
	return false;
}

/* Gives a fork that may be under way a moment to end, and collects its record. */
static int await_fork(struct pfr_tasks *tasks, const struct thread *thread,
		      struct pfr_thread_stat *stat, struct perfring_error *error)
{
	const uint64_t deadline = pfr_now() + PATIENCE;

	for (;;) {
		int ret = check_thread(tasks, thread, stat, error);

		if (ret < 0)
			return ret;
		ret = pfr_queue_collect(tasks->parts->queue, error);
		if (ret < 0)
			return ret;
		if (!sees_births(tasks) || pfr_births_is_settled(&tasks->births, thread->tid) ||
		    pfr_now() >= deadline)
			return 0;
		usleep(POLL_MICROSECONDS);
	}
}

/*
 * A side band that is not inherited sees every fork from the start, on every CPU. It also keeps the
 * kernel from swapping the thread's events with a child's while a group is half made.
 */
static int open_running(struct pfr_tasks *tasks, struct thread *thread, int tries,
			struct pfr_thread_stat *stat, struct perfring_error *error)
{
	const struct pfr_scope scope = { PFR_SELECT_SIDE_BAND, thread->tid };
	struct pfr_event_set *witness;
	int ret = open_set(tasks, &scope, &witness, error);

	if (ret < 0)
		return ret;
	pfr_descriptors_mute(tasks->parts->descriptors, witness);
	while (tries-- > 0) {
		const size_t first = tasks->births.recent.count;

		ret = replace_set(tasks, thread, error);
		if (ret < 0)
			break;
		ret = await_fork(tasks, thread, stat, error);
		if (ret < 0 || !left_doubt(tasks, first))
			break;
	}
	pfr_descriptors_discard(tasks->parts->descriptors, witness);
	return ret;
}

/* Returns 1 if the set is open and the thread cannot have forked meanwhile, or else 0. */
static int open_sleeping(struct pfr_tasks *tasks, struct thread *thread,
			 struct pfr_thread_stat *stat, struct perfring_error *error)
{
	int ret = replace_set(tasks, thread, error);

	/* This is how a group fails after a swap. A true refusal will come again. */
	if (ret == -EINVAL || ret == -ENODEV)
		return 0;
	if (ret < 0)
		return ret;
	ret = check_thread(tasks, thread, stat, error);
	if (ret < 0)
		return ret;
	if (tasks->parts->options.no_inherit || thread->tid == gettid())
		return 1;
	return ret > 0 && !pfr_event_set_may_have_run(thread->set);
}

static int keep(struct pfr_tasks *tasks, const struct thread *thread, struct perfring_error *error)
{
	if (!PFR_VECTOR_RESERVE(&tasks->all, tasks->all.count + 1))
		return PFR_NO_MEMORY(error);

	struct thread *kept =
		pfr_table_insert(&tasks->by_tid, (uint32_t)thread->tid, sizeof(*kept));

	if (!kept)
		return PFR_NO_MEMORY(error);
	*kept = tasks->all.items[tasks->all.count++] = *thread;
	return 0;
}

int pfr_tasks_open(struct pfr_tasks *tasks, pid_t pid, pid_t tid, bool is_new,
		   struct pfr_thread_stat *stat, struct perfring_error *error)
{
	const bool inherits = !tasks->parts->options.no_inherit;
	const bool is_doubtful = pfr_tasks_inheritance(tasks, tid) != PFR_INHERITED_NOTHING ||
				 (is_new && inherits && !sees_births(tasks));
	struct thread thread = { pid, tid };
	int ret = 0;

	*stat = (struct pfr_thread_stat){ 0 };
	if (!is_doubtful)
		ret = open_sleeping(tasks, &thread, stat, error);
	if (ret == 0)
		ret = open_running(tasks, &thread, is_doubtful ? 1 : MOST_TRIES, stat, error);
	if (ret >= 0)
		ret = keep(tasks, &thread, error);
	if (ret < 0) {
		pfr_descriptors_discard(tasks->parts->descriptors, thread.set);
		pfr_births_note_opened(&tasks->births, tid, 0, 0);
		return ret;
	}
	if (is_doubtful)
		pfr_event_set_doubt(thread.set);
	/* The FORK of a new thread may have been lost, or not be written yet. */
	if (is_doubtful || (is_new && inherits))
		pfr_filter_expect_repeats(tasks->parts->filter);
	return 0;
}

void pfr_tasks_discard(struct pfr_tasks *tasks, pid_t tid)
{
	/* An undo goes backwards, so it is found at once. */
	for (size_t i = tasks->all.count; i-- > 0;) {
		if (tasks->all.items[i].tid != tid)
			continue;
		pfr_descriptors_discard(tasks->parts->descriptors, tasks->all.items[i].set);
		tasks->all.items[i] = tasks->all.items[--tasks->all.count];
		pfr_table_remove(&tasks->by_tid, (uint32_t)tid);
		pfr_births_note_opened(&tasks->births, tid, 0, 0);
		return;
	}
}

/* A fork that ended before its parent's side band was open on that CPU left only a muted record. */
static int supply_fork(struct pfr_tasks *tasks, pid_t tid, struct perfring_error *error)
{
	const size_t side_band = (size_t)pfr_plan_side_band(tasks->parts->plan);
	struct perfring_record record;

	if (!is_followed(tasks, tid) ||
	    pfr_tasks_inheritance(tasks, tid) == PFR_INHERITED_NOTHING ||
	    !pfr_births_missing_fork(&tasks->births, tid, &record))
		return 0;
	return pfr_queue_emit(tasks->parts->queue, side_band, &record, NULL, error);
}

/* Its EXIT is written, if it has a side band at all, by the time that it is a zombie. */
static int discard_unless_exit_is_seen(struct pfr_tasks *tasks, pid_t tid,
				       struct perfring_error *error)
{
	const pid_t pid = pfr_births_process_of(&tasks->births, tid);
	const uint64_t deadline = pfr_now() + LONGEST_EXIT;
	struct pfr_thread_stat stat;

	while (pfr_thread_stat(&stat, pid, tid, NULL) == 0 && stat.state != 'Z' &&
	       pfr_now() < deadline)
		usleep(POLL_MICROSECONDS);

	const int ret = pfr_queue_collect(tasks->parts->queue, error);

	if (ret < 0)
		return ret;
	if (pfr_births_saw_exit(&tasks->births, tid))
		return supply_fork(tasks, tid, error);
	return pfr_filter_discard_thread(tasks->parts->filter, tid, error);
}

static int review_birth(struct pfr_tasks *tasks, pid_t tid, pfr_pids *in_doubt,
			struct perfring_error *error)
{
	const struct thread *thread = pfr_table_find(&tasks->by_tid, (uint32_t)tid);
	const pid_t pid = pfr_births_process_of(&tasks->births, tid);
	struct pfr_thread_stat stat;
	struct perfring_error why;

	/* /proc shows a thread just before its FORK is written, so it may have a set by now. */
	if (thread && pfr_tasks_inheritance(tasks, tid) != PFR_INHERITED_NOTHING)
		pfr_event_set_doubt(thread->set);
	if (thread || !is_in_doubt(tasks, tid))
		return supply_fork(tasks, tid, error);

	const int ret = pfr_tasks_open(tasks, pid, tid, true, &stat, &why);

	if (ret == -ESRCH)
		return discard_unless_exit_is_seen(tasks, tid, error);
	if (ret < 0) {
		pfr_notices_add(tasks->parts->notices,
				"thread %d was born during an attach, and may not be followed: %s",
				tid, why.message);
		return 0;
	}
	if (pid == tid && !PFR_VECTOR_PUSH(in_doubt, pid))
		return PFR_NO_MEMORY(error);
	return supply_fork(tasks, tid, error);
}

int pfr_tasks_review_births(struct pfr_tasks *tasks, pfr_pids *in_doubt,
			    struct perfring_error *error)
{
	pfr_pids *recent = &tasks->births.recent;

	if (tasks->preview_until == 0)
		return 0;
	if (tasks->births.ran_out_of_memory) {
		tasks->births.ran_out_of_memory = false;
		return PFR_NO_MEMORY(error);
	}
	/* Reviewing one can collect more. */
	for (size_t i = 0; i < recent->count; i++) {
		const int ret = review_birth(tasks, recent->items[i], in_doubt, error);

		if (ret < 0)
			return ret;
	}
	recent->count = 0;
	return 0;
}

void pfr_tasks_end_preview(struct pfr_tasks *tasks, uint64_t collected_at)
{
	if (tasks->preview_until == 0 || collected_at < tasks->preview_until)
		return;
	tasks->preview_until = 0;
	pfr_queue_set_preview(tasks->parts->queue, NULL, NULL);
	pfr_births_free(&tasks->births);
}

static void forget_id(struct pfr_tasks *tasks, const struct thread *thread)
{
	const struct thread *named = pfr_table_find(&tasks->by_tid, (uint32_t)thread->tid);

	if (named && named->set == thread->set)
		pfr_table_remove(&tasks->by_tid, (uint32_t)thread->tid);
}

void pfr_tasks_forget_process(struct pfr_tasks *tasks, pid_t pid)
{
	PFR_FOR_EACH(thread, &tasks->all)
		if (thread->pid == pid)
			forget_id(tasks, thread);
}

/* One call asks about the first descriptor of many sets. */
static void poll_sets(const struct thread *first, size_t count, struct pollfd *states)
{
	for (size_t i = 0; i < count; i++)
		states[i] = (struct pollfd){ .fd = pfr_event_set_fd(first[i].set) };
	poll(states, count, 0);
}

void pfr_tasks_close_ended(struct pfr_tasks *tasks)
{
	struct pollfd states[64];
	size_t kept = 0;

	for (size_t i = 0; i < tasks->all.count; i++) {
		const struct thread thread = tasks->all.items[i];
		const size_t slot = i % PFR_COUNT(states);

		if (slot == 0)
			poll_sets(&tasks->all.items[i],
				  PFR_MIN(tasks->all.count - i, PFR_COUNT(states)), states);
		if (states[slot].revents & POLLHUP && pfr_event_set_has_hung_up(thread.set)) {
			forget_id(tasks, &thread);
			pfr_descriptors_retire(tasks->parts->descriptors, thread.set);
		} else {
			tasks->all.items[kept++] = thread;
		}
	}
	tasks->all.count = kept;
}
