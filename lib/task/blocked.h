/* SPDX-License-Identifier: MIT */
/* A blocked thread seen through /proc, which neither stops nor signals it. */
#ifndef PFR_TASK_BLOCKED_H
#define PFR_TASK_BLOCKED_H

#include <perfring/base.h>

struct pfr_blocked {
	pid_t pid, tid;
	uint64_t pc, sp; /* both 0 for a kernel thread */
	bool in_syscall;
	uint64_t arguments[6];

	int status_fd, syscall_fd;
	uint64_t switches;
};

/*
 * What is read between these two calls is of one moment, if the second returns 0. Both fail with
 * -EAGAIN if the thread ran, -ESRCH or -EPERM. Only a begin that succeeds needs an end.
 */
int pfr_blocked_begin(struct pfr_blocked *task, pid_t pid, pid_t tid, struct perfring_error *error);
/* `failure` is 0, or the errno of a read in between, to be explained. */
int pfr_blocked_end(struct pfr_blocked *task, int failure, struct perfring_error *error);

#define PFR_BLOCKED_READ_SIZE 8192

/* Reads up to PFR_BLOCKED_READ_SIZE bytes of its memory. Returns how many, or a negative errno. */
ssize_t pfr_blocked_read(const struct pfr_blocked *task, uint64_t address, void *bytes,
			 size_t size);

/* Its kernel frames as lines like "futex_wait+0x6c/0x120", or only the innermost's name, or "". */
int pfr_blocked_kernel_stack(const struct pfr_blocked *task, char *text, size_t capacity);

/* Whether its process still maps the file `path`, with inode `ino`, at exactly these addresses. */
bool pfr_blocked_maps(const struct pfr_blocked *task, uint64_t start, uint64_t end,
		      const char *path, uint64_t ino);

/* Who a process is: the owner of the files that it writes, and when it got its id. */
struct pfr_process_facts {
	uid_t owner;
	pid_t inner_pid;     /* in its own namespace */
	uint64_t started_ns; /* on the caller's CLOCK_BOOTTIME */
};

/* Leaves `facts` alone if it fails. */
int pfr_process_facts(struct pfr_process_facts *facts, pid_t pid);

#endif
