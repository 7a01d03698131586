/* SPDX-License-Identifier: MIT */
/* The follower: BPF programs that keep the set of descendants, and filter a probe by it. */
#ifndef PFR_EVENT_DESCENDANTS_BPF_H
#define PFR_EVENT_DESCENDANTS_BPF_H

#include <perfring/base.h>

#define PFR_NAMESPACE_LIMIT 64
#define PFR_ROOT_LIMIT 4096
#define PFR_TASK_LIMIT 32768

/* The values of both hash maps. A new task starts in its parent's state. */
enum pfr_task_state {
	PFR_TASK_UNRELATED,
	PFR_TASK_FOLLOWED,
	PFR_TASK_AWAITS_EXEC,
};

#define PFR_ROOT_PROCESS (1 << 30)

/* A program can learn a task's ids only in the task's own pid namespace, so a root names that. */
struct pfr_root {
	uint32_t namespace_inode;
	uint32_t id; /* a thread's, or with PFR_ROOT_PROCESS a process's */
};

struct pfr_follower_settings {
	uint64_t ignores_exec;
	uint64_t leaves_out_children;
	uint64_t namespace_device;
	uint64_t namespaces[PFR_NAMESPACE_LIMIT]; /* the roots' inodes, up to the first 0 */
};

#define PFR_FOLLOWER_HOOKS 4

/* Each member is a descriptor. */
struct pfr_follower {
	int settings; /* an array of one struct pfr_follower_settings */
	int overflow; /* an array of one word, which is set once `tasks` was full */
	int roots;    /* states by struct pfr_root */
	int tasks;    /* states by the kernel's address of the task */
	int filter;   /* the program for probes */
	int hooks[PFR_FOLLOWER_HOOKS];
};

/* Returns 0, or a negative errno and leaves nothing open. */
int pfr_follower_start(struct pfr_follower *follower);

void pfr_follower_stop(struct pfr_follower *follower);

#endif
