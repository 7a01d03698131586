// SPDX-License-Identifier: MIT
#include "task/tour.h"

#define FEWEST_THREADS 256U

struct pfr_tour_stop {
	int cpu;
	pid_t tid;
};

static int last_cpu(pid_t pid, pid_t tid)
{
	struct pfr_thread_stat stat;

	return pfr_thread_stat(&stat, pid, tid, NULL) < 0 ? -1 : stat.cpu;
}

static int by_cpu(const void *left, const void *right)
{
	return ((const struct pfr_tour_stop *)left)->cpu -
	       ((const struct pfr_tour_stop *)right)->cpu;
}

void pfr_tour_begin(struct pfr_tour *tour, pid_t pid, const pfr_pids *tids)
{
	*tour = (struct pfr_tour){ .cpu = -1 };
	if (tids->count < FEWEST_THREADS ||
	    sched_getaffinity(0, sizeof(tour->affinity), &tour->affinity) < 0)
		return;
	tour->stops = calloc(tids->count, sizeof(*tour->stops));
	if (!tour->stops)
		return;
	for (size_t i = 0; i < tids->count; i++)
		tour->stops[i] =
			(struct pfr_tour_stop){ last_cpu(pid, tids->items[i]), tids->items[i] };
	qsort(tour->stops, tids->count, sizeof(*tour->stops), by_cpu);
	for (size_t i = 0; i < tids->count; i++)
		tids->items[i] = tour->stops[i].tid;
}

void pfr_tour_visit(struct pfr_tour *tour, size_t index)
{
	const int cpu = tour->stops ? tour->stops[index].cpu : -1;
	cpu_set_t only;

	if (cpu < 0 || cpu == tour->cpu || !CPU_ISSET((size_t)cpu, &tour->affinity))
		return;
	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	tour->cpu = cpu;
	tour->has_moved = true;
}

void pfr_tour_end(struct pfr_tour *tour)
{
	if (tour->has_moved)
		sched_setaffinity(0, sizeof(tour->affinity), &tour->affinity);
	free(tour->stops);
}
