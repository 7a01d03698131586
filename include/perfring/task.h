/* SPDX-License-Identifier: MIT */
/**
 * task - processes seen from outside: starting one, and describing one that already runs
 */
#ifndef PERFRING_TASK_H
#define PERFRING_TASK_H

#include <perfring/record.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_command;

/**
 * Forks a child that waits before it execs `argv`, so that events can be opened on it first. The
 * child has the caller's streams, limits and environment as of now, and searches PATH. If the
 * caller exits without running it, it ends. A forked child of the caller can only free a command.
 */
PERFRING_API int perfring_command_new(struct perfring_command **command, char *const argv[],
				      struct perfring_error *error);

/** Frees a command. One that never ran is ended and reaped; one that runs carries on. */
PERFRING_API void perfring_command_free(struct perfring_command *command);

/** Returns the child's process id. */
PERFRING_API pid_t perfring_command_pid(const struct perfring_command *command);

/**
 * Lets the child exec. If it cannot, returns the errno of the exec, such as -ENOENT, or -ECANCELED
 * if a signal has ended the child while it waited.
 */
PERFRING_API int perfring_command_run(struct perfring_command *command,
				      struct perfring_error *error);

/**
 * Waits for the child to end, and returns its exit status as a shell gives it: 128 plus the number
 * if a signal killed it. It can be called again.
 */
PERFRING_API int perfring_command_wait(struct perfring_command *command,
				       struct perfring_error *error);

/**
 * Receives a record that has only `type`, `misc`, `pid`, `tid` and its member of the union, valid
 * during the call. A negative result ends the walk and is passed on.
 */
typedef int perfring_describe_fn(const struct perfring_record *record, void *context);

/**
 * Describes a running process from /proc with the records that the kernel would have written: FORK
 * and COMM for each living thread, then MMAP2 for each executable mapping. Each FORK has
 * PERF_RECORD_MISC_FORK_EXEC, which says that it copies no address space. Mappings that the caller
 * may not read are left out. Fails with -ESRCH if there is no such process.
 */
PERFRING_API int perfring_process_describe(pid_t pid, perfring_describe_fn *receive, void *context,
					   struct perfring_error *error);

#ifdef __cplusplus
}
#endif

#endif
