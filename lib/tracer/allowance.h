/* SPDX-License-Identifier: MIT */
/* A token bucket: work that may be done at a steady rate, with some in reserve for a flurry. */
#ifndef PFR_TRACER_ALLOWANCE_H
#define PFR_TRACER_ALLOWANCE_H

#include <stdint.h>

#include "base/compiler.h"

/* Set `per_second` and `reserve`. It is full after its first top-up. */
struct pfr_allowance {
	double per_second, reserve;
	double left;
	uint64_t topped_up_at;
};

static inline void pfr_allowance_top_up(struct pfr_allowance *allowance, uint64_t now)
{
	if (now <= allowance->topped_up_at)
		return;
	allowance->left += (double)(now - allowance->topped_up_at) * allowance->per_second / 1e9;
	if (allowance->left > allowance->reserve || allowance->topped_up_at == 0)
		allowance->left = allowance->reserve;
	allowance->topped_up_at = now;
}

static inline void pfr_allowance_spend(struct pfr_allowance *allowance)
{
	allowance->left = PFR_MAX(allowance->left - 1, 0);
}

#endif
