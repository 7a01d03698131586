/* SPDX-License-Identifier: MIT */
/* What every format is given, and the formats. */
#ifndef PFR_REPORT_FORMAT_H
#define PFR_REPORT_FORMAT_H

#include "profile/profile.h"
#include "report/sink.h"

#define PFR_KERNEL_MARK "_[k]"
#define PFR_CUT "[cut]"
#define PFR_UNKNOWN "[unknown]"

/* Labels, by their places in the schema. */
struct pfr_label_list {
	size_t items[PFR_LABEL_LIMIT];
	size_t count;
};

struct pfr_report {
	struct perfring_profile *profile;
	struct pfr_schema schema;
	struct perfring_report_options options; /* with the times and the period filled in */
	size_t value;				/* the place of `options.value` in the schema */
	struct pfr_label_list roots;
	struct pfr_sink *sink; /* the caller flushes it, and reports its failure */
	struct perfring_error *error;
};

static inline bool pfr_is_kernel_frame(perfring_frame frame)
{
	const enum perfring_mode mode = perfring_frame_mode(frame);

	return mode == PERFRING_MODE_KERNEL || mode == PERFRING_MODE_GUEST_KERNEL;
}

int pfr_write_folded(const struct pfr_report *report);
int pfr_write_pprof(const struct pfr_report *report);
int pfr_write_svg(const struct pfr_report *report);
int pfr_write_json(const struct pfr_report *report);

#endif
