/* SPDX-License-Identifier: MIT */
/*
 * Opening an event on a thread interrupts the CPU that the thread last ran on, which costs more
 * than all the rest unless that CPU is our own. So for many threads, the caller goes to each CPU
 * in turn, within its own affinity. Any of this may fail, at the cost of nothing but time.
 */
#ifndef PFR_TASK_VISIT_H
#define PFR_TASK_VISIT_H

#include <sched.h>

#include "task/procfs.h"

struct pfr_visit {
	struct pfr_stop *stops; /* NULL if there is no tour */
	cpu_set_t home;
	int cpu;
};

/* May reorder `tids`. */
void pfr_visit_begin(struct pfr_visit *visit, pid_t pid, const pfr_pids *tids);

/* Moves the caller to the CPU of thread `index` of that list. */
void pfr_visit_thread(struct pfr_visit *visit, size_t index);

/* Gives the caller its affinity back. */
void pfr_visit_end(struct pfr_visit *visit);

#endif
