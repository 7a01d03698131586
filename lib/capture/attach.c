// SPDX-License-Identifier: MIT
#include "capture/attach.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "capture/description.h"
#include "task/tour.h"

/* A listing can skip a task, so the work ends when two in a row bring nothing new. */
#define QUIET_ROUNDS 2
#define MOST_ROUNDS 16

struct process {
	pid_t pid;
	uint64_t found_at;
	bool was_born_in_doubt; /* the stream has its FORK, but may lack all that followed */
	bool is_left_out;
	bool has_new_sets;
};

struct opened_thread {
	pid_t pid, tid;
	uint64_t found_at;
	char name[PFR_THREAD_NAME_SIZE];
};

struct attach {
	const struct pfr_capture_parts *parts;
	struct pfr_tasks *tasks;
	struct perfring_error *error;
	pid_t root; /* the process that was named, or 0 */
	bool root_is_alive;
	int round;
	PFR_VECTOR(struct process) processes;
	struct pfr_table known_pids; /* a set */
	PFR_VECTOR(struct opened_thread) opened;
	size_t threads_listed; /* in this round */
	pfr_pids ids;
};

static int add_process(struct attach *attach, pid_t pid, bool was_born_in_doubt)
{
	const struct process process = { pid, pfr_now(), was_born_in_doubt };

	if (pfr_table_find(&attach->known_pids, (uint32_t)pid))
		return 0;
	if (!pfr_table_insert(&attach->known_pids, (uint32_t)pid, 0) ||
	    !PFR_VECTOR_PUSH(&attach->processes, process))
		return PFR_NO_MEMORY(attach->error);
	return 0;
}

static int review_births(struct attach *attach)
{
	pfr_pids in_doubt = { 0 };
	int ret = pfr_tasks_review_births(attach->tasks, &in_doubt, attach->error);

	for (size_t i = 0; ret == 0 && i < in_doubt.count; i++)
		ret = add_process(attach, in_doubt.items[i], true);
	free(in_doubt.items);
	return ret;
}

/* After a listing, so that the FORK of each task in it is known. */
static int learn_births(struct attach *attach)
{
	const int ret = pfr_queue_collect(attach->parts->queue, attach->error);

	return ret < 0 ? ret : review_births(attach);
}

static bool needs_set(const struct attach *attach, pid_t tid)
{
	return !pfr_tasks_has_set(attach->tasks, tid) &&
	       pfr_tasks_inheritance(attach->tasks, tid) == PFR_INHERITED_NOTHING;
}

static int open_thread(struct attach *attach, size_t index, pid_t tid, uint64_t found_at)
{
	struct process *process = &attach->processes.items[index];
	const bool is_new = attach->round > 0 || process->pid != attach->root;
	struct opened_thread opened = { process->pid, tid, found_at };
	struct pfr_thread_stat stat;

	if (!needs_set(attach, tid)) {
		attach->root_is_alive |= process->pid == attach->root;
		return 0;
	}
	if (!PFR_VECTOR_RESERVE(&attach->opened, attach->opened.count + 1))
		return PFR_NO_MEMORY(attach->error);

	const int ret =
		pfr_tasks_open(attach->tasks, process->pid, tid, is_new, &stat, attach->error);

	if (ret < 0)
		return ret == -ESRCH ? 0 : ret;
	memcpy(opened.name, stat.name, sizeof(opened.name));
	attach->opened.items[attach->opened.count++] = opened;
	attach->root_is_alive |= process->pid == attach->root;
	process->has_new_sets = true;
	return 0;
}

static int open_threads(struct attach *attach, size_t index)
{
	const struct process process = attach->processes.items[index];
	const uint64_t found_at = process.has_new_sets ? pfr_now() : process.found_at;
	struct pfr_tour tour = { 0 };
	int ret = pfr_list_threads(&attach->ids, process.pid, attach->error);

	if (ret < 0)
		return ret == -ESRCH ? 0 : ret;
	attach->threads_listed += attach->ids.count;
	ret = learn_births(attach);
	if (ret < 0)
		return ret;
	/* In later rounds, most threads have their sets already. */
	if (!process.has_new_sets)
		pfr_tour_begin(&tour, process.pid, &attach->ids);
	for (size_t i = 0; ret == 0 && i < attach->ids.count; i++) {
		pfr_tour_visit(&tour, i);
		ret = open_thread(attach, index, attach->ids.items[i], found_at);
	}
	pfr_tour_end(&tour);
	return ret;
}

static int add_children(struct attach *attach, pid_t pid)
{
	int ret = pfr_list_children(&attach->ids, pid, attach->error);

	if (ret < 0)
		return ret == -ESRCH ? 0 : ret;
	ret = learn_births(attach);
	for (size_t i = 0; ret == 0 && i < attach->ids.count; i++) {
		const pid_t child = attach->ids.items[i];

		/* A tool that is started from its target's shell must not trace itself. */
		if (child != getpid() &&
		    pfr_tasks_inheritance(attach->tasks, child) == PFR_INHERITED_NOTHING)
			ret = add_process(attach, child, false);
	}
	return ret;
}

