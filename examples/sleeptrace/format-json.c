// SPDX-License-Identifier: MIT
/* The whole report for programs: one object on one line for each window. */
#include <stdlib.h>

#include "failure.h"
#include "formats.h"
#include "summary.h"

static bool put_path(struct perfring_printer *out, const struct path *path)
{
	perfring_printer_open(out, "stack", '[');
	for (size_t i = 0; i < path->depth; i++) {
		const struct path step = { &path->steps[i], 1 };
		char *text = path_text(&step);

		if (!text)
			return false;
		perfring_printer_string(out, NULL, text);
		free(text);
	}
	perfring_printer_close(out, ']');
	return true;
}

static void put_row(struct perfring_printer *out, const struct row *row)
{
	const uint64_t *sums = row->entry->values;

	perfring_printer_open(out, NULL, '{');
	perfring_printer_string(out, "name", row->name);
	perfring_printer_signed(out, "pid", row->pid);
	perfring_printer_signed(out, "tid", row->tid);
	perfring_printer_unsigned(out, "threads", sums[ROW_THREADS]);
	perfring_printer_unsigned(out, "running_ns", sums[ROW_RUNNING]);
	perfring_printer_unsigned(out, "asleep_ns", sums[ROW_ASLEEP]);
	perfring_printer_unsigned(out, "waiting_ns", sums[ROW_WAITING]);
	perfring_printer_unsigned(out, "unknown_ns", sums[ROW_UNKNOWN]);
	perfring_printer_unsigned(out, "sleeps", sums[ROW_SLEEPS]);
	perfring_printer_unsigned(out, "preemptions", sums[ROW_PREEMPTIONS]);
	perfring_printer_close(out, '}');
}

/* This and the others that return a bool return false if memory ran out. */
static bool put_waker(struct perfring_printer *out, const struct waker *waker)
{
	static const char *const kinds[] = {
		[END_UNOBSERVED] = "not observed", [END_THREAD] = "thread",
		[END_INTERRUPT] = "interrupt",	   [END_STILL_ASLEEP] = "still asleep",
		[END_EXIT] = "ended by exit",
	};
	static const char *const causes[] = {
		[PERFRING_INTERRUPT_OTHER] = "other",
		[PERFRING_INTERRUPT_TIMER] = "timer",
		[PERFRING_INTERRUPT_DISK] = "disk",
		[PERFRING_INTERRUPT_NETWORK] = "network",
	};
	const uint64_t *sums = waker->entry->values;

	perfring_printer_open(out, NULL, '{');
	perfring_printer_string(out, "kind", kinds[waker->end]);
	perfring_printer_string(out, "name", waker->name);
	if (waker->end == END_INTERRUPT)
		perfring_printer_string(out, "cause", causes[waker->interrupt]);
	perfring_printer_unsigned(out, "total_ns", sums[SUM_OFF_CPU]);
	perfring_printer_unsigned(out, "count", sums[SUM_SLEEPS]);
	perfring_printer_unsigned(out, "cpu_wait_ns", sums[SUM_CPU_WAIT]);
	perfring_printer_unsigned(out, "kernel_estimated_ns", sums[SUM_WAKER_KERNEL_ESTIMATED]);
	if (!put_path(out, waker->path))
		return false;
	perfring_printer_close(out, '}');
	return true;
}

static void put_distribution(struct perfring_printer *out, const struct durations *durations)
{
	uint64_t counts[OCTAVES];

	durations_octaves(durations, counts);
	perfring_printer_open(out, "distribution", '[');
	for (unsigned int octave = 0; octave < OCTAVES; octave++) {
		if (counts[octave] == 0)
			continue;
		perfring_printer_open(out, NULL, '{');
		perfring_printer_unsigned(out, "from_ns", UINT64_C(1) << octave);
		perfring_printer_unsigned(out, "count", counts[octave]);
		perfring_printer_close(out, '}');
	}
	perfring_printer_close(out, ']');
}

