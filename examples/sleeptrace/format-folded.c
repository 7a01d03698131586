// SPDX-License-Identifier: MIT
/* Folded stacks, for flame-graph tools: a line of frames, then microseconds. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats.h"

void write_step(FILE *out, const struct step *step, enum text_style style)
{
	text_write(out, step->name, style);
	if (step->in_kernel)
		fputs("_[k]", out);
}

/* Sites that differ only in state, or in the file that a name is from, come out as one line. */
static bool add_line(struct tally *lines, const struct site *site, const struct waker *waker)
{
	char *text = NULL;
	size_t size = 0;
	FILE *line = open_memstream(&text, &size);

	if (!line)
		return false;
	text_write(line, site->thread, TEXT_FOLDED);
	for (size_t i = 0; i < site->path->depth; i++) {
		fputc(';', line);
		write_step(line, &site->path->steps[i], TEXT_FOLDED);
	}
	if (waker) {
		fputs(";--;", line);
		for (size_t i = waker->path->depth; i > 0; i--) {
			write_step(line, &waker->path->steps[i - 1], TEXT_FOLDED);
			fputc(';', line);
		}
		text_write(line, waker->name, TEXT_FOLDED);
	}

	struct tally_entry *entry = fclose(line) == 0 ? tally_get(lines, text, size) : NULL;

	if (entry)
		entry->sum += waker ? waker->total : site->durations.total;
	free(text);
	return entry != NULL;
}

static int by_text(const void *left, const void *right)
{
	return strcmp((*(struct tally_entry *const *)left)->key,
		      (*(struct tally_entry *const *)right)->key);
}

static int write_lines(const struct report *report, bool with_wakers)
{
	const struct profile *profile = report->profile;
	struct tally lines = { 0 };
	bool fits = true;

	for (size_t i = 0;
	     fits && i < (with_wakers ? profile->waker_index.count : profile->site_count); i++)
		fits = with_wakers ? add_line(&lines, profile->wakers[i]->site, profile->wakers[i])
				   : add_line(&lines, profile->sites[i], NULL);
	if (lines.count > 0)
		qsort(lines.entries, lines.count, sizeof(*lines.entries), by_text);
	for (size_t i = 0; fits && i < lines.count; i++)
		if (lines.entries[i]->sum >= 500)
			fprintf(report->out, "%s %" PRIu64 "\n", lines.entries[i]->key,
				(lines.entries[i]->sum + 500) / 1000);
	tally_free(&lines);
	return fits ? 0 : out_of_memory(report->error);
}

int write_folded(const struct report *report)
{
	return write_lines(report, false);
}

int write_wakeups(const struct report *report)
{
	return write_lines(report, true);
}
