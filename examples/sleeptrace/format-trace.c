// SPDX-License-Identifier: MIT
/*
 * Chrome's trace events, for Perfetto and speedscope: a track for each thread, a slice for each
 * sleep, and an arrow from each waker.
 */
#include <stdlib.h>

#include "failure.h"
#include "formats.h"
#include "summary.h"
#include "table.h"

/* Times are microseconds, with this many places. */
#define PLACES 3

struct trace {
	struct perfring_printer *out;
	uint64_t origin;     /* the time that is written as 0 */
	struct table tracks; /* those that have been named */
	char **stacks;	     /* each group's as text, by its index, once it is needed */
	uint64_t arrows;
};

struct track {
	int32_t pid, tid;
};

static const char *const track_labels[] = { "tid", NULL };
static const struct perfring_measure track_values[] = { { "uses", "count" }, { 0 } };
static const struct table_shape track_shape = { track_labels, track_values,
						sizeof(const struct perfring_entry *) };

/* The `begin` functions leave the event's object open. */
static void begin_event(const struct trace *trace, const char *phase, struct track track)
{
	perfring_printer_open(trace->out, NULL, '{');
	perfring_printer_string(trace->out, "ph", phase);
	perfring_printer_signed(trace->out, "pid", track.pid);
	perfring_printer_signed(trace->out, "tid", track.tid);
}

static void end_event(const struct trace *trace)
{
	perfring_printer_close(trace->out, '}');
	perfring_printer_raw(trace->out, "\n", 1);
}

static void begin_timed_event(const struct trace *trace, const char *phase, struct track track,
			      uint64_t time)
{
	begin_event(trace, phase, track);
	perfring_printer_decimal(trace->out, "ts", time > trace->origin ? time - trace->origin : 0,
				 PLACES);
}

static void begin_slice(const struct trace *trace, struct track track, uint64_t start,
			uint64_t duration, const char *category, const char *name)
{
	begin_timed_event(trace, "X", track, start);
	perfring_printer_decimal(trace->out, "dur", duration, PLACES);
	perfring_printer_string(trace->out, "cat", category);
	perfring_printer_string(trace->out, "name", name);
}

static void begin_arrow_end(const struct trace *trace, const char *phase, struct track track,
			    uint64_t time)
{
	begin_timed_event(trace, phase, track, time);
	perfring_printer_string(trace->out, "cat", "wakeup");
	perfring_printer_string(trace->out, "name", "wakeup");
	perfring_printer_unsigned(trace->out, "id", trace->arrows);
}

/* `name` may be NULL. */
static void put_metadata(const struct trace *trace, struct track track, const char *what,
			 const char *name)
{
	begin_event(trace, "M", track);
	perfring_printer_string(trace->out, "name", what);
	perfring_printer_open(trace->out, "args", '{');
	if (name)
		perfring_printer_string(trace->out, "name", name);
	perfring_printer_close(trace->out, '}');
	end_event(trace);
}

/* Names a track, unless that has been done. */
static int name_track(struct trace *trace, struct track track, const char *name,
		      struct perfring_error *error)
{
	const struct number_label tid = number_label((uint32_t)track.tid);
	const size_t named = trace->tracks.count;

	if (track.tid == 0)
		return 0;
	if (!table_add(&trace->tracks, NULL, (const char *[]){ tid.text }, (uint64_t[]){ 1 },
		       error))
		return -error->code;
	if (trace->tracks.count == named)
		return 0;
	put_metadata(trace, track, "thread_name", name);
	if (track.tid == track.pid)
		put_metadata(trace, track, "process_name", name);
	return 0;
}

/* An arrow needs a slice at each end: an instant at the waker, and the sleeper's wait for a CPU. */
static int put_arrow(struct trace *trace, const struct slice *slice, uint64_t time,
		     struct perfring_error *error)
{
	const struct track waker = { slice->waker_pid, slice->waker_tid };
	/* A waker outside the targets has no row. */
	const int ret = name_track(trace, waker, slice->group->waker_name, error);

	if (ret < 0)
		return ret;
	trace->arrows++;
	begin_slice(trace, waker, time, 0, "wakeup", "wakes");
	end_event(trace);
	begin_arrow_end(trace, "s", waker, time);
	end_event(trace);
	begin_arrow_end(trace, "f", (struct track){ slice->pid, slice->tid }, time);
	perfring_printer_string(trace->out, "bp", "e");
	end_event(trace);
	return 0;
}

