/* SPDX-License-Identifier: MIT */
/*
 * Puts each loss into the stream when it happened. The kernel reports one only ahead of the next
 * record that fits, which may come much later or never. So a ring that has been full has its
 * events' own counts read, and the kernel's LOST records give only what has not been told yet.
 */
#ifndef PFR_CAPTURE_LOSSES_H
#define PFR_CAPTURE_LOSSES_H

#include "capture/descriptors.h"

struct pfr_losses;

int pfr_losses_new(struct pfr_losses **losses, struct perfring_stream *stream,
		   struct pfr_queue *queue, const struct pfr_rings *rings,
		   const struct pfr_descriptors *descriptors, struct perfring_error *error);
void pfr_losses_free(struct pfr_losses *losses);

/*
 * After a collection at `now`: tells of what the rings have lost. The last one looks at them all.
 */
int pfr_losses_check(struct pfr_losses *losses, uint64_t now, bool is_last,
		     struct perfring_error *error);

/* Sees each LOST record of a ring in `lane`. Returns false to drop one that has been told. */
bool pfr_losses_pass(struct pfr_losses *losses, unsigned int lane,
		     const struct perfring_record *record);

/* Tells that event `event` lost `count` records at `time`. */
int pfr_losses_tell(struct pfr_losses *losses, size_t event, int cpu, uint64_t time, uint64_t count,
		    struct perfring_error *error);

/* Tells, in every lane, that a CPU could not be seen between two times. */
int pfr_losses_tell_gap(struct pfr_losses *losses, int cpu, uint64_t from, uint64_t to,
			struct perfring_error *error);

#endif
