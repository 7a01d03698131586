/* SPDX-License-Identifier: MIT */
/*
 * The kernel's rings: one for each lane and CPU. Each belongs to an idle event on the capturing
 * process, which unlike a target's event never hangs up, so that one descriptor serves for polling.
 */
#ifndef PFR_CAPTURE_RINGS_H
#define PFR_CAPTURE_RINGS_H

#include "capture/lanes.h"
#include "capture/poller.h"
#include "capture/queue.h"

struct pfr_rings;

int pfr_rings_new(struct pfr_rings **rings, const struct pfr_plan *plan, struct pfr_queue *queue,
		  struct pfr_poller *poller, struct perfring_error *error);
void pfr_rings_free(struct pfr_rings *rings);

/* Maps the rings of all `cpus`, online or not, or none. `limits->cpu_count` is their number. */
int pfr_rings_open(struct pfr_rings *rings, const struct pfr_cpus *cpus,
		   const struct pfr_ring_limits *limits, struct pfr_notices *notices,
		   struct perfring_error *error);

/* Maps the rings of one more CPU, unless it has them. */
int pfr_rings_add_cpu(struct pfr_rings *rings, int cpu, struct perfring_error *error);

/* The CPUs that have rings. */
const struct pfr_cpus *pfr_rings_cpus(const struct pfr_rings *rings);

const struct pfr_lane *pfr_rings_lane(const struct pfr_rings *rings, unsigned int lane);

/* For a lane that is in use, on a CPU that has rings: what to redirect an event's output to. */
int pfr_rings_fd(const struct pfr_rings *rings, unsigned int lane, int cpu);

/* Returns NULL if there is no such ring. */
struct pfr_feed *pfr_rings_feed(const struct pfr_rings *rings, unsigned int lane, int cpu);

/* A key for a table of rings. */
static inline uint64_t pfr_ring_key(unsigned int lane, int cpu)
{
	return (uint64_t)(uint32_t)cpu * PFR_LANES + lane;
}

#endif
