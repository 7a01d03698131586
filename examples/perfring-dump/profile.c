// SPDX-License-Identifier: MIT
/* The samples added up, as folded stacks, pprof or a flame graph. */
#include <inttypes.h>

#include "message.h"
#include "output.h"

struct samples {
	struct perfring_profile *profile;
};

static int start(void *state, struct dump *dump)
{
	struct samples *samples = state;

	return perfring_profile_new(&samples->profile, dump->system, NULL, &dump->error);
}

static int take(void *state, struct dump *dump, const struct perfring_record *record)
{
	const struct samples *samples = state;

	return perfring_profile_update(samples->profile, record, &dump->error);
}

/* Returns 0 unless the recording ties its clock to the wall clock. */
static uint64_t wall_time(const struct perfring_header *header, uint64_t time)
{
	if (!header->wall_time || !time)
		return 0;
	return header->wall_time + (time - header->clock_time);
}

static void print_caveats(const struct perfring_profile_totals *stats)
{
	if (stats->lost)
		fprintf(stderr,
			MESSAGE_PREFIX "at least %" PRIu64 " records were lost while recording\n",
			stats->lost);
	if (stats->cut)
		fprintf(stderr,
			MESSAGE_PREFIX "%" PRIu64 " of %" PRIu64
				       " stacks lack their outer frames: [cut]\n",
			stats->cut, stats->samples);
	if (stats->missing_file)
		complain(stats->missing_file, "missing or changed, so its frames have no names; "
					      "--sysroot can name a copy");
	if (stats->mixes_events)
		complain(NULL, "the samples of several events are added up; --event picks one");
}

static int finish(void *state, struct dump *dump)
{
	static const enum perfring_report reports[] = {
		[FORMAT_FOLDED] = PERFRING_REPORT_FOLDED,
		[FORMAT_PPROF] = PERFRING_REPORT_PPROF,
		[FORMAT_SVG] = PERFRING_REPORT_SVG,
	};
	const struct samples *samples = state;
	const struct perfring_profile_totals *stats = perfring_profile_stats(samples->profile);
	const struct perfring_report_options options = {
		.size = sizeof(options),
		.value = dump->options.counts_samples ? "samples" : NULL,
		.time_ns = wall_time(perfring_file_header(dump->file), stats->start),
		.inlined = dump->options.inlined,
		.no_source = dump->options.no_source,
	};
	const int ret = perfring_profile_write(samples->profile, reports[dump->options.format],
					       stdout, &options, &dump->error);

	if (ret < 0)
		return ret;
	print_caveats(stats);
	return 0;
}

static void free_state(void *state)
{
	const struct samples *samples = state;

	perfring_profile_free(samples->profile);
}

const struct output profile_output = {
	.state_size = sizeof(struct samples),
	.start = start,
	.take = take,
	.finish = finish,
	.free = free_state,
};
