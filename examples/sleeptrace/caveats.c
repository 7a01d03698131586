// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdarg.h>

#include "formats.h"

static __attribute__((format(printf, 2, 3))) void add(struct caveats *caveats, const char *format,
						      ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(caveats->lines[caveats->count++], sizeof(caveats->lines[0]), format, args);
	va_end(args);
}

static double share(const struct profile *profile, uint64_t part)
{
	return 100.0 * (double)part / (double)profile->total;
}

void caveats_find(struct caveats *caveats, const struct profile *profile)
{
	const struct perfring_window *window = &profile->window;

	caveats->count = 0;
	if (window->evidence == PERFRING_EVIDENCE_POLLS)
		add(caveats,
		    "Perf events are forbidden here, so all times and counts are estimates from "
		    "sampling /proc. Root would add exact times, kernel stacks and wakers.");
	else if (window->evidence == PERFRING_EVIDENCE_SWITCHES)
		add(caveats,
		    "Stacks were read from outside, so short sleeps have none. Root or CAP_PERFMON "
		    "would add every stack with its kernel frames, and root the wakers.");
	else if (window->evidence == PERFRING_EVIDENCE_STACKS)
		add(caveats, "Wakers were not recorded. They need the sched_waking tracepoint, "
			     "which root can open.");
	if (window->lost)
		add(caveats,
		    "%" PRIu64
		    " records were lost, so some sleeps may be missing, merged or without a stack.",
		    window->lost);
	if (window->missed)
		add(caveats,
		    "schedstats missed %" PRIu64 " sleeps, which are in the threads' totals only. "
		    "The default method misses none.",
		    window->missed);
	if (window->skipped)
		add(caveats,
		    "Stacks were sampled at %" PRIu64 " of %" PRIu64
		    " switches, so %.1f%% of the time is placed by estimate (~). The threads' "
		    "totals are exact; --exact takes every stack.",
		    window->switches - window->skipped, window->switches,
		    profile->total ? share(profile, profile->estimated) : 0);
	if (profile->unattributed)
		add(caveats, "%s (%.1f%%) has no stack, and is shown as [unattributed].",
		    time_text(profile->unattributed).text, share(profile, profile->unattributed));
	if (profile->cut)
		add(caveats, "%s (%.1f%%) has a stack that ends short of its root, marked [cut].",
		    time_text(profile->cut).text, share(profile, profile->cut));
	if (profile->paths.missing_file)
		add(caveats,
		    "%.250s is missing or has changed, so its frames have no names. For a "
		    "recording, --sysroot can name a copy.",
		    profile->paths.missing_file);
	if (profile->row_count == 0 && profile->options->thread_filter_count > 0)
		add(caveats, "No thread matches --thread, which takes a whole name; * stands for "
			     "any part of one.");
	else if (profile->site_count == 0)
		add(caveats, "There was no sleep to show.");
	if (profile->stateless)
		add(caveats, "%s of sleep is left out by --state, because its state is not known.",
		    time_text(profile->stateless).text);
}
