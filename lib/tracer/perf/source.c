// SPDX-License-Identifier: MIT
/*
 * The source for perf events. SWITCH records give every duration. Samples give stacks and wakers
 * within a budget, and outside reads give the stacks of the longer sleeps that have none.
 */
#include "tracer/source.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/host.h"
#include "sleep/live.h"
#include "tracer/outside.h"
#include "tracer/perf/pace.h"

/* A younger sleep will most likely be over before it has been read from outside. */
#define LEAST_AGE (200 * PFR_MICROSECOND)
#define BRISK_PERIOD PFR_MILLISECOND
#define CALM_PERIOD (20 * PFR_MILLISECOND)
/* After a stack that the kernel cut, or a new process, more are expected for this long. */
#define EXPECTED_FOR PFR_SECOND

struct perf_source {
	struct pfr_trace *trace;
	struct pfr_perf_events events;
	struct pfr_pacer *pacer; /* NULL if every stack is taken, or none */
	struct pfr_outside *outside;
	uint64_t stepped_at;
	uint64_t last_process_at; /* when one was last forked, or called exec */
};

static int open_perf(void **state, struct pfr_trace *trace, bool *is_refused,
		     struct perfring_error *error)
{
	const struct pfr_outside_options outside_options = { .least_age = LEAST_AGE };
	const uint32_t budget = pfr_perf_budget(&trace->options);
	struct perf_source *source = calloc(1, sizeof(*source));

	if (!source)
		return PFR_NO_MEMORY(error);
	*state = source;
	source->trace = trace;

	const int ret = pfr_perf_add_events(&source->events, trace, is_refused, error);

	if (ret < 0)
		return ret;
	if (budget > 0 && source->events.stacks >= 0) {
		source->pacer = pfr_pacer_new(trace, &source->events, budget);
		if (!source->pacer)
			return PFR_NO_MEMORY(error);
	}
	return pfr_outside_new(&source->outside, trace, &outside_options, error);
}

static int start_perf(void *state, struct perfring_error *error)
{
	struct perf_source *source = state;
	const int ret = pfr_trace_attach(source->trace, error);

	pfr_close(source->events.probe_fd);
	source->events.probe_fd = -1;
	if (source->trace->options.command)
		source->last_process_at = pfr_now();
	return ret;
}

static bool starts_process(const struct perfring_record *record)
{
	if (record->type == PERF_RECORD_COMM)
		return record->misc & PERF_RECORD_MISC_COMM_EXEC;
	return record->type == PERF_RECORD_FORK && record->task.pid == record->task.tid;
}

static int take_record(void *state, const struct perfring_record *record,
		       struct perfring_error *error)
{
	struct perf_source *source = state;

	if (starts_process(record))
		source->last_process_at = record->time;
	/* No record names a waker that is no target. */
	if (record->type == PERF_RECORD_SAMPLE &&
	    pfr_sleeps_saw_untraced_waker(source->trace->sleeps)) {
		const int ret = pfr_outside_name_thread(source->outside, record, error);

		if (ret < 0)
			return ret;
	}
	return source->pacer ? pfr_pacer_take(source->pacer, record, error) : 0;
}

static bool is_recent(uint64_t time, uint64_t now)
{
	return time > 0 && now - time < EXPECTED_FOR;
}

/*
 * A few records wake nobody, so what cannot wait is found only by asking often. That is a sleep
 * that lacks a stack, and a new program, whose file must be opened before it is deleted.
 */
static uint64_t step_period(const struct perf_source *source, uint64_t now)
{
	const struct perfring_sleeps *sleeps = source->trace->sleeps;

	if (source->events.stacks < 0 || pfr_sleeps_has_sleepers(sleeps))
		return BRISK_PERIOD;
	if (source->pacer && pfr_pacer_is_thinning(source->pacer))
		return BRISK_PERIOD;
	if (is_recent(pfr_sleeps_last_cut(sleeps), now) || is_recent(source->last_process_at, now))
		return BRISK_PERIOD;
	return CALM_PERIOD;
}

static int step_perf(void *state, uint64_t now, uint64_t *due, struct perfring_error *error)
{
	struct perf_source *source = state;

	if (now - source->stepped_at >= step_period(source, now)) {
		int ret = pfr_outside_sweep(source->outside, error);

		if (ret < 0)
			return ret;
		if (source->pacer) {
			ret = pfr_pacer_step(source->pacer, error);
			if (ret < 0)
				return ret;
		}
		source->stepped_at = now;
	}

	const uint64_t next = source->stepped_at + step_period(source, now);

	*due = PFR_MIN(*due, next);
	return 1;
}

static int stop_perf(void *state, struct perfring_error *error)
{
	struct perf_source *source = state;

	return pfr_outside_sweep_all(source->outside, error);
}

static void free_perf(void *state)
{
	struct perf_source *source = state;

	if (!source)
		return;
	pfr_close(source->events.probe_fd);
	pfr_outside_free(source->outside);
	free(source->pacer);
	free(source);
}

const struct pfr_source pfr_perf_source = {
	.id = PERFRING_SOURCE_PERF,
	.name = "perf",
	.open = open_perf,
	.start = start_perf,
	.take = take_record,
	.step = step_perf,
	.stop = stop_perf,
	.free = free_perf,
};
