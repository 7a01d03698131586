// SPDX-License-Identifier: MIT
/* The tracer: it chooses a source, passes records to the join, and steps the source in between. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "base/owner.h"
#include "capture/capture.h"
#include "tracer/source.h"

/* The best comes first. */
static const struct pfr_source *const sources[] = {
	&pfr_bpf_source,
	&pfr_perf_source,
	&pfr_proc_source,
};

/*
 * The join needs only that a cause comes before its effect, and a cause is in its ring before its
 * effect is stamped. So the slack can be tiny, and then stack dumps need not wait in the rings.
 */
#define SLACK (100 * PFR_MICROSECOND)
/* A request to stop wakes nobody, so it is seen after this long at most. */
#define LONGEST_WAIT (20 * PFR_MILLISECOND)
/* Lets the join's clock, and a recording, move on while nothing happens. */
#define TICK_PERIOD (100 * PFR_MILLISECOND)

struct perfring_tracer {
	struct pfr_owner owner;
	struct pfr_trace trace;
	struct perfring_stream *stream;
	const struct perfring_window *window; /* the join's */
	const struct pfr_source *source;
	void *source_state;

	uint64_t stop_at;
	uint64_t step_at;
	uint64_t ticked_at;
	int stop_is_asked;
	bool is_stopping; /* the source has stopped, and the stream delivers what is left */
	bool has_ended;
};

static int check_options(const struct perfring_tracer_options *options,
			 struct perfring_error *error)
{
	if (!options->command && !options->process_count && !options->thread_count &&
	    !options->cgroup && !options->system)
		return PFR_FAIL(error, EINVAL, "there is nothing to trace");
	if ((unsigned int)options->children > PERFRING_CHILDREN_NONE)
		return PFR_FAIL(error, EINVAL, "the option children has the unknown value %d",
				(int)options->children);
	if ((unsigned int)options->source > PERFRING_SOURCE_PROC)
		return PFR_FAIL(error, EINVAL, "the option source has the unknown value %d",
				(int)options->source);
	return 0;
}

static void close_source(struct perfring_tracer *tracer)
{
	/* The capture may be reading rings of the source's. */
	perfring_capture_free(tracer->trace.capture);
	if (tracer->source)
		tracer->source->free(tracer->source_state);
	tracer->source = NULL;
	tracer->source_state = NULL;
	tracer->trace.capture = NULL;
}

static int open_source(struct perfring_tracer *tracer, const struct pfr_source *source,
		       bool *is_refused, struct perfring_error *error)
{
	const struct perfring_tracer_options *options = &tracer->trace.options;
	/* Beside a cgroup, a capture could not tell which records of CPU-wide events to keep. */
	const bool needs_cpu_wide = source->wants_cpu_wide && !options->cgroup;
	const struct perfring_capture_options capture_options = {
		.size = sizeof(capture_options),
		.slack_ns = SLACK,
		.cpu_wide = options->cpu_wide || needs_cpu_wide,
		.descendants = options->children == PERFRING_CHILDREN_ALL,
		.no_children = options->children == PERFRING_CHILDREN_NONE,
	};
	const int ret = perfring_capture_new(&tracer->trace.capture, &capture_options, error);

	if (ret < 0)
		return ret;
	tracer->stream = perfring_capture_stream(tracer->trace.capture);
	tracer->trace.runs_cpu_wide = needs_cpu_wide;
	tracer->source = source;
	return source->open(&tracer->source_state, &tracer->trace, is_refused, error);
}

static const char *cannot_do(const struct pfr_source *source,
			     const struct perfring_tracer_options *options)
{
	return source->cannot_do ? source->cannot_do(options) : NULL;
}

static int open_wanted_source(struct perfring_tracer *tracer, const struct pfr_source *source,
			      struct perfring_error *error)
{
	const char *impossible = cannot_do(source, &tracer->trace.options);
	bool is_refused = false;

	if (impossible)
		return PFR_FAIL(error, EINVAL, "the %s source cannot %s", source->name, impossible);

	const int ret = open_source(tracer, source, &is_refused, error);

	if (is_refused)
		pfr_error_prefix(error, "the %s source cannot work here", source->name);
	return ret;
}

