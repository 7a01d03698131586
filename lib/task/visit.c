// SPDX-License-Identifier: MIT
#include "task/visit.h"

#include "base/host.h"

#define FEWEST_THREADS 256U
#define PROCESSOR_FIELD 39

struct pfr_stop {
	int cpu;
	pid_t tid;
};

static int last_cpu(pid_t pid, pid_t tid)
{
	char line[1024];

	pfr_read_text(line, sizeof(line), "%s/%d/task/%d/stat", pfr_procfs(), pid, tid);

	const char *field = pfr_stat_field(line, PROCESSOR_FIELD);

	return field ? (int)strtol(field, NULL, 10) : -1;
}

static int by_cpu(const void *left, const void *right)
{
	return ((const struct pfr_stop *)left)->cpu - ((const struct pfr_stop *)right)->cpu;
}

void pfr_visit_begin(struct pfr_visit *visit, pid_t pid, const pfr_pids *tids)
{
	*visit = (struct pfr_visit){ .cpu = -1 };
	if (tids->count < FEWEST_THREADS ||
	    sched_getaffinity(0, sizeof(visit->home), &visit->home) < 0)
		return;
	visit->stops = calloc(tids->count, sizeof(*visit->stops));
	if (!visit->stops)
		return;
	for (size_t i = 0; i < tids->count; i++)
		visit->stops[i] =
			(struct pfr_stop){ last_cpu(pid, tids->items[i]), tids->items[i] };
	qsort(visit->stops, tids->count, sizeof(*visit->stops), by_cpu);
	for (size_t i = 0; i < tids->count; i++)
		tids->items[i] = visit->stops[i].tid;
}

void pfr_visit_thread(struct pfr_visit *visit, size_t index)
{
	const int cpu = visit->stops ? visit->stops[index].cpu : -1;
	cpu_set_t only;

	if (cpu < 0 || cpu == visit->cpu || !CPU_ISSET((size_t)cpu, &visit->home))
		return;
	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	visit->cpu = cpu;
}

void pfr_visit_end(struct pfr_visit *visit)
{
	if (visit->cpu >= 0)
		sched_setaffinity(0, sizeof(visit->home), &visit->home);
	free(visit->stops);
}
