// SPDX-License-Identifier: MIT
#include "caveats.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Further missing files are only counted. */
#define MISSING_FILES_NAMED 3U

struct list {
	char **sentences; /* then NULL; itself NULL once memory has run out */
	size_t count;
};

void caveats_free(char **caveats)
{
	for (size_t i = 0; caveats && caveats[i]; i++)
		free(caveats[i]);
	free(caveats);
}

static bool append(struct list *list, char *sentence)
{
	char **larger = reallocarray(list->sentences, list->count + 2, sizeof(*larger));

	if (!larger)
		return false;
	larger[list->count++] = sentence;
	larger[list->count] = NULL;
	list->sentences = larger;
	return true;
}

static __attribute__((format(printf, 2, 3))) void add(struct list *list, const char *format, ...)
{
	char *sentence;
	va_list args;

	if (!list->sentences)
		return;
	va_start(args, format);
	if (vasprintf(&sentence, format, args) < 0)
		sentence = NULL;
	va_end(args);
	if (sentence && append(list, sentence))
		return;
	free(sentence);
	caveats_free(list->sentences);
	list->sentences = NULL;
}

static void explain_tracer(struct list *list, const struct perfring_window *window)
{
	const bool wants_wakers = !window->wakers_declined;

	if (window->evidence == PERFRING_EVIDENCE_POLLS)
		add(list,
		    "Without perf events, all times and counts are estimates from "
		    "sampling /proc. With them, root gets exact times%s.",
		    wants_wakers ? ", every stack and the wakers" : " and every stack");
	else if (window->evidence == PERFRING_EVIDENCE_SWITCHES)
		add(list,
		    "Stacks were read from outside, so short sleeps have none. Root or CAP_PERFMON "
		    "would add every stack with its kernel frames%s.",
		    wants_wakers ? ", and root the wakers" : "");
	else if (window->evidence == PERFRING_EVIDENCE_STACKS && wants_wakers)
		add(list, "Wakers were not recorded. They need the sched_waking tracepoint, and so "
			  "the right to read or to mount tracefs.");
}

/* No privilege is lacking in what perf recorded, only events. */
static void explain_recording(struct list *list, const struct findings *findings)
{
	if (findings->total > 0 && findings->unattributed == findings->total)
		add(list, "The recording has no stacks at its switches. perf record -g -e "
			  "sched:sched_switch takes them.");
	if (findings->window.evidence == PERFRING_EVIDENCE_STACKS)
		add(list, "Wakers were not recorded. perf record -e sched:sched_waking adds them.");
}

static void explain_account(struct list *list, const struct findings *findings)
{
	const struct perfring_window *window = &findings->window;
	const uint64_t sampled =
		window->switches > window->skipped ? window->switches - window->skipped : 0;

	if (window->lost)
		add(list,
		    "%" PRIu64 " record%s lost, so some sleeps may be missing, merged or without "
		    "a stack, and the threads' totals may be off.",
		    window->lost, window->lost == 1 ? " was" : "s were");
	if (window->missed)
		add(list,
		    "schedstats missed %" PRIu64 " sleep%s, which only the threads' totals have. "
		    "The default method misses none.",
		    window->missed, plural(window->missed));
	if (findings->kernel_estimated)
		add(list,
		    "For %.1f%% of the time, the kernel's frames (~) are those of a like sleep at "
		    "the same user stack. --exact takes them at every sleep.",
		    percent(findings->kernel_estimated, findings->total));
	if (window->skipped && window->source != PERFRING_SOURCE_BPF)
		add(list,
		    "Stacks were sampled at %" PRIu64 " of %" PRIu64
		    " switches, so %.1f%% of the time is placed by estimate (~). %s--exact takes "
		    "every stack.",
		    sampled, window->switches, percent(findings->estimated, findings->total),
		    window->lost ? "" : "The threads' totals are exact; ");
}

static void explain_stacks(struct list *list, const struct findings *findings)
{
	const enum perfring_stop cause = findings->largest_cut_cause;
	const bool needs_larger_dump = cause == PERFRING_STOP_MEMORY &&
				       findings->window.from_tracer &&
				       findings->window.evidence >= PERFRING_EVIDENCE_STACKS;

	if (findings->unattributed)
		add(list, "%s (%.1f%%) has no stack, and is shown as [unattributed].",
		    time_text(findings->unattributed).text,
		    percent(findings->unattributed, findings->total));
	if (findings->cut)
		add(list,
		    "%s (%.1f%%) has a stack that ends short of its root, marked [cut]. The "
		    "largest stops there because %s%s.",
		    time_text(findings->cut).text, percent(findings->cut, findings->total),
		    perfring_stop_text(cause),
		    needs_larger_dump ? "; try a larger --stack-size" : "");
}

static void explain_missing_files(struct list *list, const struct paths *paths)
{
	size_t count = 0;

	for (; paths_missing_file(paths, count); count++)
		if (count < MISSING_FILES_NAMED)
			add(list, "%s is missing or has changed, so its frames have no names.%s",
			    paths_missing_file(paths, count),
			    count == 0 ? " For a recording, --sysroot can name a copy." : "");
	if (count > MISSING_FILES_NAMED)
		add(list, "The same goes for %zu more file%s.", count - MISSING_FILES_NAMED,
		    plural(count - MISSING_FILES_NAMED));
}

static bool has_slept(const struct findings *findings)
{
	for (size_t i = 0; i < findings->row_count; i++)
		if (findings->rows[i]->entry->values[ROW_ASLEEP] > 0)
			return true;
	return false;
}

static void explain_filters(struct list *list, const struct findings *findings,
			    const struct options *options)
{
	const bool is_filtered = options->join.shortest_ns || options->join.longest_ns ||
				 !(options->states & STATE_BIT(PERFRING_STATE_UNKNOWN));

	if (findings->row_count == 0 && options->thread_filter_count > 0)
		add(list, "No thread matches --thread, which takes a whole name; * stands for any "
			  "part of one.");
	else if (options->join.interval_ns &&
		 (options->join.shortest_ns || options->join.longest_ns))
		add(list,
		    "--min and --max judge a sleep's whole length. One that spans reports is held "
		    "back until it passes, and then shown in parts.");
	else if (findings->site_count == 0 && is_filtered && has_slept(findings))
		add(list,
		    "There was no sleep to show: --state, --min or --max leaves them all out.");
	else if (findings->site_count == 0)
		add(list, "There was no sleep to show.");
	if (findings->stateless)
		add(list, "%s of sleep is left out by --state, because its state is not known.",
		    time_text(findings->stateless).text);
}

char **caveats_find(const struct findings *findings, const struct options *options)
{
	struct list list = { calloc(1, sizeof(*list.sentences)), 0 };

	if (findings->window.from_tracer)
		explain_tracer(&list, &findings->window);
	else
		explain_recording(&list, findings);
	explain_account(&list, findings);
	explain_stacks(&list, findings);
	explain_missing_files(&list, findings->paths);
	explain_filters(&list, findings, options);
	return list.sentences;
}
