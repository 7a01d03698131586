/* SPDX-License-Identifier: MIT */
/* What a report needs to know of a profile, besides its entries. */
#ifndef PFR_PROFILE_PROFILE_H
#define PFR_PROFILE_PROFILE_H

#include <perfring/profile.h>

#define PFR_LABEL_LIMIT 16U
#define PFR_VALUE_LIMIT 16U

/* The names of what each entry has. */
struct pfr_schema {
	const char *labels[PFR_LABEL_LIMIT];
	struct perfring_measure values[PFR_VALUE_LIMIT];
	size_t label_count, value_count;
};

static inline uint64_t pfr_saturating_add(uint64_t left, uint64_t right)
{
	return left > UINT64_MAX - right ? UINT64_MAX : left + right;
}

static inline void pfr_add_values(uint64_t *sums, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sums[i] = pfr_saturating_add(sums[i], values[i]);
}

/* Its strings are valid until the profile changes. */
struct pfr_schema pfr_profile_schema(const struct perfring_profile *profile);

struct perfring_system *pfr_profile_system(const struct perfring_profile *profile);

/* Returns when the first sample came, in nanoseconds since 1970, or 0 unless it was live. */
uint64_t pfr_profile_wall_time(const struct perfring_profile *profile);

#endif
