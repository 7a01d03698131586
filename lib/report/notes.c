// SPDX-License-Identifier: MIT
#include "report/notes.h"

#include <inttypes.h>

/* Each of these writes its sentence and returns true, if there is anything to say. */
typedef bool note_fn(char *text, const struct perfring_profile_totals *stats);

static bool note_lost(char *text, const struct perfring_profile_totals *stats)
{
	if (!stats->lost)
		return false;
	snprintf(text, PFR_NOTE_SIZE, "At least %" PRIu64 " records were lost.", stats->lost);
	return true;
}

static bool note_cut(char *text, const struct perfring_profile_totals *stats)
{
	if (!stats->cut)
		return false;
	snprintf(text, PFR_NOTE_SIZE,
		 "%" PRIu64 " of the %" PRIu64 " stacks lack their outer frames: " PFR_CUT ".",
		 stats->cut, stats->samples);
	return true;
}

static bool note_missing_file(char *text, const struct perfring_profile_totals *stats)
{
	if (!stats->samples || !stats->missing_file)
		return false;
	snprintf(text, PFR_NOTE_SIZE, "%.400s is missing or changed, so its frames have no names.",
		 stats->missing_file);
	return true;
}

static bool note_mixed_events(char *text, const struct perfring_profile_totals *stats)
{
	if (!stats->mixes_events)
		return false;
	snprintf(text, PFR_NOTE_SIZE, "The samples of several events are added up.");
	return true;
}

const char *pfr_report_note(const struct pfr_report *report, size_t index,
			    char buffer[static PFR_NOTE_SIZE])
{
	static note_fn *const own_notes[] = { note_lost, note_cut, note_missing_file,
					      note_mixed_events };
	size_t count = 0;

	for (const char *const *note = report->options.notes; note && *note; note++)
		if (count++ == index)
			return *note;
	for (size_t i = 0; i < PFR_COUNT(own_notes); i++) {
		if (!own_notes[i](buffer, perfring_profile_stats(report->profile)))
			continue;
		if (count++ == index)
			return buffer;
	}
	return NULL;
}