static int visit_process(struct attach *attach, size_t index)
{
	const struct perfring_capture_options *options = &attach->parts->options;
	const struct process process = attach->processes.items[index];
	const int ret = process.is_left_out ? 0 : open_threads(attach, index);

	if ((ret == -EACCES || ret == -EPERM) && process.pid != attach->root) {
		attach->processes.items[index].is_left_out = true;
		pfr_notices_add(attach->parts->notices, "descendant %d is left out: %s",
				process.pid, attach->error->message);
	} else if (ret < 0) {
		return ret;
	}
	if (options->no_children || (!options->descendants && process.pid == attach->root))
		return 0;
	return add_children(attach, process.pid);
}

static int run_rounds(struct attach *attach)
{
	for (int quiet = 0; quiet < QUIET_ROUNDS && attach->round < MOST_ROUNDS; attach->round++) {
		const size_t known = attach->opened.count + attach->processes.count;

		attach->threads_listed = 0;
		for (size_t i = 0; i < attach->processes.count; i++) {
			const int ret = visit_process(attach, i);

			if (ret < 0)
				return ret;
		}
		if (attach->opened.count + attach->processes.count == known)
			quiet++;
		else
			quiet = 0;
	}
	return 0;
}

/* A process that was born without its events may have run another program since. */
static int describe_name(struct pfr_description *description, pid_t pid)
{
	struct pfr_thread_stat stat;

	if (pfr_thread_stat(&stat, pid, pid, NULL) < 0)
		return 0;
	return pfr_describe_name(pid, pid, stat.name, pfr_description_emit, description);
}

static int describe(const struct attach *attach)
{
	struct pfr_description description = { attach->parts, .error = attach->error };
	int ret;

	PFR_FOR_EACH(thread, &attach->opened) {
		/* Then the stream has its FORK after all. */
		if (pfr_tasks_inheritance(attach->tasks, thread->tid) != PFR_INHERITED_NOTHING)
			continue;
		description.time = thread->found_at;
		ret = pfr_describe_named_thread(thread->pid, thread->tid, thread->name,
						pfr_description_emit, &description);
		if (ret < 0)
			return ret;
	}
	PFR_FOR_EACH(process, &attach->processes) {
		if (!process->has_new_sets && !process->was_born_in_doubt)
			continue;
		description.time = process->found_at;
		ret = process->was_born_in_doubt ? describe_name(&description, process->pid) : 0;
		if (ret < 0)
			return ret;
		ret = pfr_describe_mappings(process->pid, pfr_live_thread(process->pid),
					    pfr_description_emit, &description, attach->error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int explain_descriptors(const struct attach *attach)
{
	const struct pfr_scope scope = pfr_tasks_scope(attach->tasks, attach->root);
	const size_t events = pfr_descriptors_per_cpu(attach->parts->descriptors, &scope);
	const size_t cpus = pfr_cpus_count(pfr_rings_cpus(attach->parts->rings));
	const size_t threads = PFR_MAX(attach->threads_listed, attach->opened.count + 1);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return PFR_FAIL(attach->error, EMFILE,
			"process %d %s %zu descriptors (%zu threads x %zu CPUs x %zu events), and "
			"the limit is %ju; raise it with ulimit -n or, with CAP_PERFMON, attach "
			"through CPU-wide events (the option cpu_wide, or sleeptrace's --cpu-wide)",
			attach->root,
			attach->processes.count > 1 ? "and its descendants need at least" : "needs",
			threads * cpus * events, threads, cpus, events, (uintmax_t)limit.rlim_cur);
}

static int attach_root(struct attach *attach, pfr_pids *attached)
{
	int ret = add_process(attach, attach->root, false);

	if (ret < 0)
		return ret;
	ret = run_rounds(attach);
	if (ret == -EMFILE)
		return explain_descriptors(attach);
	if (ret < 0)
		return ret;
	if (!attach->root_is_alive)
		return PFR_FAIL(attach->error, ESRCH, "process %d has ended", attach->root);
	PFR_FOR_EACH(process, &attach->processes)
		if (!process->is_left_out && !PFR_VECTOR_PUSH(attached, process->pid))
			return PFR_NO_MEMORY(attach->error);
	return describe(attach);
}

static void finish(struct attach *attach)
{
	free(attach->processes.items);
	free(attach->opened.items);
	free(attach->ids.items);
	pfr_table_free(&attach->known_pids);
}

int pfr_attach_process(const struct pfr_capture_parts *parts, struct pfr_tasks *tasks, pid_t pid,
		       pfr_pids *attached, struct perfring_error *error)
{
	struct perfring_error unwanted;
	struct attach attach = { parts, tasks, error ? error : &unwanted, pid };
	const int ret = attach_root(&attach, attached);

	while (ret < 0 && attach.opened.count > 0)
		pfr_tasks_discard(tasks, attach.opened.items[--attach.opened.count].tid);
	finish(&attach);
	return ret;
}

static int attach_late_births(struct attach *attach)
{
	int ret = review_births(attach);

	if (ret < 0 || attach->processes.count == 0)
		return ret;
	ret = run_rounds(attach);
	/* The capture is under way, and the rest of it is still worth having. */
	if (ret < 0)
		pfr_notices_add(attach->parts->notices,
				"a task that was born during an attach may not be followed: %s",
				attach->error->message);
	return describe(attach);
}

int pfr_attach_late_births(const struct pfr_capture_parts *parts, struct pfr_tasks *tasks,
			   struct perfring_error *error)
{
	struct perfring_error unwanted;
	struct attach attach = { parts, tasks, error ? error : &unwanted };
	const int ret = attach_late_births(&attach);

	finish(&attach);
	return ret;
}
