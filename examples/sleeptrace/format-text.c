// SPDX-License-Identifier: MIT
/* The report for people: the threads, then the places where they sleep. */
#include <inttypes.h>
#include <string.h>

#include "formats.h"
#include "quantity.h"
#include "summary.h"

/* The threads' table, before its bars. */
#define TABLE_WIDTH 67U
#define NAME_WIDTH 16
#define LONGEST_BAR 20U
/* About what a site's figures take, with the two times around its chart. */
#define FIGURES_WIDTH 86U
#define SITE_INDENT 4
#define PATH_INDENT 6
#define WAKERS_SHOWN 3
/* Smaller sites and wakers would only push what matters off the terminal. */
#define LEAST_SITE_PERCENT 0.05
#define LEAST_WAKER_PERCENT 1

enum style {
	PLAIN,
	BOLD,
	DIM,
	GREEN,
	BLUE,
	YELLOW,
};

static void set_style(const struct report *report, enum style style)
{
	static const char *const codes[] = {
		[PLAIN] = "0",	  [BOLD] = "0;1",  [DIM] = "0;2",
		[GREEN] = "0;32", [BLUE] = "0;34", [YELLOW] = "0;33",
	};

	if (report->in_colour)
		fprintf(report->out, "\033[%sm", codes[style]);
}

/* Writes text that may come from the traced program, and returns its width. */
static size_t put(const struct report *report, enum style style, const char *text)
{
	set_style(report, style);

	const size_t width = perfring_text_write(report->out, text);

	set_style(report, PLAIN);
	return width;
}

static size_t bar_length(const struct report *report)
{
	if (report->width <= TABLE_WIDTH)
		return 0;
	return report->width - TABLE_WIDTH < LONGEST_BAR ? report->width - TABLE_WIDTH
							 : LONGEST_BAR;
}

static void write_bar(const struct report *report, const uint64_t *sums)
{
	static const struct {
		size_t value;
		enum style style;
		const char *block;
	} shares[] = {
		{ ROW_RUNNING, GREEN, "█" },
		{ ROW_ASLEEP, BLUE, "░" },
		{ ROW_WAITING, YELLOW, "▒" },
	};
	const double length = (double)bar_length(report);
	uint64_t passed = 0;
	int drawn = 0;

	for (size_t i = 0; i < sizeof(shares) / sizeof(*shares); i++) {
		passed += sums[shares[i].value];

		const double end = percent(passed, sums[ROW_KNOWN_TIME]) * length / 100;

		set_style(report, shares[i].style);
		for (; drawn + 0.5 < end; drawn++)
			fputs(shares[i].block, report->out);
	}
	set_style(report, PLAIN);
}

/* A `tid` of 0 stands for several threads. */
static void write_row(const struct report *report, const char *name, int32_t tid,
		      const uint64_t *sums)
{
	const size_t width = put(report, PLAIN, name);
	const int padding = width < NAME_WIDTH ? (int)(NAME_WIDTH - width) : 0;
	char id[32];

	if (tid)
		snprintf(id, sizeof(id), "%" PRId32, tid);
	else
		snprintf(id, sizeof(id), "%" PRIu64 " more", sums[ROW_THREADS]);
	fprintf(report->out, "%*s %8s %9s %9s %9s %8" PRIu64 "  ", padding, "", id,
		time_text(sums[ROW_RUNNING]).text, time_text(sums[ROW_ASLEEP]).text,
		time_text(sums[ROW_WAITING]).text, sums[ROW_SLEEPS]);
	write_bar(report, sums);
	if (sums[ROW_UNKNOWN])
		fprintf(report->out, "  and %s unknown", time_text(sums[ROW_UNKNOWN]).text);
	fputc('\n', report->out);
}

static void add_rows_from(const struct findings *findings, size_t first, uint64_t sums[ROW_COUNT])
{
	for (size_t i = first; i < findings->row_count; i++)
		for (size_t value = 0; value < ROW_COUNT; value++)
			sums[value] += findings->rows[i]->entry->values[value];
}

static void write_heading(const struct report *report)
{
	const struct perfring_window *window = &report->findings->window;
	uint64_t all[ROW_COUNT] = { 0 };

	add_rows_from(report->findings, 0, all);
	set_style(report, BOLD);
	fprintf(report->out, "%" PRIu64 " thread%s slept %" PRIu64 " time%s in %s",
		all[ROW_THREADS], plural(all[ROW_THREADS]), all[ROW_SLEEPS],
		plural(all[ROW_SLEEPS]), time_text(window->end - window->start).text);
	if (report->options->join.interval_ns)
		fprintf(report->out, ", %.3f s into the trace", (double)report->offset / SECOND_NS);
	if (window->evidence == PERFRING_EVIDENCE_POLLS)
		fputs(" (estimated)", report->out);
	fputs("\n\n", report->out);
}

