/* SPDX-License-Identifier: MIT */
/* What the code that follows targets works with. capture.c makes and frees each of these. */
#ifndef PFR_CAPTURE_PARTS_H
#define PFR_CAPTURE_PARTS_H

#include "base/hotplug.h"
#include "capture/losses.h"

struct pfr_capture_parts {
	struct perfring_capture_options options;
	struct perfring_stream *stream;
	struct pfr_notices *notices;
	struct pfr_plan *plan;
	struct pfr_hotplug *hotplug;
	struct pfr_poller *poller;
	struct pfr_queue *queue;
	struct pfr_rings *rings;
	struct pfr_repeats *repeats;
	struct pfr_filter *filter;
	struct pfr_descriptors *descriptors;
	struct pfr_losses *losses;
};

#endif