/* If every source is refused, the error is that of the last, which asks for the least. */
static int choose_source(struct perfring_tracer *tracer, struct perfring_error *error)
{
	const struct perfring_tracer_options *options = &tracer->trace.options;
	int ret = -EOPNOTSUPP;

	for (size_t i = 0; i < PFR_COUNT(sources); i++) {
		bool is_refused = false;

		if (options->source == sources[i]->id)
			return open_wanted_source(tracer, sources[i], error);
		if (options->source != PERFRING_SOURCE_AUTO || cannot_do(sources[i], options))
			continue;
		ret = open_source(tracer, sources[i], &is_refused, error);
		if (!is_refused)
			break;
		close_source(tracer);
	}
	return ret;
}

static int start(struct perfring_tracer *tracer, struct perfring_error *error)
{
	const uint64_t duration = PFR_MIN(tracer->trace.options.duration_ns, (uint64_t)INT64_MAX);
	int ret = pfr_owner_claim(&tracer->owner, error);

	if (ret < 0)
		return ret;

	const uint64_t seed = pfr_now();

	memcpy(tracer->trace.random_state, &seed, sizeof(tracer->trace.random_state));
	ret = choose_source(tracer, error);
	if (ret < 0)
		return ret;
	ret = pfr_trace_add_notes(&tracer->trace, error);
	if (ret < 0)
		return ret;
	if (tracer->source->fd) {
		ret = pfr_capture_interrupt_on(tracer->trace.capture,
					       tracer->source->fd(tracer->source_state), error);
		if (ret < 0)
			return ret;
	}
	ret = tracer->source->start(tracer->source_state, error);
	if (ret < 0)
		return ret;
	tracer->step_at = pfr_now();
	tracer->stop_at = duration ? tracer->step_at + duration : UINT64_MAX;
	return 0;
}

int perfring_tracer_new(struct perfring_tracer **tracer, struct perfring_sleeps *sleeps,
			const struct perfring_tracer_options *given, struct perfring_error *error)
{
	struct perfring_tracer_options options;
	int ret = PFR_OPTIONS_LOAD(&options, given, error);

	*tracer = NULL;
	if (ret < 0)
		return ret;
	ret = check_options(&options, error);
	if (ret < 0)
		return ret;

	struct perfring_tracer *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->trace.options = options;
	made->trace.sleeps = sleeps;
	made->window = perfring_sleeps_window(sleeps);
	ret = start(made, error);
	if (ret < 0) {
		perfring_tracer_free(made);
		return ret;
	}
	*tracer = made;
	return 0;
}

void perfring_tracer_free(struct perfring_tracer *tracer)
{
	if (!tracer)
		return;
	close_source(tracer);
	free(tracer);
}

void perfring_tracer_stop(struct perfring_tracer *tracer)
{
	__atomic_store_n(&tracer->stop_is_asked, 1, __ATOMIC_RELAXED);
}

const struct perfring_stream *perfring_tracer_stream(const struct perfring_tracer *tracer)
{
	return tracer->stream;
}

const char *perfring_tracer_notice(const struct perfring_tracer *tracer, size_t index)
{
	return perfring_capture_notice(tracer->trace.capture, index);
}

static int stop(struct perfring_tracer *tracer, struct perfring_error *error)
{
	const int ret = tracer->source->stop(tracer->source_state, error);

	tracer->is_stopping = true;
	tracer->step_at = UINT64_MAX;
	perfring_stream_stop(tracer->stream);
	return ret;
}

static int tick(struct perfring_tracer *tracer, uint64_t now, struct perfring_error *error)
{
	/* The trace begins with the targets' first record, and not with a tick. */
	if (tracer->window->end == 0 || now - tracer->ticked_at < TICK_PERIOD)
		return 0;
	tracer->ticked_at = now;
	return pfr_trace_note(&tracer->trace, PFR_NOTE_TICK, pfr_now(), error);
}

static int step(struct perfring_tracer *tracer, uint64_t now, struct perfring_error *error)
{
	if (tracer->is_stopping)
		return 0;
	if (now >= tracer->stop_at || __atomic_load_n(&tracer->stop_is_asked, __ATOMIC_RELAXED))
		return stop(tracer, error);
	tracer->step_at = PFR_MIN(now + LONGEST_WAIT, tracer->stop_at);

	const int ret = tracer->source->step(tracer->source_state, now, &tracer->step_at, error);

	if (ret < 0)
		return ret;
	return ret == 0 ? stop(tracer, error) : tick(tracer, now, error);
}