static void write_threads(const struct report *report)
{
	const struct findings *findings = report->findings;
	const size_t top = report->options->top;
	/* A single further thread takes no more room than a row for the others would. */
	const bool all_fit = findings->row_count <= top || findings->row_count - top == 1;
	const size_t shown = all_fit ? findings->row_count : top;
	uint64_t others[ROW_COUNT] = { 0 };

	set_style(report, DIM);
	fprintf(report->out, "%-*s      TID █ RUNNING  ░ ASLEEP ▒ WAITING   SLEEPS", NAME_WIDTH,
		"THREAD");
	set_style(report, PLAIN);
	fputc('\n', report->out);
	for (size_t i = 0; i < shown; i++) {
		const struct row *row = findings->rows[i];

		write_row(report, row->name, row->tid, row->entry->values);
	}
	if (all_fit)
		return;
	add_rows_from(findings, shown, others);
	write_row(report, "others", 0, others);
}

/* Writes steps as lines that fit the terminal. `lead` comes before the first. */
static void write_steps(const struct report *report, const char *lead, const struct step *steps,
			size_t count, const struct step *place)
{
	size_t column = 0;

	for (size_t i = 0; i < count; i++) {
		const struct step *step = &steps[i];
		const enum style usual = step->in_kernel ? DIM : PLAIN;
		/* Two columns stay free. */
		const bool fits = column + strlen(" > ") + strlen(step->name) + 2 <= report->width;

		if (i > 0 && fits) {
			column += put(report, DIM, " > ");
		} else {
			fprintf(report->out, "%s%*s", i > 0 ? "\n" : "", PATH_INDENT, "");
			column = PATH_INDENT + put(report, DIM, i > 0 ? "> " : lead);
		}
		column += put(report, step == place ? BOLD : usual, step->name);
	}
	if (count > 0)
		fputc('\n', report->out);
}

static void write_path(const struct report *report, const struct path *path,
		       bool kernel_is_estimated)
{
	if (path->depth == 0)
		return;

	const struct step *place = path_headline(path).place;
	const size_t kernel_start = path_kernel_start(path);

	write_steps(report, "", path->steps, path->user_depth, place);
	write_steps(report,
		    kernel_is_estimated ? "~kernel: " : "kernel: ", path->steps + kernel_start,
		    path->depth - kernel_start, place);
}

