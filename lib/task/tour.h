/* SPDX-License-Identifier: MIT */
/*
 * Opening an event on a thread interrupts the CPU that the thread last ran on, which costs more
 * than all the rest unless that CPU is our own. So for many threads, the caller tours those CPUs,
 * within its own affinity. Any of this may fail, at the cost of nothing but time.
 */
#ifndef PFR_TASK_TOUR_H
#define PFR_TASK_TOUR_H

#include <sched.h>

#include "task/procfs.h"

/* All zeros is a tour that goes nowhere. */
struct pfr_tour {
	struct pfr_tour_stop *stops;
	cpu_set_t affinity; /* the caller's own */
	bool has_moved;
	int cpu;
};

/* May reorder `tids`. */
void pfr_tour_begin(struct pfr_tour *tour, pid_t pid, const pfr_pids *tids);

/* Moves the caller to the CPU of thread `index` of that list. */
void pfr_tour_visit(struct pfr_tour *tour, size_t index);

/* Gives the caller its affinity back. */
void pfr_tour_end(struct pfr_tour *tour);

#endif
