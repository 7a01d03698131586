/* SPDX-License-Identifier: MIT */
/* Finding and describing tasks through /proc. */
#ifndef PFR_TASK_PROCFS_H
#define PFR_TASK_PROCFS_H

#include <errno.h>

#include <perfring/task.h>

#include "base/vector.h"

typedef PFR_VECTOR(pid_t) pfr_pids;

/* Each replaces the contents of `ids`. A process that is gone is -ESRCH. */
int pfr_list_processes(pfr_pids *ids, struct perfring_error *error);
int pfr_list_threads(pfr_pids *ids, pid_t pid, struct perfring_error *error);

/*
 * The children of all its threads. One that is born or gets a new parent meanwhile may be missed.
 */
int pfr_list_children(pfr_pids *ids, pid_t pid, struct perfring_error *error);

/* `pid` and then its descendants, less the calling process and what that has started. */
int pfr_list_tree(pfr_pids *ids, pid_t pid, struct perfring_error *error);

/* The processes in and below the cgroup folder `fd`. */
int pfr_list_cgroup(pfr_pids *ids, int fd, struct perfring_error *error);

/* Appends the ids that the file `fd` lists, and closes it. Passes on a negative `fd`. */
int pfr_append_ids(pfr_pids *ids, int fd);

/* Opens a cgroup by its folder or, failing that, by a path as /proc/PID/cgroup gives it. */
int pfr_open_cgroup(const char *path, struct perfring_error *error);

/* The process that a thread belongs to. It also makes pfr_check_procfs. */
int pfr_process_of(pid_t tid, struct perfring_error *error);

/*
 * A thread through which /proc shows the process's mappings and root: its first, unless that has
 * exited ahead of the others. Returns `pid` if there is none.
 */
pid_t pfr_live_thread(pid_t pid);

#define PFR_THREAD_NAME_SIZE 64

struct pfr_thread_stat {
	char name[PFR_THREAD_NAME_SIZE];
	char state;	 /* as ps(1) shows it */
	bool is_exiting; /* or has exited */
	pid_t parent;
	int cpu; /* that it last ran on */
};

/* Leaves `stat` alone if it fails, which is with -ESRCH for a thread that is gone. */
int pfr_thread_stat(struct pfr_thread_stat *stat, pid_t pid, pid_t tid,
		    struct perfring_error *error);

struct pfr_thread_status {
	char state;	    /* as ps(1) shows it */
	char name[64];	    /* with some bytes escaped */
	uint64_t sleeps;    /* voluntary switches */
	uint64_t code_size; /* of the process's program and libraries */
};

int pfr_thread_status(struct pfr_thread_status *status, pid_t pid, pid_t tid);

/* Reads an open status file from its start into a new string. */
int pfr_status_read(int fd, char **text);

/* The last number on the line of a status file that starts with `label`, or 0. */
uint64_t pfr_status_number(const char *text, const char *label);

/* Where field `number`, from 3 on, starts in the line of a stat file, or NULL. */
const char *pfr_stat_field(const char *line, int number);

/* Gives FORK and COMM for a thread, or nothing if it is exiting or gone. */
int pfr_describe_thread(pid_t pid, pid_t tid, perfring_describe_fn *receive, void *context,
			struct perfring_error *error);

/* The same for a thread whose name has been read, whatever has become of it. */
int pfr_describe_named_thread(pid_t pid, pid_t tid, const char *name, perfring_describe_fn *receive,
			      void *context);

/* Gives only the COMM. */
int pfr_describe_name(pid_t pid, pid_t tid, const char *name, perfring_describe_fn *receive,
		      void *context);

/* Gives MMAP2 for each executable mapping that `tid` sees, and returns how many. */
int pfr_describe_mappings(pid_t pid, pid_t tid, perfring_describe_fn *receive, void *context,
			  struct perfring_error *error);

/* Words the failure, a negative errno, to read a task's file. A task that is gone is -ESRCH. */
int pfr_task_unreadable(ssize_t result, pid_t tid, struct perfring_error *error);

/* Whether a failure to read a task's file means only that the task has ended. */
static inline bool pfr_is_gone(ssize_t result)
{
	return result == -ENOENT || result == -ESRCH;
}

#endif
