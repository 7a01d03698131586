// SPDX-License-Identifier: MIT
#include "capture/filter.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/table.h"
#include "stream/source.h"

#define DISCARD_MARGIN (100 * PFR_MILLISECOND)

struct pfr_filter {
	struct perfring_stream *stream;
	struct pfr_repeats *repeats;
	struct pfr_notices *notices;
	bool expects_repeats;

	enum pfr_audience audience;
	struct pfr_table processes, threads; /* of the time at which each became a target */

	struct pfr_table discarded_ids;	    /* a set */
	struct pfr_table discarded_threads; /* of the time by which each had ended */
	uint64_t last_discard_at;	    /* 0 while both are empty */
};

int pfr_filter_new(struct pfr_filter **filter, struct perfring_stream *stream,
		   struct pfr_repeats *repeats, struct pfr_notices *notices,
		   struct perfring_error *error)
{
	*filter = malloc(sizeof(**filter));
	if (!*filter)
		return PFR_NO_MEMORY(error);
	**filter = (struct pfr_filter){ stream, repeats, notices };
	return 0;
}

void pfr_filter_free(struct pfr_filter *filter)
{
	if (!filter)
		return;
	pfr_table_free(&filter->processes);
	pfr_table_free(&filter->threads);
	pfr_table_free(&filter->discarded_ids);
	pfr_table_free(&filter->discarded_threads);
	free(filter);
}

/* Samples are spared the filter for as long as it would pass them all. */
static void update_stream(const struct pfr_filter *filter)
{
	const bool may_drop = filter->expects_repeats || filter->last_discard_at != 0 ||
			      filter->audience != PFR_PASS_EVERY_TASK;

	pfr_stream_filter_samples(filter->stream, may_drop);
}

void pfr_filter_set_audience(struct pfr_filter *filter, enum pfr_audience audience)
{
	filter->audience = audience;
	update_stream(filter);
}

static int add_target(struct pfr_table *targets, pid_t id, uint64_t time,
		      struct perfring_error *error)
{
	uint64_t *since = pfr_table_insert(targets, (uint32_t)id, sizeof(*since));

	if (!since)
		return PFR_NO_MEMORY(error);
	*since = PFR_MAX(*since, time);
	return 0;
}

int pfr_filter_add_process(struct pfr_filter *filter, pid_t pid, struct perfring_error *error)
{
	return add_target(&filter->processes, pid, pfr_now(), error);
}

int pfr_filter_add_thread(struct pfr_filter *filter, pid_t tid, struct perfring_error *error)
{
	return add_target(&filter->threads, tid, pfr_now(), error);
}

/* A task that is born after its id became a target is another one. */
static void forget_reused_id(struct pfr_table *targets, pid_t id, uint64_t born_at)
{
	const uint64_t *since = pfr_table_find(targets, (uint32_t)id);

	if (since && *since < born_at)
		pfr_table_remove(targets, (uint32_t)id);
}

void pfr_filter_expect_repeats(struct pfr_filter *filter)
{
	filter->expects_repeats = true;
	update_stream(filter);
}

void pfr_filter_discard_id(struct pfr_filter *filter, uint64_t id)
{
	pfr_table_insert(&filter->discarded_ids, id, 0);
	filter->last_discard_at = pfr_now();
	update_stream(filter);
}

bool pfr_filter_discards_id(const struct pfr_filter *filter, uint64_t id)
{
	return pfr_table_find(&filter->discarded_ids, id);
}

int pfr_filter_discard_thread(struct pfr_filter *filter, pid_t tid, struct perfring_error *error)
{
	uint64_t *ended_by =
		pfr_table_insert(&filter->discarded_threads, (uint32_t)tid, sizeof(*ended_by));

	if (!ended_by)
		return PFR_NO_MEMORY(error);
	*ended_by = filter->last_discard_at = pfr_now();
	update_stream(filter);
	return 0;
}

void pfr_filter_expire(struct pfr_filter *filter, uint64_t horizon)
{
	if (filter->last_discard_at == 0 || horizon < filter->last_discard_at + DISCARD_MARGIN)
		return;
	pfr_table_free(&filter->discarded_ids);
	pfr_table_free(&filter->discarded_threads);
	filter->last_discard_at = 0;
	update_stream(filter);
}

/* What the capture describes from /proc was written on no CPU. */
static bool is_description(const struct perfring_record *record)
{
	return record->cpu < 0;
}

/* The task that a record is about. A parent writes the FORK of its child. */
static struct perfring_task subject_of(const struct perfring_record *record)
{
	if (record->type == PERF_RECORD_FORK)
		return record->task;
	return (struct perfring_task){ .pid = record->pid, .tid = record->tid };
}

static bool is_discarded(const struct pfr_filter *filter, const struct perfring_record *record)
{
	if (pfr_filter_discards_id(filter, record->id))
		return true;

	const uint64_t *ended_by =
		pfr_table_find(&filter->discarded_threads, (uint32_t)subject_of(record).tid);

	return ended_by && record->time <= *ended_by;
}

/* Does in user space what inheritance does in the kernel. */
static void follow_fork(struct pfr_filter *filter, const struct perfring_task *child, uint64_t time)
{
	const bool is_process = child->pid == child->tid;

	if (filter->audience != PFR_PASS_TARGETS_AND_CHILDREN || !is_process ||
	    !pfr_table_find(&filter->processes, (uint32_t)child->ppid))
		return;
	if (add_target(&filter->processes, child->pid, time, NULL) < 0)
		pfr_notices_add(filter->notices, "out of memory: process %d is not followed",
				child->pid);
}

bool pfr_filter_has_task(const struct pfr_filter *filter, pid_t pid, pid_t tid)
{
	return filter->audience == PFR_PASS_EVERY_TASK ||
	       pfr_table_find(&filter->processes, (uint32_t)pid) ||
	       pfr_table_find(&filter->threads, (uint32_t)tid);
}

bool pfr_filter_has_lone_thread(const struct pfr_filter *filter, pid_t pid, pid_t tid)
{
	return pfr_table_find(&filter->threads, (uint32_t)tid) &&
	       !pfr_table_find(&filter->processes, (uint32_t)pid);
}

static bool is_in_audience(struct pfr_filter *filter, const struct perfring_record *record)
{
	const struct perfring_task subject = subject_of(record);

	if (record->type == PERF_RECORD_FORK) {
		forget_reused_id(&filter->threads, subject.tid, record->time);
		forget_reused_id(&filter->processes, subject.tid, record->time);
		follow_fork(filter, &subject, record->time);
	}
	return pfr_filter_has_task(filter, subject.pid, subject.tid);
}

bool pfr_filter_passes(struct pfr_filter *filter, const struct perfring_record *record)
{
	if (is_description(record))
		return true;
	if (filter->last_discard_at != 0 && is_discarded(filter, record))
		return false;
	if (filter->audience != PFR_PASS_EVERY_TASK && !is_in_audience(filter, record))
		return false;
	return !filter->expects_repeats || !pfr_repeats_is_repeat(filter->repeats, record);
}
