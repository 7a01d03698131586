// SPDX-License-Identifier: MIT
/* The whole report for programs: one object on one line for each window. */
#include <inttypes.h>

#include "formats.h"

static void put_string(FILE *out, const char *before, const char *text)
{
	fprintf(out, "%s\"", before);
	text_write(out, text, TEXT_JSON);
	fputc('"', out);
}

static void put_number(FILE *out, const char *name, uint64_t number)
{
	fprintf(out, ",\"%s\":%" PRIu64, name, number);
}

static void put_path(FILE *out, const struct path *path)
{
	fputs(",\"stack\":[", out);
	for (size_t i = 0; i < path->depth; i++) {
		fputs(i ? ",\"" : "\"", out);
		write_step(out, &path->steps[i], TEXT_JSON);
		fputc('"', out);
	}
	fputc(']', out);
}

static void put_row(FILE *out, const struct row *row)
{
	const struct perfring_thread *totals = &row->totals;

	put_string(out, "{\"name\":", totals->name);
	fprintf(out, ",\"pid\":%d,\"tid\":%d", totals->pid, totals->tid);
	put_number(out, "threads", row->threads);
	put_number(out, "running_ns", totals->running);
	put_number(out, "asleep_ns", totals->asleep);
	put_number(out, "waiting_ns", totals->waiting);
	put_number(out, "unknown_ns", totals->unknown);
	put_number(out, "sleeps", totals->sleeps);
	put_number(out, "preemptions", totals->preemptions);
	fputc('}', out);
}

static void put_waker(FILE *out, const struct waker *waker)
{
	static const char *const kinds[] = { "not observed", "thread", "interrupt" };

	put_string(out, "{\"kind\":", kinds[waker->kind]);
	put_string(out, ",\"name\":", waker->name);
	put_number(out, "total_ns", waker->total);
	put_number(out, "count", waker->count);
	put_number(out, "cpu_wait_ns", waker->cpu_wait);
	put_path(out, waker->path);
	fputc('}', out);
}

static void put_site(FILE *out, const struct site *site)
{
	const char *comma = "";
	uint64_t counts[64];

	put_string(out, "{\"thread\":", site->thread);
	put_string(out, ",\"state\":", state_name(site->state));
	put_number(out, "total_ns", site->durations.total);
	put_number(out, "estimated_ns", site->estimated);
	put_number(out, "count", site->durations.count);
	put_number(out, "median_ns", durations_median(&site->durations));
	put_number(out, "longest_ns", site->durations.longest);
	put_path(out, site->path);
	fputs(",\"distribution\":[", out);
	durations_octaves(&site->durations, counts);
	for (unsigned int octave = 0; octave < 64; octave++) {
		if (counts[octave] == 0)
			continue;
		fprintf(out, "%s{\"from_ns\":%" PRIu64 ",\"count\":%" PRIu64 "}", comma,
			UINT64_C(1) << octave, counts[octave]);
		comma = ",";
	}
	fputs("],\"wakers\":[", out);
	for (size_t i = 0; i < site->waker_count; i++) {
		fputs(i ? "," : "", out);
		put_waker(out, site->wakers[i]);
	}
	fputs("]}", out);
}

int write_json(const struct report *report)
{
	static const char *const evidence[] = { "none", "polls", "switches", "stacks", "wakers" };
	const struct profile *profile = report->profile;
	const struct perfring_window *window = &profile->window;
	struct caveats caveats;
	FILE *out = report->out;

	put_string(out, "{\"evidence\":", evidence[window->evidence]);
	put_string(out, ",\"method\":", window->by_schedstat ? "schedstat" : "switch");
	put_number(out, "start_ns", window->start);
	put_number(out, "duration_ns", window->end - window->start);
	put_number(out, "switches", window->switches);
	put_number(out, "skipped_stacks", window->skipped);
	put_number(out, "lost_records", window->lost);
	put_number(out, "missed_sleeps", window->missed);
	fputs(",\"caveats\":[", out);
	caveats_find(&caveats, profile);
	for (size_t i = 0; i < caveats.count; i++)
		put_string(out, i ? "," : "", caveats.lines[i]);
	fputs("],\"threads\":[", out);
	for (size_t i = 0; i < profile->row_count; i++) {
		fputs(i ? "," : "", out);
		put_row(out, profile->rows[i]);
	}
	fputs("],\"stacks\":[", out);
	for (size_t i = 0; i < profile->site_count; i++) {
		fputs(i ? "," : "", out);
		put_site(out, profile->sites[i]);
	}
	fputs("]}\n", out);
	return 0;
}