/* The chart has one column for each doubling of the duration. */
static void write_distribution(const struct report *report, const struct durations *durations)
{
	static const char *const heights[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const size_t tallest = sizeof(heights) / sizeof(*heights) - 1;
	unsigned int first = 0, last = OCTAVES - 1;
	uint64_t counts[OCTAVES], most = 0;

	durations_octaves(durations, counts);
	while (first < last && counts[first] == 0)
		first++;
	while (last > first && counts[last] == 0)
		last--;
	for (unsigned int i = first; i <= last; i++)
		if (counts[i] > most)
			most = counts[i];

	if (FIGURES_WIDTH + last - first >= report->width)
		fputs("\n ", report->out);
	fprintf(report->out, "   %s ", time_text(UINT64_C(1) << first).text);
	set_style(report, BLUE);
	for (unsigned int i = first; i <= last; i++) {
		const size_t height =
			(size_t)(percent(counts[i], most) * (double)tallest / 100 + 0.5);

		fputs(counts[i] ? heights[height] : " ", report->out);
	}
	set_style(report, PLAIN);
	fprintf(report->out, " %s", time_text(UINT64_C(2) << last).text);
}

static void write_seen_waker(const struct report *report, const struct waker *waker)
{
	static const char *const interrupts[] = {
		[PERFRING_INTERRUPT_OTHER] = "an interrupt",
		[PERFRING_INTERRUPT_TIMER] = "a timer interrupt",
		[PERFRING_INTERRUPT_DISK] = "a disk interrupt",
		[PERFRING_INTERRUPT_NETWORK] = "a network interrupt",
	};
	const uint64_t *sums = waker->entry->values;

	put(report, PLAIN,
	    waker->end == END_INTERRUPT ? interrupts[waker->interrupt] : waker->name);
	if (waker->path->user_depth > 0) {
		fputs(" in ", report->out);
		put(report, BOLD, path_headline(waker->path).place->name);
	}
	if (sums[SUM_SLEEPS] > 0)
		fprintf(report->out, ", then waited %s for a CPU",
			time_text(sums[SUM_CPU_WAIT] / sums[SUM_SLEEPS]).text);
}

static const char *end_words(const struct report *report, enum end end)
{
	const bool could_see_more = report->findings->window.from_tracer &&
				    report->findings->window.source == PERFRING_SOURCE_PERF &&
				    report->options->tracer.wakers != PERFRING_WAKERS_ALL;

	switch (end) {
	case END_THREAD:
	case END_INTERRUPT:
		return "woken by ";
	case END_STILL_ASLEEP:
		return "still asleep";
	case END_EXIT:
		return "ended by exit";
	default:
		return could_see_more
			       ? "waker not observed: a timer, or a task out of view (--wakers all)"
			       : "waker not observed";
	}
}

static double share_of_site(const struct waker *waker)
{
	return percent(waker->entry->values[SUM_OFF_CPU], waker->site->entry->values[SUM_OFF_CPU]);
}

static void write_waker(const struct report *report, const struct waker *waker)
{
	fprintf(report->out, "%*s", SITE_INDENT, "");
	set_style(report, YELLOW);
	fprintf(report->out, "%.0f%% %s", share_of_site(waker), end_words(report, waker->end));
	set_style(report, PLAIN);
	if (waker->end == END_THREAD || waker->end == END_INTERRUPT)
		write_seen_waker(report, waker);
	fputc('\n', report->out);
	write_path(report, waker->path, waker->entry->values[SUM_WAKER_KERNEL_ESTIMATED] > 0);
}

/* That a waker was not observed is news only where it could have been. */
static bool is_news(const struct report *report, const struct waker *waker)
{
	if (waker->end != END_UNOBSERVED)
		return true;
	return waker->site->has_stack && waker->site->state != PERFRING_STATE_RUNNABLE &&
	       report->findings->window.evidence >= PERFRING_EVIDENCE_WAKERS;
}

static void write_wakers(const struct report *report, const struct site *site)
{
	const struct waker *waker = site->first_waker;

	for (int i = 0; waker && i < WAKERS_SHOWN; i++, waker = waker->next)
		if (is_news(report, waker) &&
		    (i == 0 || share_of_site(waker) >= LEAST_WAKER_PERCENT))
			write_waker(report, waker);
}

static void write_place(const struct report *report, const struct site *site)
{
	const struct headline headline = path_headline(site->path);

	if (!site->has_stack) {
		fputs(" [unattributed]", report->out);
		return;
	}
	fputs(" in ", report->out);
	put(report, BOLD, headline.place->name);
	if (headline.call) {
		fputs(" > ", report->out);
		put(report, PLAIN, headline.call->name);
	}
}

static void write_count(FILE *out, enum perfring_state state, uint64_t count)
{
	if (state == PERFRING_STATE_RUNNABLE)
		fprintf(out, "%" PRIu64 " wait%s for a CPU", count, plural(count));
	else if (state == PERFRING_STATE_UNKNOWN)
		fprintf(out, "%" PRIu64 " sleep%s", count, plural(count));
	else
		fprintf(out, "%" PRIu64 " %s sleep%s", count, state_name(state), plural(count));
}

static void write_site(const struct report *report, const struct site *site, size_t rank)
{
	const struct findings *findings = report->findings;
	const uint64_t *sums = site->entry->values;
	const bool is_estimate =
		sums[SUM_ESTIMATED] > 0 || findings->window.evidence == PERFRING_EVIDENCE_POLLS;
	const char *about = is_estimate ? "~" : "";

	set_style(report, BOLD);
	fprintf(report->out, "\n%2zu. %s%s  %.1f%%  ", rank, about,
		time_text(sums[SUM_OFF_CPU]).text, percent(sums[SUM_OFF_CPU], findings->total));
	put(report, PLAIN, site->thread);
	write_place(report, site);

	fprintf(report->out, "\n%*s%s", SITE_INDENT, "", about);
	write_count(report->out, site->state, sums[SUM_SLEEPS]);
	fprintf(report->out, ", median %s, longest %s",
		time_text(durations_median(&site->durations)).text,
		time_text(site->durations.longest).text);
	if (sums[SUM_SLEEPS] > 1)
		write_distribution(report, &site->durations);
	fputc('\n', report->out);

	if (site->has_stack)
		write_path(report, site->path, sums[SUM_KERNEL_ESTIMATED] > 0);
	write_wakers(report, site);
}

static bool shows_site(const struct report *report, size_t index)
{
	const struct findings *findings = report->findings;

	if (index >= findings->site_count || index >= report->options->top)
		return false;
	return report->options->top_was_given ||
	       percent(findings->sites[index]->entry->values[SUM_OFF_CPU], findings->total) >=
		       LEAST_SITE_PERCENT;
}

static void write_sites(const struct report *report)
{
	const struct findings *findings = report->findings;
	uint64_t rest = findings->total;
	size_t shown = 0;

	for (; shows_site(report, shown); shown++) {
		rest -= findings->sites[shown]->entry->values[SUM_OFF_CPU];
		write_site(report, findings->sites[shown], shown + 1);
	}
	if (shown < findings->site_count)
		fprintf(report->out, "\n%zu more stack%s with %s; --top 0 shows all.\n",
			findings->site_count - shown, plural(findings->site_count - shown),
			time_text(rest).text);
}

int write_text(const struct report *report, struct perfring_error *error)
{
	(void)error;
	write_heading(report);
	write_threads(report);
	write_sites(report);
	if (report->caveats[0])
		fputc('\n', report->out);
	for (const char *const *caveat = report->caveats; *caveat; caveat++) {
		perfring_text_write(report->out, *caveat);
		fputc('\n', report->out);
	}
	return 0;
}