static bool put_site(struct perfring_printer *out, const struct site *site)
{
	const uint64_t *sums = site->entry->values;

	perfring_printer_open(out, NULL, '{');
	perfring_printer_string(out, "thread", site->thread);
	perfring_printer_string(out, "state", state_name(site->state));
	perfring_printer_unsigned(out, "total_ns", sums[SUM_OFF_CPU]);
	perfring_printer_unsigned(out, "estimated_ns", sums[SUM_ESTIMATED]);
	perfring_printer_unsigned(out, "kernel_estimated_ns", sums[SUM_KERNEL_ESTIMATED]);
	perfring_printer_unsigned(out, "count", sums[SUM_SLEEPS]);
	perfring_printer_unsigned(out, "median_ns", durations_median(&site->durations));
	perfring_printer_unsigned(out, "longest_ns", site->durations.longest);
	if (!put_path(out, site->path))
		return false;
	put_distribution(out, &site->durations);
	perfring_printer_open(out, "wakers", '[');
	for (const struct waker *waker = site->first_waker; waker; waker = waker->next)
		if (!put_waker(out, waker))
			return false;
	perfring_printer_close(out, ']');
	perfring_printer_close(out, '}');
	return true;
}

static void put_window(struct perfring_printer *out, const struct perfring_window *window)
{
	static const char *const evidence[] = {
		[PERFRING_EVIDENCE_NONE] = "none",	   [PERFRING_EVIDENCE_POLLS] = "polls",
		[PERFRING_EVIDENCE_SWITCHES] = "switches", [PERFRING_EVIDENCE_STACKS] = "stacks",
		[PERFRING_EVIDENCE_WAKERS] = "wakers",
	};
	static const char *const sources[] = {
		[PERFRING_SOURCE_BPF] = "bpf",
		[PERFRING_SOURCE_PERF] = "perf",
		[PERFRING_SOURCE_PROC] = "proc",
	};

	perfring_printer_string(out, "source", sources[window->source]);
	perfring_printer_string(out, "evidence", evidence[window->evidence]);
	perfring_printer_string(out, "method", window->by_schedstat ? "schedstat" : "switch");
	perfring_printer_unsigned(out, "start_ns", window->start);
	perfring_printer_unsigned(out, "duration_ns", window->end - window->start);
	perfring_printer_unsigned(out, "switches", window->switches);
	perfring_printer_unsigned(out, "skipped_stacks", window->skipped);
	perfring_printer_unsigned(out, "lost_records", window->lost);
	perfring_printer_unsigned(out, "missed_sleeps", window->missed);
}

static bool put_report(struct perfring_printer *out, const struct report *report)
{
	const struct findings *findings = report->findings;

	perfring_printer_open(out, NULL, '{');
	put_window(out, &findings->window);

	perfring_printer_open(out, "caveats", '[');
	for (const char *const *caveat = report->caveats; *caveat; caveat++)
		perfring_printer_string(out, NULL, *caveat);
	perfring_printer_close(out, ']');

	perfring_printer_open(out, "threads", '[');
	for (size_t i = 0; i < findings->row_count; i++)
		put_row(out, findings->rows[i]);
	perfring_printer_close(out, ']');

	perfring_printer_open(out, "stacks", '[');
	for (size_t i = 0; i < findings->site_count; i++)
		if (!put_site(out, findings->sites[i]))
			return false;
	perfring_printer_close(out, ']');

	perfring_printer_close(out, '}');
	perfring_printer_raw(out, "\n", 1);
	return true;
}

int write_json(const struct report *report, struct perfring_error *error)
{
	struct perfring_printer *out;
	int ret = perfring_printer_new(&out, report->out, PERFRING_SYNTAX_JSON, error);

	if (ret < 0)
		return ret;
	ret = put_report(out, report) ? perfring_printer_flush(out, error) : out_of_memory(error);
	perfring_printer_free(out);
	return ret;
}
