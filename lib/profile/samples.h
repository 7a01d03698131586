/* SPDX-License-Identifier: MIT */
/* A profile's account of the records that it was given. All zeros is an account of none. */
#ifndef PFR_PROFILE_SAMPLES_H
#define PFR_PROFILE_SAMPLES_H

#include <perfring/profile.h>

struct pfr_samples {
	struct perfring_profile_totals stats;
	struct perfring_attr event;	       /* of the first sample */
	const struct perfring_attr *last_attr; /* only compared, since its stream may be gone */
	uint64_t lost_records, lost_samples;
	uint64_t wall_time; /* of the first sample, if that was live */
};

/* Where a recording gives no period, each sample counts as one event. */
static inline uint64_t pfr_sample_period(const struct perfring_record *sample)
{
	return sample->sample.period ? sample->sample.period : 1;
}

void pfr_samples_count(struct pfr_samples *samples, const struct perfring_record *sample, bool cut);

/* Ignores a record that tells of no loss. */
void pfr_samples_count_lost(struct pfr_samples *samples, const struct perfring_record *record);

void pfr_samples_merge(struct pfr_samples *samples, const struct pfr_samples *other);

/* Returns what the sum of the periods measures. Its strings may be in `samples`. */
struct perfring_measure pfr_samples_measure(const struct pfr_samples *samples);

#endif
