// SPDX-License-Identifier: MIT
/* The report for people: the threads, then the places where they sleep. */
#include <inttypes.h>
#include <string.h>

#include "formats.h"

#define TABLE_WIDTH 66U
#define LONGEST_BAR 20U
/* About what a site's figures take, before its chart. */
#define FIGURES_WIDTH 66U
#define NAME_WIDTH 16
#define INDENT 6
#define WAKERS_SHOWN 3

enum style {
	PLAIN,
	BOLD,
	DIM,
	RUNNING,
	ASLEEP,
	WAITING
};

static void set_style(const struct report *report, enum style style)
{
	static const char *const codes[] = { "0", "0;1", "0;2", "0;32", "0;34", "0;33" };

	if (report->in_colour)
		fprintf(report->out, "\033[%sm", codes[style]);
}

static size_t put(const struct report *report, enum style style, const char *text)
{
	set_style(report, style);

	const size_t width = text_write(report->out, text, TEXT_TERMINAL);

	set_style(report, PLAIN);
	return width;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void write_bar(const struct report *report, const struct perfring_thread *totals)
{
	static const char *const blocks[] = { "█", "░", "▒" };
	const uint64_t parts[] = { totals->running, totals->asleep, totals->waiting };
	const uint64_t whole = parts[0] + parts[1] + parts[2];
	const size_t room = report->width > TABLE_WIDTH ? report->width - TABLE_WIDTH - 1 : 0;
	const double length = (double)(room < LONGEST_BAR ? room : LONGEST_BAR);
	uint64_t passed = 0;
	int drawn = 0;

	for (size_t i = 0; i < 3; i++) {
		set_style(report, (enum style)(RUNNING + i));
		for (passed += parts[i]; drawn + 0.5 < percent(passed, whole) * length / 100;
		     drawn++)
			fputs(blocks[i], report->out);
	}
	set_style(report, PLAIN);
}

static void write_row(const struct report *report, const struct row *row)
{
	const struct perfring_thread *totals = &row->totals;
	const size_t width = put(report, PLAIN, totals->name);
	char id[24];

	snprintf(id, sizeof(id), totals->tid ? "%" PRId64 : "%" PRId64 " more",
		 totals->tid ? totals->tid : (int64_t)row->threads);
	fprintf(report->out, "%*s %8s %9s %9s %9s %8" PRIu64 "  ",
		width < NAME_WIDTH ? (int)(NAME_WIDTH - width) : 0, "", id,
		time_text(totals->running).text, time_text(totals->asleep).text,
		time_text(totals->waiting).text, totals->sleeps);
	write_bar(report, totals);
	if (totals->unknown)
		fprintf(report->out, "  and %s unknown", time_text(totals->unknown).text);
	fputc('\n', report->out);
}

static void write_threads(const struct report *report)
{
	const struct profile *profile = report->profile;
	const size_t top = profile->options->top;
	const size_t shown = profile->row_count <= top || profile->row_count - top < 2
				     ? profile->row_count
				     : top;
	struct row rest = { .totals.name = "others" };
	uint64_t threads = 0, sleeps = 0;

	for (size_t i = 0; i < profile->row_count; i++) {
		threads += profile->rows[i]->threads;
		sleeps += profile->rows[i]->totals.sleeps;
		if (i >= shown)
			row_add(&rest, &profile->rows[i]->totals, profile->rows[i]->threads);
	}
	set_style(report, BOLD);
	fprintf(report->out, "%" PRIu64 " thread%s slept %" PRIu64 " time%s in %s", threads,
		plural(threads), sleeps, plural(sleeps),
		time_text(profile->window.end - profile->window.start).text);
	if (profile->options->join.interval_ns)
		fprintf(report->out, ", %.3f s into the trace", (double)report->offset / 1e9);
	fputs(profile->window.evidence == PERFRING_EVIDENCE_POLLS ? " (estimated)\n\n" : "\n\n",
	      report->out);
	set_style(report, DIM);
	fprintf(report->out, "%-*s      TID █ RUNNING  ░ ASLEEP ▒ WAITING   SLEEPS", NAME_WIDTH,
		"THREAD");
	set_style(report, PLAIN);
	fputc('\n', report->out);
	for (size_t i = 0; i < shown; i++)
		write_row(report, profile->rows[i]);
	if (rest.threads)
		write_row(report, &rest);
}

/* Outermost first, as lines that fit the terminal; the kernel's part starts a line of its own. */
static void write_path(const struct report *report, const struct path *path, size_t indent)
{
	const struct step *place = path->depth ? path_headline(path).place : NULL;
	const size_t kernel_start = path_kernel_start(path);
	size_t column = 0;

	for (size_t i = 0; i < path->depth; i++) {
		const struct step *step = &path->steps[i];

		if (i >= path->user_depth && i < kernel_start)
			continue;
		if (column == 0 || i == kernel_start ||
		    column + strlen(step->name) + 5 > report->width) {
			fprintf(report->out, "%s%*s", column ? "\n" : "", (int)indent, "");
			column = indent + put(report, DIM,
					      i == kernel_start ? "kernel: "
					      : i		? "> "
								: "");
		} else {
			column += put(report, DIM, " > ");
		}
		column += put(report,
			      step == place	? BOLD
			      : step->in_kernel ? DIM
						: PLAIN,
			      step->name);
	}
	if (path->depth)
		fputc('\n', report->out);
}

static void write_headline(const struct report *report, const struct path *path)
{
	const struct headline headline = path_headline(path);

	fputs(" in ", report->out);
	put(report, BOLD, headline.place->name);
	if (headline.call) {
		fputs(" > ", report->out);
		put(report, PLAIN, headline.call->name);
	}
}

/* One column for each doubling of the duration. */
static void write_distribution(const struct report *report, const struct durations *durations)
{
	static const char *const heights[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const uint32_t first = durations->bins[0].number / BINS_AN_OCTAVE;
	const uint32_t last = durations->bins[durations->bin_count - 1].number / BINS_AN_OCTAVE;
	uint64_t counts[64], most = 1;

	durations_octaves(durations, counts);
	for (uint32_t i = first; i <= last; i++)
		most = counts[i] > most ? counts[i] : most;
	fprintf(report->out, "%s   %s ",
		FIGURES_WIDTH + 20 + last - first < report->width ? "" : "\n ",
		time_text(UINT64_C(1) << first).text);
	set_style(report, ASLEEP);
	for (uint32_t i = first; i <= last; i++)
		fputs(counts[i] ? heights[(size_t)(percent(counts[i], most) * 7 / 100 + 0.5)] : " ",
		      report->out);
	set_style(report, PLAIN);
	fprintf(report->out, " %s", time_text(UINT64_C(2) << last).text);
}

static void write_waker(const struct report *report, const struct waker *waker)
{
	fprintf(report->out, "%*s", INDENT - 2, "");
	set_style(report, WAITING);
	fprintf(report->out, "%.0f%% %s", percent(waker->total, waker->site->durations.total),
		waker->kind == PERFRING_WAKER_UNOBSERVED
			? "waker not observed: a timer, or a task out of view (--wakers all)"
			: "woken by ");
	set_style(report, PLAIN);
	if (waker->kind != PERFRING_WAKER_UNOBSERVED) {
		put(report, PLAIN,
		    waker->kind == PERFRING_WAKER_INTERRUPT ? "an interrupt" : waker->name);
		if (waker->path->user_depth > 0) {
			fputs(" in ", report->out);
			put(report, BOLD, path_headline(waker->path).place->name);
		}
		fprintf(report->out, ", then waited %s for a CPU",
			time_text(waker->cpu_wait / waker->count).text);
	}
	fputc('\n', report->out);
	write_path(report, waker->path, INDENT);
}

static void write_site(const struct report *report, const struct site *site, size_t rank)
{
	const struct profile *profile = report->profile;
	const struct durations *durations = &site->durations;
	const char *about =
		site->estimated || profile->window.evidence == PERFRING_EVIDENCE_POLLS ? "~" : "";
	const bool is_wait = site->state == PERFRING_STATE_RUNNABLE;

	set_style(report, BOLD);
	fprintf(report->out, "\n%2zu. %s%s  %.1f%%  ", rank, about,
		time_text(durations->total).text, percent(durations->total, profile->total));
	put(report, PLAIN, site->thread);
	if (site->has_stack)
		write_headline(report, site->path);
	else
		fputs(" [unattributed]", report->out);
	fprintf(report->out, "\n%*s%s%" PRIu64 " %s%s%s%s, median %s, longest %s", INDENT - 2, "",
		about, durations->count,
		is_wait || site->state == PERFRING_STATE_UNKNOWN ? "" : state_name(site->state),
		is_wait					? "wait"
		: site->state == PERFRING_STATE_UNKNOWN ? "sleep"
							: " sleep",
		plural(durations->count), is_wait ? " for a CPU" : "",
		time_text(durations_median(durations)).text, time_text(durations->longest).text);
	if (durations->count > 1)
		write_distribution(report, durations);
	fputc('\n', report->out);
	if (site->has_stack)
		write_path(report, site->path, INDENT);
	if (is_wait || !site->has_stack || profile->window.evidence < PERFRING_EVIDENCE_WAKERS)
		return;
	for (size_t i = 0; i < site->waker_count && i < WAKERS_SHOWN; i++)
		if (i == 0 || percent(site->wakers[i]->total, durations->total) >= 1)
			write_waker(report, site->wakers[i]);
}

int write_text(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct caveats caveats;
	uint64_t rest = profile->total;
	size_t shown = 0;

	write_threads(report);
	/* Crumbs would only push what matters off the screen. */
	while (shown < profile->site_count && shown < profile->options->top &&
	       (profile->options->top != DEFAULT_TOP ||
		percent(profile->sites[shown]->durations.total, profile->total) >= 0.05)) {
		rest -= profile->sites[shown]->durations.total;
		write_site(report, profile->sites[shown], shown + 1);
		shown++;
	}
	if (shown < profile->site_count)
		fprintf(report->out, "\n%zu more stack%s with %s; --top 0 shows all.\n",
			profile->site_count - shown, plural(profile->site_count - shown),
			time_text(rest).text);
	caveats_find(&caveats, profile);
	for (size_t i = 0; i < caveats.count; i++) {
		fputs(i ? "" : "\n", report->out);
		text_write(report->out, caveats.lines[i], TEXT_TERMINAL);
		fputc('\n', report->out);
	}
	return 0;
}