/* A step waits until the join is up to date, unless the records have run this far past it. */
static bool step_is_overdue(const struct perfring_tracer *tracer)
{
	const uint64_t reached = tracer->window->end;

	return reached > tracer->step_at && reached - tracer->step_at > LONGEST_WAIT;
}

static int await_record(struct perfring_tracer *tracer, struct perfring_record *record,
			uint64_t wait_ns, struct perfring_error *error)
{
	const int timeout_ms = (int)(PFR_ROUND_UP(wait_ns, PFR_MILLISECOND) / PFR_MILLISECOND);

	return perfring_stream_next(tracer->stream, record, timeout_ms, error);
}

/* Steps the source until a record comes, the stream ends or the time is up. */
static int work_until_record(struct perfring_tracer *tracer, struct perfring_record *record,
			     int timeout_ms, struct perfring_error *error)
{
	const uint64_t deadline =
		timeout_ms < 0 ? UINT64_MAX : pfr_now() + (uint64_t)timeout_ms * PFR_MILLISECOND;
	int ret;

	do {
		ret = step(tracer, pfr_now(), error);
		if (ret < 0)
			return ret;

		const uint64_t now = pfr_now();
		const uint64_t until = PFR_MIN(deadline, tracer->step_at);

		if (now >= deadline)
			return PFR_FAIL_FIXED(error, EAGAIN, "no record is ready yet");
		ret = await_record(tracer, record,
				   until > now ? PFR_MIN(until - now, LONGEST_WAIT) : 0, error);
	} while (ret == -EAGAIN);
	return ret;
}

/* One last tick takes the join's clock to the moment at which the events were stopped. */
static int give_last_tick(struct perfring_tracer *tracer, struct perfring_record *record,
			  struct perfring_error *error)
{
	const uint64_t end = perfring_capture_horizon(tracer->trace.capture);

	tracer->has_ended = true;
	tracer->is_stopping = true;
	tracer->step_at = UINT64_MAX;

	int ret = tracer->source->end ? tracer->source->end(tracer->source_state, end, error) : 0;

	if (ret < 0)
		return ret;
	ret = pfr_trace_note(&tracer->trace, PFR_NOTE_TICK, end, error);
	return ret < 0 ? ret : perfring_stream_next(tracer->stream, record, 0, error);
}

static int next_record(struct perfring_tracer *tracer, struct perfring_record *record,
		       int timeout_ms, struct perfring_error *error)
{
	int ret;

	if (step_is_overdue(tracer)) {
		ret = step(tracer, pfr_now(), error);
		if (ret < 0)
			return ret;
	}
	ret = perfring_stream_next(tracer->stream, record, 0, error);
	if (ret == -EAGAIN)
		ret = work_until_record(tracer, record, timeout_ms, error);
	if (ret == 0 && !tracer->has_ended)
		ret = give_last_tick(tracer, record, error);
	return ret;
}

/* A thread's own events report the births of its children, and then nothing more of them. */
static bool is_birth_of_untraced(const struct pfr_trace *trace,
				 const struct perfring_record *record)
{
	if (record->type != PERF_RECORD_FORK || record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return false;
	if (trace->options.cgroup || trace->options.system)
		return false;
	return pfr_capture_has_lone_thread(trace->capture, record->task.ppid, record->task.ptid);
}

int perfring_tracer_next(struct perfring_tracer *tracer, struct perfring_record *record,
			 int timeout_ms, struct perfring_error *error)
{
	const struct pfr_source *source = tracer->source;
	int ret = pfr_owner_check(&tracer->owner, "tracer", error);

	if (ret < 0)
		return ret;
	do {
		ret = next_record(tracer, record, timeout_ms, error);
		if (ret <= 0)
			return ret;
		if (is_birth_of_untraced(&tracer->trace, record))
			ret = 0;
		else if (source->convert)
			ret = source->convert(tracer->source_state, record, error);
	} while (ret == 0);
	if (ret < 0)
		return ret;

	ret = perfring_sleeps_update(tracer->trace.sleeps, tracer->stream, record, error);
	if (ret < 0)
		return ret;
	if (source->take)
		ret = source->take(tracer->source_state, record, error);
	return ret < 0 ? ret : 1;
}
