/* SPDX-License-Identifier: MIT */
/*
 * Gives running threads their events, without stopping them, so that each task has them once.
 *
 * A thread that sleeps throughout just gets its set. One that runs may fork meanwhile, and leave a
 * child with part of the set; closing the set takes that back, so it is opened again. A child that
 * is still in doubt after a few tries, or whose FORK comes late, gets a set of its own.
 */
#ifndef PFR_CAPTURE_TASKS_H
#define PFR_CAPTURE_TASKS_H

#include "capture/births.h"
#include "capture/parts.h"

struct pfr_tasks;

int pfr_tasks_new(struct pfr_tasks **tasks, const struct pfr_capture_parts *parts,
		  struct perfring_error *error);
void pfr_tasks_free(struct pfr_tasks *tasks);

/* What the sets of a process's threads, or of a command, are opened with. */
struct pfr_scope pfr_tasks_scope(const struct pfr_tasks *tasks, pid_t tid);

/* Whether the thread has a set of its own. */
bool pfr_tasks_has_set(const struct pfr_tasks *tasks, pid_t tid);

/* What a thread has inherited, as of the last collection. */
enum pfr_inheritance pfr_tasks_inheritance(const struct pfr_tasks *tasks, pid_t tid);

/*
 * Opens a set on a thread, and fills in `stat`. Fails with -ESRCH if it has ended. A thread
 * `is_new` if it was not there when the attach began.
 */
int pfr_tasks_open(struct pfr_tasks *tasks, pid_t pid, pid_t tid, bool is_new,
		   struct pfr_thread_stat *stat, struct perfring_error *error);

/* Undoes pfr_tasks_open. */
void pfr_tasks_discard(struct pfr_tasks *tasks, pid_t tid);

/*
 * Looks at the births that have been collected, and adds to `in_doubt` the process of each living
 * thread that may lack events. A thread that has ended in doubt leaves no trace in the stream.
 */
int pfr_tasks_review_births(struct pfr_tasks *tasks, pfr_pids *in_doubt,
			    struct perfring_error *error);

/* Stops watching births once the rings have been collected past the end of every fork in doubt. */
void pfr_tasks_end_preview(struct pfr_tasks *tasks, uint64_t collected_at);

/* The ids of a process that has ended may be reused, though its sets still serve its children. */
void pfr_tasks_forget_process(struct pfr_tasks *tasks, pid_t pid);

/* Closes the sets that no task has any more. Collect the rings afterwards. */
void pfr_tasks_close_ended(struct pfr_tasks *tasks);

#endif
