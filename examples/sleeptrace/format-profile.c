// SPDX-License-Identifier: MIT
/* Folded stacks, wakeups, the flame graph and pprof: the groups as a profile, for the library. */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "failure.h"
#include "formats.h"
#include "quantity.h"
#include "summary.h"
#include "table.h"

/* An entry of the profile. */
struct sample {
	const struct perfring_entry *entry;
	size_t hidden_frames;
};

/* A stack in the making, innermost frame first. */
struct frames {
	struct perfring_profile *profile;
	perfring_frame *items;
	size_t count;
};

static const char *const labels[] = { "thread", "state", "waker", NULL };

/* These are in the order of a group's sums, and so each profile takes as many as it needs. */
static const struct perfring_measure plain_values[] = {
	[SUM_SLEEPS] = { "sleeps", "count" },
	[SUM_OFF_CPU] = { "off_cpu", "nanoseconds" },
	{ 0 },
};
static const struct perfring_measure values_with_estimates[] = {
	[SUM_SLEEPS] = { "sleeps", "count" },
	[SUM_OFF_CPU] = { "off_cpu", "nanoseconds" },
	[SUM_ESTIMATED] = { "estimated", "nanoseconds" },
	{ 0 },
};

static int push_text(struct frames *frames, const char *text, struct perfring_error *error)
{
	return perfring_profile_text_frame(frames->profile, text, &frames->items[frames->count++],
					   error);
}

static int push_step(struct frames *frames, const struct step *step, struct perfring_error *error)
{
	if (!step->frame)
		return push_text(frames, step->name, error);
	frames->items[frames->count++] = step->frame;
	return 0;
}

/* The waker hangs upside down above the sleeper, as in bcc's offwaketime. */
static int push_waker(struct frames *frames, const struct group *group,
		      struct perfring_error *error)
{
	int ret = push_text(frames, group->waker_name, error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < group->waker_path->depth; i++) {
		ret = push_step(frames, &group->waker_path->steps[i], error);
		if (ret < 0)
			return ret;
	}
	return push_text(frames, "--", error);
}

static int make_stack(struct perfring_profile *profile, const struct group *group, bool with_waker,
		      const struct perfring_stack **stack, struct perfring_error *error)
{
	const size_t most = group->path->depth + group->waker_path->depth + 2;
	struct frames frames = { profile, calloc(most, sizeof(*frames.items)), 0 };
	int ret;

	if (!frames.items)
		return out_of_memory(error);
	if (with_waker) {
		ret = push_waker(&frames, group, error);
		if (ret < 0)
			goto out;
	}
	for (size_t i = group->path->depth; i-- > 0;) {
		ret = push_step(&frames, &group->path->steps[i], error);
		if (ret < 0)
			goto out;
	}
	ret = perfring_profile_stack(profile, frames.items, frames.count, false, stack, error);
out:
	free(frames.items);
	return ret;
}

static int add_group(struct table *samples, const struct group *group, bool with_waker,
		     struct perfring_error *error)
{
	const char *const texts[] = { group->thread, state_name(group->state), group->waker_name };
	const struct perfring_stack *stack = NULL;
	const int ret = make_stack(samples->profile, group, with_waker, &stack, error);

	if (ret < 0)
		return ret;

	struct sample *sample = table_add(samples, stack, texts, group->sums, error);

	if (!sample)
		return -error->code;
	sample->hidden_frames = group->path->depth - path_own_depth(group->path);
	return 0;
}

/* Every sleep ends in the scheduler. pprof is to charge the function of the program that waits. */
static size_t count_hidden_frames(const struct perfring_entry *entry, void *context)
{
	const struct table *samples = context;
	const struct sample *sample = samples->items[entry->index];

	return sample->hidden_frames;
}

/* Fills in the options that every format shares. */
static int write_profile(const struct report *report, enum perfring_report format,
			 struct perfring_report_options options, struct perfring_error *error)
{
	const struct findings *findings = report->findings;
	const bool with_wakers = report->options->format == FORMAT_WAKEUPS;
	const struct table_shape shape = {
		labels,
		format == PERFRING_REPORT_SVG ? values_with_estimates : plain_values,
		sizeof(struct sample),
	};
	struct table samples;
	int ret = table_init(&samples, findings->system, &shape, error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < findings->group_count; i++) {
		ret = add_group(&samples, findings->groups[i], with_wakers, error);
		if (ret < 0)
			goto out;
	}
	options.size = sizeof(options);
	options.value = "off_cpu";
	options.notes = report->caveats;
	options.duration_ns = findings->window.end - findings->window.start;
	options.context = &samples;
	ret = perfring_profile_write(samples.profile, format, report->out, &options, error);
out:
	table_free(&samples);
	return ret;
}

int write_folded(const struct report *report, struct perfring_error *error)
{
	const struct perfring_report_options options = { .divisor = MICROSECOND_NS };

	return write_profile(report, PERFRING_REPORT_FOLDED, options, error);
}

static void describe_box(char *text, size_t size, const uint64_t *values, double share,
			 void *unused)
{
	(void)unused;
	snprintf(text, size, "%s%s, %.1f%%, %" PRIu64 " sleep%s", values[SUM_ESTIMATED] ? "~" : "",
		 time_text(values[SUM_OFF_CPU]).text, share, values[SUM_SLEEPS],
		 plural(values[SUM_SLEEPS]));
}

int write_svg(const struct report *report, struct perfring_error *error)
{
	const struct findings *findings = report->findings;
	char title[100];
	const struct perfring_report_options options = { .title = title, .describe = describe_box };

	snprintf(title, sizeof(title), "%s off the CPU, in a trace of %s",
		 time_text(findings->total).text,
		 time_text(findings->window.end - findings->window.start).text);
	return write_profile(report, PERFRING_REPORT_SVG, options, error);
}

/* A live trace has only just ended. */
static uint64_t start_since_1970(const struct perfring_window *window)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec -
	       (window->end - window->start);
}

int write_pprof(const struct report *report, struct perfring_error *error)
{
	struct perfring_report_options options = { .hidden_frames = count_hidden_frames };

	if (!report->options->input)
		options.time_ns = start_since_1970(&report->findings->window);
	return write_profile(report, PERFRING_REPORT_PPROF, options, error);
}
