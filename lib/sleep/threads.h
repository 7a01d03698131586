/* SPDX-License-Identifier: MIT */
/* The threads of a join: which there are, under which ids, and which need an outside read. */
#ifndef PFR_SLEEP_THREADS_H
#define PFR_SLEEP_THREADS_H

#include "sleep/thread.h"

struct pfr_threads;

/* Returns NULL if memory ran out. `context` must outlive it. */
struct pfr_threads *pfr_threads_new(struct pfr_thread_context *context);
void pfr_threads_free(struct pfr_threads *threads);

/* Each returns a living thread, or NULL. Tracepoints use the ids of the root pid namespace. */
struct pfr_thread *pfr_threads_find(const struct pfr_threads *threads, pid_t tid);
struct pfr_thread *pfr_threads_find_root_tid(const struct pfr_threads *threads, pid_t root_tid);

/* Whether `tid` is a living thread, or one that exited lately. */
bool pfr_threads_has(const struct pfr_threads *threads, pid_t tid);

/* A sample has the current task's id in both namespaces, which is the only way to pair them. */
int pfr_threads_pair_ids(struct pfr_threads *threads, pid_t tid, pid_t root_tid,
			 struct perfring_error *error);

/* Adds a thread that has been there all along, unless it is known. The idle task is no thread. */
int pfr_threads_meet(struct pfr_threads *threads, pid_t pid, pid_t tid,
		     struct perfring_error *error);

/* Each meets the thread if it is new, and does nothing for one that has exited. `whole` may be
 * NULL. */
int pfr_threads_switch_in(struct pfr_threads *threads, pid_t pid, pid_t tid, int32_t cpu,
			  struct perfring_error *error);
int pfr_threads_switch_out(struct pfr_threads *threads, pid_t pid, pid_t tid, bool preempted,
			   const struct pfr_whole_switch *whole, struct perfring_error *error);

/* Each takes one kind of record. */
int pfr_threads_fork(struct pfr_threads *threads, const struct perfring_record *record,
		     struct perfring_error *error);
int pfr_threads_comm(struct pfr_threads *threads, const struct perfring_record *record,
		     struct perfring_error *error);

/* As pfr_thread_exit. A thread that was only described, and was gone by then, leaves no totals. */
int pfr_threads_exit(struct pfr_threads *threads, pid_t tid, bool is_now,
		     struct perfring_error *error);

/* Each does for every thread what its namesake does for one, in order of id. */
void pfr_threads_start_clock(struct pfr_threads *threads);
int pfr_threads_lose_track(struct pfr_threads *threads, int32_t cpu, struct perfring_error *error);

/* Gives all the sleeps of the window, and then the threads' totals. */
int pfr_threads_end_window(struct pfr_threads *threads, struct perfring_error *error);

/* These are as their namesakes in live.h. */
void pfr_threads_list_sleepers(struct pfr_threads *threads, bool is_on);
bool pfr_threads_has_sleepers(const struct pfr_threads *threads);
int pfr_threads_visit_sleepers(struct pfr_threads *threads, pfr_sleeper_fn *visit, void *context,
			       struct perfring_error *error);

#endif
