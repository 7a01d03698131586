// SPDX-License-Identifier: MIT
/* The capture's look at each record before the caller's. */
#include <stdio.h>

#include "capture/capture.h"

struct source {
	uint64_t id;
	uint64_t last_id, last_time;
};

struct exec_name {
	char text[16];
};

void pfr_screen_free(struct pfr_screen *screen)
{
	pfr_table_free(&screen->processes);
	pfr_table_free(&screen->threads);
	pfr_table_free(&screen->sources);
	pfr_table_free(&screen->execs);
}

static bool is_target(const struct pfr_screen *screen, int32_t pid, int32_t tid)
{
	return pfr_table_find(&screen->processes, (uint32_t)pid) ||
	       pfr_table_find(&screen->threads, (uint32_t)tid);
}

/* Does in user space what inheritance does in the kernel. */
static bool passes_filter(struct perfring_capture *capture, const struct perfring_record *record)
{
	struct pfr_screen *screen = &capture->screen;
	const struct perfring_task *task = &record->task;

	if (record->type == PERF_RECORD_FORK && !(record->misc & PERF_RECORD_MISC_FORK_EXEC)) {
		/* Its id may have been a target's before. */
		pfr_table_remove(&screen->threads, (uint32_t)task->tid);
		pfr_table_remove(&screen->processes, (uint32_t)task->tid);
		if (task->pid == task->tid && !capture->options.no_inherit &&
		    pfr_table_find(&screen->processes, (uint32_t)task->ppid) &&
		    !pfr_table_insert(&screen->processes, (uint32_t)task->pid, 0))
			pfr_capture_note(capture, "out of memory: process %d is not followed",
					 task->pid);
	}
	return is_target(screen, record->pid, record->tid);
}

static uint64_t source_key(int32_t tid, size_t event, int cpu)
{
	return (uint64_t)(uint32_t)tid << 32 | event << 16 | (uint16_t)cpu;
}

static void forget_sources(struct perfring_capture *capture, int32_t tid)
{
	for (int cpu = -1; (cpu = pfr_cpus_next(&capture->cpus, cpu)) >= 0;)
		for (size_t event = 0; event < capture->events.count; event++)
			pfr_table_remove(&capture->screen.sources, source_key(tid, event, cpu));
}

/* Of two events on one thread, the later one was opened on a thread that had the other already. */
static void mark_redundant(struct perfring_capture *capture, uint64_t id)
{
	size_t low = 0, high = capture->descriptors.count;

	/* The kernel's ids rise. */
	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (capture->descriptors.items[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < capture->descriptors.count && capture->descriptors.items[low].id == id)
		capture->descriptors.items[low].redundant = true;
}

static bool should_hear(struct perfring_capture *capture, struct source *source,
			const struct perfring_record *record)
{
	/* Some kernels, 6.12 among them, give both samples of one software event either's id. */
	const bool may_be_twin =
		record->type == PERF_RECORD_SAMPLE && record->attr->type == PERF_TYPE_SOFTWARE;
	const bool is_twin =
		may_be_twin && record->time == source->last_time && record->id == source->last_id;
	const bool heard =
		is_twin ? source->id != record->id : !source->id || source->id == record->id;

	if (may_be_twin) {
		source->last_time = record->time;
		source->last_id = record->id;
	}
	if (heard)
		source->id = record->id;
	else if (!is_twin)
		mark_redundant(capture, PFR_MAX(source->id, record->id));
	return heard;
}

/*
 * Nothing tells whether a thread that was born during an attach inherited its parent's events, so
 * it gets its own too. For each thread, event and CPU, only the source heard first is listened to.
 */
static bool is_repeat(struct perfring_capture *capture, const struct perfring_record *record)
{
	struct pfr_screen *screen = &capture->screen;

	if (record->cpu < 0 || record->tid < 0)
		return false;

	struct source *source = pfr_table_insert(
		&screen->sources, source_key(record->tid, record->event, record->cpu),
		sizeof(*source));

	if (source && !should_hear(capture, source, record))
		return true;
	if (record->type == PERF_RECORD_FORK)
		forget_sources(capture, record->task.tid);
	if (record->type == PERF_RECORD_EXIT) {
		/* Not at once: the repeat of this record is still to come. */
		int32_t *grave = &screen->graves[screen->next_grave++ % PFR_GRAVES];

		forget_sources(capture, *grave);
		*grave = record->task.tid;
	}
	return false;
}

/* An exec that raises privileges drops the task's events, which reads as an EXIT before any MMAP.
 */
static void watch_execs(struct perfring_capture *capture, const struct perfring_record *record)
{
	struct pfr_table *execs = &capture->screen.execs;
	const uint64_t key = (uint32_t)record->pid;
	struct exec_name *name;

	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		if ((name = pfr_table_insert(execs, key, sizeof(*name))))
			snprintf(name->text, sizeof(name->text), "%s", record->comm.comm);
	} else if ((name = pfr_table_find(execs, key)) &&
		   (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_MMAP2)) {
		if (record->type == PERF_RECORD_EXIT)
			pfr_capture_note(
				capture,
				"%s went out of view: the kernel ends tracing at the exec of a "
				"set-user-ID or otherwise privileged program",
				name->text);
		pfr_table_remove(execs, key);
	}
}

bool pfr_capture_screen(struct perfring_stream *stream, const struct perfring_record *record)
{
	struct perfring_capture *capture = (struct perfring_capture *)stream;
	const struct perfring_capture_event_options *options =
		&capture->events.items[record->event].options;

	if (options->emitted)
		return true;
	if (record->type == PERF_RECORD_LOST) {
		struct pfr_feed *feed = pfr_feeds_find(capture, record->event, record->cpu);

		if (feed)
			feed->lost_unreported -= record->lost.lost;
		/* The MMAP that an exec waits for may be among them. */
		pfr_table_free(&capture->screen.execs);
		return true;
	}
	if (record->type == PERF_RECORD_LOST_SAMPLES || options->system_wide)
		return true;
	if (capture->screen.filters && !passes_filter(capture, record))
		return false;
	if (capture->screen.may_repeat && is_repeat(capture, record))
		return false;
	if ((int)record->event == capture->side_band)
		watch_execs(capture, record);
	return true;
}
