/* SPDX-License-Identifier: MIT */
/*
 * Inheritance for probes. The kernel's own makes fork fail in the target, and a probe defined in
 * tracefs needs more (see uprobes.h). So the probe is opened CPU-wide, and a BPF program
 * passes only the hits of some tasks, the roots, and of their descendants. All of that lives in
 * descriptors.
 */
#ifndef PFR_EVENT_DESCENDANTS_H
#define PFR_EVENT_DESCENDANTS_H

#include <perfring/event.h>

struct pfr_descendants;

int pfr_descendants_new(struct pfr_descendants **descendants, struct perfring_error *error);

/* It only closes descriptors, so a forked child may call it. */
void pfr_descendants_free(struct pfr_descendants *descendants);

/*
 * Makes all the threads of a process, or one thread, a root. 0 is the caller's. With `from_exec`
 * a task's hits pass only after an exec. Fails with -ESRCH if there is no such task.
 */
int pfr_descendants_add_process(struct pfr_descendants *descendants, pid_t pid, bool from_exec,
				struct perfring_error *error);
int pfr_descendants_add_thread(struct pfr_descendants *descendants, pid_t tid, bool from_exec,
			       struct perfring_error *error);

/* Call it when a process has exited, since its id may be reused. Its descendants stay. */
void pfr_descendants_remove_process(struct pfr_descendants *descendants, pid_t pid);

/* Follows new threads only. Call it before the first root is added. */
int pfr_descendants_leave_out_children(struct pfr_descendants *descendants,
				       struct perfring_error *error);

/* Passes the hits of tasks that still wait for their exec, too. */
int pfr_descendants_stop_waiting(struct pfr_descendants *descendants, struct perfring_error *error);

/* perfring_event_open for a probe on these tasks. It ignores `inherit` and `enable_on_exec`. */
int pfr_descendants_open(const struct pfr_descendants *descendants,
			 const struct perfring_attr *attr, int cpu, int group_fd,
			 unsigned long flags, struct perfring_error *error);

/* Fails with -E2BIG if too many tasks lived at once, so that some were not followed. */
int pfr_descendants_check(const struct pfr_descendants *descendants, struct perfring_error *error);

#endif