/*
 * Readers add a start and a duration in floating point, so two slices that end together can seem to
 * cross. The wait for a CPU therefore ends a nanosecond before its sleep, which has at least one.
 */
static int put_wakeup(struct trace *trace, const struct slice *slice, struct perfring_error *error)
{
	const uint64_t end = slice->start + slice->duration - 1;
	const uint64_t whole_wait =
		slice->cpu_wait < slice->duration ? slice->cpu_wait : slice->duration;
	const uint64_t wait = whole_wait > 0 ? whole_wait - 1 : 0;

	begin_slice(trace, (struct track){ slice->pid, slice->tid }, end - wait, wait, "wakeup",
		    "woken, waiting for a CPU");
	end_event(trace);
	return slice->waker_tid ? put_arrow(trace, slice, end - wait, error) : 0;
}

static int put_arguments(struct trace *trace, const struct group *group,
			 struct perfring_error *error)
{
	char **stack = &trace->stacks[group->entry->index];

	if (!*stack)
		*stack = path_text(group->path);
	if (!*stack)
		return out_of_memory(error);
	perfring_printer_open(trace->out, "args", '{');
	perfring_printer_string(trace->out, "state", state_name(group->state));
	perfring_printer_string(trace->out, "waker", group->waker_name);
	perfring_printer_string(trace->out, "stack", *stack);
	perfring_printer_close(trace->out, '}');
	return 0;
}

static bool was_seen_woken(const struct slice *slice)
{
	return slice->duration > 0 &&
	       (slice->group->end == END_THREAD || slice->group->end == END_INTERRUPT);
}

static int put_slice(struct trace *trace, const struct slice *slice, struct perfring_error *error)
{
	const struct group *group = slice->group;

	begin_slice(trace, (struct track){ slice->pid, slice->tid }, slice->start, slice->duration,
		    slice->is_preemption ? "preempted" : "sleep",
		    group ? path_headline(group->path).place->name : "[stack not sampled]");
	if (!group) {
		end_event(trace);
		return 0;
	}

	const int ret = put_arguments(trace, group, error);

	if (ret < 0)
		return ret;
	end_event(trace);
	return was_seen_woken(slice) ? put_wakeup(trace, slice, error) : 0;
}

static int put_events(struct trace *trace, const struct report *report,
		      struct perfring_error *error)
{
	struct slice slice;
	int ret;

	put_metadata(trace, (struct track){ 0, 0 }, "sleeptrace", NULL);
	for (size_t i = 0; i < report->findings->row_count; i++) {
		const struct row *row = report->findings->rows[i];

		ret = name_track(trace, (struct track){ row->pid, row->tid }, row->name, error);
		if (ret < 0)
			return ret;
	}
	while ((ret = timeline_next(report->timeline, &slice, error)) > 0) {
		ret = put_slice(trace, &slice, error);
		if (ret < 0)
			return ret;
	}
	return ret;
}

static int put_trace(struct trace *trace, const struct report *report, struct perfring_error *error)
{
	perfring_printer_open(trace->out, NULL, '{');
	perfring_printer_string(trace->out, "displayTimeUnit", "ns");
	perfring_printer_open(trace->out, "traceEvents", '[');

	const int ret = put_events(trace, report, error);

	if (ret < 0)
		return ret;
	perfring_printer_close(trace->out, ']');
	end_event(trace);
	return perfring_printer_flush(trace->out, error);
}

int write_trace(const struct report *report, struct perfring_error *error)
{
	const size_t group_count = report->findings->group_count;
	struct trace trace = { .origin = report->findings->window.start };
	int ret;

	trace.stacks = calloc(group_count + 1, sizeof(*trace.stacks));
	if (!trace.stacks)
		return out_of_memory(error);
	ret = table_init(&trace.tracks, NULL, &track_shape, error);
	if (ret < 0)
		goto out;
	ret = perfring_printer_new(&trace.out, report->out, PERFRING_SYNTAX_JSON, error);
	if (ret < 0)
		goto out;
	ret = put_trace(&trace, report, error);
out:
	perfring_printer_free(trace.out);
	table_free(&trace.tracks);
	for (size_t i = 0; i < group_count; i++)
		free(trace.stacks[i]);
	free(trace.stacks);
	return ret;
}
