// SPDX-License-Identifier: MIT
#include "capture/rings.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include <perfring/event.h>

#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include "ring/ring.h"

struct mapped_ring {
	int fd;
	struct perfring_ring *ring;
	struct pfr_feed *feed;
};

struct pfr_rings {
	const struct pfr_plan *plan;
	struct pfr_queue *queue;
	struct pfr_poller *poller;
	struct pfr_lanes lanes;
	struct pfr_cpus cpus;
	struct pfr_table mapped; /* of struct mapped_ring, by pfr_ring_key */
	bool met_lock_limit;	 /* that was the cause of the last failure */
};

int pfr_rings_new(struct pfr_rings **rings, const struct pfr_plan *plan, struct pfr_queue *queue,
		  struct pfr_poller *poller, struct perfring_error *error)
{
	*rings = malloc(sizeof(**rings));
	if (!*rings)
		return PFR_NO_MEMORY(error);
	**rings = (struct pfr_rings){ plan, queue, poller };
	return 0;
}

/* A forked child shares the epoll descriptor, so this leaves it alone. */
void pfr_rings_free(struct pfr_rings *rings)
{
	if (!rings)
		return;
	PFR_TABLE_FOR_EACH(struct mapped_ring, mapped, &rings->mapped) {
		perfring_ring_free(mapped->ring);
		pfr_close(mapped->fd);
	}
	pfr_table_free(&rings->mapped);
	free(rings);
}

static void close_cpu(struct pfr_rings *rings, int cpu)
{
	for (unsigned int lane = 0; lane < PFR_LANES; lane++) {
		const struct mapped_ring *mapped =
			pfr_table_find(&rings->mapped, pfr_ring_key(lane, cpu));

		if (!mapped)
			continue;
		pfr_poller_unwatch(rings->poller, mapped->fd);
		pfr_queue_remove_ring(rings->queue, mapped->feed);
		perfring_ring_free(mapped->ring);
		pfr_close(mapped->fd);
		pfr_table_remove(&rings->mapped, pfr_ring_key(lane, cpu));
	}
	pfr_cpus_remove(&rings->cpus, cpu);
}

static int open_owner(const struct pfr_rings *rings, const struct pfr_lane *lane, int cpu,
		      struct perfring_error *error)
{
	struct perfring_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)(lane->ring_size / 4),
	};

	/* Where perf events are forbidden this open fails first, and must name the caller's. */
	snprintf(attr.name, sizeof(attr.name), "%s",
		 pfr_plan_event(rings->plan, lane->first_event)->attr->name);
	return perfring_event_open(&attr, getpid(), cpu, -1, 0, error);
}

/* Leaves what it has done to close_cpu if it fails. */
static int open_ring(struct pfr_rings *rings, unsigned int index, int cpu,
		     struct perfring_error *error)
{
	const struct pfr_lane *lane = &rings->lanes.items[index];
	const struct perfring_ring_options options = { sizeof(options),
						       .data_size = lane->ring_size };
	struct mapped_ring *mapped =
		pfr_table_insert(&rings->mapped, pfr_ring_key(index, cpu), sizeof(*mapped));

	if (!mapped)
		return PFR_NO_MEMORY(error);
	mapped->fd = open_owner(rings, lane, cpu, error);
	if (mapped->fd < 0)
		return mapped->fd;

	const int ret = perfring_ring_new(&mapped->ring, mapped->fd, &options, error);

	rings->met_lock_limit = ret == -EPERM;
	if (ret < 0)
		return ret;
	mapped->feed = pfr_queue_add_ring(rings->queue, mapped->ring, NULL, lane->largest_record);
	if (!mapped->feed)
		return PFR_NO_MEMORY(error);
	return pfr_poller_watch(rings->poller, mapped->fd, PFR_WATCH_RING, error);
}

int pfr_rings_add_cpu(struct pfr_rings *rings, int cpu, struct perfring_error *error)
{
	if (pfr_cpus_has(&rings->cpus, cpu))
		return 0;
	rings->met_lock_limit = false;
	for (unsigned int lane = 0; lane < PFR_LANES; lane++) {
		if (rings->lanes.items[lane].ring_size == 0)
			continue;

		const int ret = open_ring(rings, lane, cpu, error);

		if (ret < 0) {
			close_cpu(rings, cpu);
			return ret;
		}
	}
	pfr_cpus_add(&rings->cpus, cpu);
	return 0;
}

static int open_all(struct pfr_rings *rings, const struct pfr_cpus *cpus,
		    struct perfring_error *error)
{
	PFR_FOR_EACH_CPU(cpu, cpus) {
		const int ret = pfr_rings_add_cpu(rings, cpu, error);

		if (ret < 0) {
			PFR_FOR_EACH_CPU(opened, &rings->cpus)
				close_cpu(rings, opened);
			return ret;
		}
	}
	return 0;
}

int pfr_rings_open(struct pfr_rings *rings, const struct pfr_cpus *cpus,
		   const struct pfr_ring_limits *limits, struct pfr_notices *notices,
		   struct perfring_error *error)
{
	size_t shrunk_size = 0;
	char lock_limits[128];
	int ret = pfr_lanes_size(&rings->lanes, rings->plan, limits, notices, error);

	if (ret < 0)
		return ret;
	/* All CPUs start again together, or the first would leave nothing for the last. */
	while ((ret = open_all(rings, cpus, error)) < 0) {
		if (!rings->met_lock_limit || limits->chosen_size)
			return ret;
		shrunk_size = pfr_lanes_shrink(&rings->lanes);
		if (shrunk_size == 0)
			return ret;
	}
	if (shrunk_size) {
		pfr_ring_describe_limits(lock_limits, sizeof(lock_limits));
		pfr_notices_add(notices, "the rings shrank to %zu KiB: %s", shrunk_size >> 10,
				lock_limits);
	}
	return 0;
}

const struct pfr_cpus *pfr_rings_cpus(const struct pfr_rings *rings)
{
	return &rings->cpus;
}

const struct pfr_lane *pfr_rings_lane(const struct pfr_rings *rings, unsigned int lane)
{
	return &rings->lanes.items[lane];
}

int pfr_rings_fd(const struct pfr_rings *rings, unsigned int lane, int cpu)
{
	const struct mapped_ring *mapped = pfr_table_find(&rings->mapped, pfr_ring_key(lane, cpu));

	return mapped ? mapped->fd : -1;
}

struct pfr_feed *pfr_rings_feed(const struct pfr_rings *rings, unsigned int lane, int cpu)
{
	const struct mapped_ring *mapped = pfr_table_find(&rings->mapped, pfr_ring_key(lane, cpu));

	return mapped ? mapped->feed : NULL;
}
