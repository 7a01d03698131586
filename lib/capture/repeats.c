// SPDX-License-Identifier: MIT
#include "capture/repeats.h"

#include "base/error.h"
#include "base/exits.h"
#include "base/table.h"

/* What gives one thread's records of one event on one CPU. */
struct source {
	uint64_t id;
	uint64_t last_id, last_time; /* of its last sample of a software event */
};

/* What is known of one descriptor. */
struct history {
	uint64_t closed_at;
	bool was_heard;
	bool had_twin;
	bool is_redundant;
};

struct pfr_repeats {
	const struct pfr_plan *plan;
	const struct pfr_rings *rings;
	struct pfr_table sources;   /* by source_key */
	struct pfr_table histories; /* by id */
	struct history unkept;	    /* takes what there is no memory for */
	struct pfr_exits exits;
};

int pfr_repeats_new(struct pfr_repeats **repeats, const struct pfr_plan *plan,
		    const struct pfr_rings *rings, struct perfring_error *error)
{
	*repeats = calloc(1, sizeof(**repeats));
	if (!*repeats)
		return PFR_NO_MEMORY(error);
	(*repeats)->plan = plan;
	(*repeats)->rings = rings;
	return 0;
}

void pfr_repeats_free(struct pfr_repeats *repeats)
{
	if (!repeats)
		return;
	pfr_table_free(&repeats->sources);
	pfr_table_free(&repeats->histories);
	free(repeats);
}

static struct history *history_of(struct pfr_repeats *repeats, uint64_t id)
{
	struct history *history = pfr_table_insert(&repeats->histories, id, sizeof(*history));

	return history ? history : &repeats->unkept;
}

void pfr_repeats_note_closed(struct pfr_repeats *repeats, uint64_t id, uint64_t time)
{
	history_of(repeats, id)->closed_at = time;
}

bool pfr_repeats_is_redundant(const struct pfr_repeats *repeats, uint64_t id)
{
	const struct history *history = pfr_table_find(&repeats->histories, id);

	return history && history->is_redundant;
}

bool pfr_repeats_is_sole_source(const struct pfr_repeats *repeats, uint64_t id)
{
	const struct history *history = pfr_table_find(&repeats->histories, id);

	return history && history->was_heard && !history->had_twin && !history->is_redundant;
}

static bool was_closed_by(const struct pfr_repeats *repeats, uint64_t id, uint64_t time)
{
	const struct history *history = pfr_table_find(&repeats->histories, id);

	return history && history->closed_at != 0 && history->closed_at <= time;
}

static uint64_t source_key(pid_t tid, size_t event, int cpu)
{
	return (uint64_t)(uint32_t)tid << 32 | event << 16 | (uint16_t)cpu;
}

static void forget_thread(struct pfr_repeats *repeats, pid_t tid)
{
	PFR_FOR_EACH_CPU(cpu, pfr_rings_cpus(repeats->rings))
		for (size_t event = 0; event < pfr_plan_count(repeats->plan); event++)
			pfr_table_remove(&repeats->sources, source_key(tid, event, cpu));
}

/* Some kernels, 6.12 among them, give both samples of one software event the same id and time. */
static bool is_twin(struct source *source, const struct perfring_record *record)
{
	if (record->type != PERF_RECORD_SAMPLE || record->attr->type != PERF_TYPE_SOFTWARE)
		return false;
	if (record->time == source->last_time && record->id == source->last_id)
		return true;
	source->last_time = record->time;
	source->last_id = record->id;
	return false;
}

static bool is_heard(struct pfr_repeats *repeats, struct source *source,
		     const struct perfring_record *record)
{
	if (is_twin(source, record)) {
		/* The first of the two was heard if it had the source's id. */
		const bool first_was_heard = source->id == record->id;

		history_of(repeats, record->id)->had_twin = true;
		source->id = record->id;
		return !first_was_heard;
	}
	if (source->id == record->id)
		return true;
	if (source->id == 0 || was_closed_by(repeats, source->id, record->time)) {
		history_of(repeats, record->id)->was_heard = true;
		source->id = record->id;
		return true;
	}
	/* Ids rise, and the later descriptor was opened on a thread that had the event already. */
	history_of(repeats, PFR_MAX(source->id, record->id))->is_redundant = true;
	return false;
}

bool pfr_repeats_is_repeat(struct pfr_repeats *repeats, const struct perfring_record *record)
{
	if (record->cpu < 0 || record->tid < 0)
		return false;

	const uint64_t key = source_key(record->tid, record->event, record->cpu);
	struct source *source = pfr_table_insert(&repeats->sources, key, sizeof(*source));

	if (source && !is_heard(repeats, source, record))
		return true;
	if (record->type == PERF_RECORD_EXIT) {
		const struct pfr_exit *expiring = pfr_exits_expiring(&repeats->exits);

		if (expiring)
			forget_thread(repeats, expiring->tid);
		pfr_exits_add(&repeats->exits, record->task.pid, record->task.tid);
	} else if (record->type == PERF_RECORD_FORK) {
		forget_thread(repeats, record->task.tid);
	}
	return false;
}
