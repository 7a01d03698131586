// SPDX-License-Identifier: MIT
#include "profile/samples.h"

#include <string.h>
#include <time.h>

#include "base/compiler.h"
#include "profile/profile.h"

static uint64_t wall_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool is_other_event(const struct pfr_samples *samples, const struct perfring_attr *attr)
{
	return strncmp(samples->event.name, attr->name, sizeof(attr->name)) != 0;
}

static void begin(struct pfr_samples *samples, const struct perfring_record *sample)
{
	samples->event = *sample->attr;
	samples->wall_time = sample->origin ? 0 : wall_clock();
	samples->stats.start = sample->time;
	samples->stats.period = pfr_sample_period(sample);
}

void pfr_samples_count(struct pfr_samples *samples, const struct perfring_record *sample, bool cut)
{
	struct perfring_profile_totals *stats = &samples->stats;

	if (stats->samples == 0)
		begin(samples, sample);
	if (sample->attr != samples->last_attr) {
		stats->mixes_events |= is_other_event(samples, sample->attr);
		samples->last_attr = sample->attr;
	}
	if (stats->period != pfr_sample_period(sample))
		stats->period = 0;
	stats->samples++;
	stats->cut += cut;
	stats->start = PFR_MIN(stats->start, sample->time);
	stats->end = PFR_MAX(stats->end, sample->time);
}

static void add_lost(struct pfr_samples *samples, uint64_t lost_records, uint64_t lost_samples)
{
	samples->lost_records = pfr_saturating_add(samples->lost_records, lost_records);
	samples->lost_samples = pfr_saturating_add(samples->lost_samples, lost_samples);
	/* Not their sum: as it ends, perf repeats the rings' losses as LOST_SAMPLES. */
	samples->stats.lost = PFR_MAX(samples->lost_records, samples->lost_samples);
}

void pfr_samples_count_lost(struct pfr_samples *samples, const struct perfring_record *record)
{
	if (record->type == PERF_RECORD_LOST)
		add_lost(samples, record->lost.lost, 0);
	else if (record->type == PERF_RECORD_LOST_SAMPLES)
		add_lost(samples, 0, record->lost.lost);
}

void pfr_samples_merge(struct pfr_samples *samples, const struct pfr_samples *other)
{
	struct perfring_profile_totals *stats = &samples->stats;

	add_lost(samples, other->lost_records, other->lost_samples);
	if (other->stats.samples == 0)
		return;
	if (stats->samples == 0) {
		samples->event = other->event;
		stats->period = other->stats.period;
	}
	if (stats->samples == 0 || other->stats.start < stats->start) {
		samples->wall_time = other->wall_time;
		stats->start = other->stats.start;
	}
	if (stats->period != other->stats.period)
		stats->period = 0;
	stats->mixes_events |= other->stats.mixes_events || is_other_event(samples, &other->event);
	stats->samples += other->stats.samples;
	stats->cut += other->stats.cut;
	stats->end = PFR_MAX(stats->end, other->stats.end);
}

static bool is_clock(const struct perfring_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

struct perfring_measure pfr_samples_measure(const struct pfr_samples *samples)
{
	const struct perfring_attr *event = &samples->event;

	if (samples->stats.mixes_events)
		return (struct perfring_measure){ "events", "count" };
	if (is_clock(event))
		return (struct perfring_measure){ "cpu", "nanoseconds" };
	return (struct perfring_measure){ *event->name ? event->name : "events", "count" };
}
