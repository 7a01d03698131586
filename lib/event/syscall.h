/* SPDX-License-Identifier: MIT */
/* The bare system calls on events: no checks, no binding to a PMU and no messages. */
#ifndef PFR_EVENT_SYSCALL_H
#define PFR_EVENT_SYSCALL_H

#include <errno.h>

#include <perfring/event.h>

/* The arguments of perf_event_open(2) that follow the attr. */
struct pfr_open_args {
	pid_t pid;
	int cpu;
	int group_fd;
	unsigned long flags;
};

#define PFR_CALLING_THREAD ((const struct pfr_open_args){ .cpu = -1, .group_fd = -1 })

/* Whether the event is for every task on a CPU, or for every task of a cgroup there. */
static inline bool pfr_is_cpu_wide(const struct pfr_open_args *args)
{
	return args->pid == -1 || (args->flags & PERF_FLAG_PID_CGROUP);
}

static inline bool pfr_joins_group(const struct pfr_open_args *args)
{
	return args->group_fd >= 0 && !(args->flags & PERF_FLAG_FD_NO_GROUP);
}

/* The PMUs' drivers disagree on the errno for an event or a setting that they lack. */
static inline bool pfr_is_refused_by_pmu(int result)
{
	return result == -EINVAL || result == -EOPNOTSUPP || result == -ENOENT;
}

/* The size of the oldest struct perf_event_attr that holds all that is set. */
uint32_t pfr_attr_size(const struct perfring_attr *attr);

/* Returns the descriptor or a negative errno. */
int pfr_event_open(const struct perfring_attr *attr, const struct pfr_open_args *args);

/* Opens a disabled copy and closes it. Returns 0 or a negative errno. */
int pfr_event_try(const struct perfring_attr *attr, const struct pfr_open_args *args);

/* Whether this kernel has PERFRING_FORMAT_LOST. It asks the kernel once. */
bool pfr_has_format_lost(void);

/* Whether this kernel and CPU can sample the user registers `mask`. */
bool pfr_has_user_regs(uint64_t mask);

/*
 * read(2), which returns the size or a negative errno. The kernel cannot read a group while a new
 * or exiting task holds only some of its members, so this waits for that to pass.
 */
ssize_t pfr_event_read(int fd, uint64_t *words, size_t size);

/* Says why pfr_event_read gave `result`, which is 0 or less, and returns a negative errno. */
int pfr_event_read_failed(ssize_t result, struct perfring_error *error);

#endif
