/* SPDX-License-Identifier: MIT */
/* What the reader of records does for the AUX area. */
#ifndef PFR_RING_AUX_H
#define PFR_RING_AUX_H

#include "ring/ring.h"

/*
 * Searches the new records before `head` for the one by which the kernel says that it has disabled
 * the event. Call it before their space is handed back.
 */
void pfr_aux_find_truncation(struct perfring_ring *ring, uint64_t head);

#endif
