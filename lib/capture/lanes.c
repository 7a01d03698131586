// SPDX-License-Identifier: MIT
#include "capture/lanes.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "ring/ring.h"

#define MIB (UINT64_C(1) << 20)
#define FEWEST_DUMPS 32U
#define MOST_DUMPS 256U
/* What all rings together may take, even where memory is plentiful. */
#define USUAL_TOTAL (256 * MIB)
/* An event that asks for rings this large wants every record, and may have the larger total. */
#define LARGE_RING (64 * MIB)
#define LARGE_TOTAL (1024 * MIB)
/* Rings are pinned, and charged to no cgroup, so they take only this share of what is left. */
#define MEMORY_SHARE 8U
/* Room in a record for all but a stack dump: raw data, a callchain or a path. */
#define RECORD_ALLOWANCE ((size_t)16 << 10)

static size_t dump_size(const struct perfring_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER ? attr->sample_stack_user : 0;
}

/* A ring should hold a second of stack dumps, where their rate is known. */
static size_t wanted_size(const struct pfr_planned_event *event)
{
	const struct perfring_attr *attr = event->attr;
	size_t dumps = MOST_DUMPS;

	if (attr->freq && attr->sample_freq < MOST_DUMPS)
		dumps = PFR_MAX((size_t)attr->sample_freq, FEWEST_DUMPS);

	const size_t size = PFR_MAX(dumps * dump_size(attr), event->options.ring_size);

	return PFR_MIN(PFR_MAX(size, PFR_RING_DEFAULT_SIZE), PFR_RING_SIZE_LIMIT);
}

static int add_event(struct pfr_lanes *lanes, const struct pfr_plan *plan, size_t index,
		     size_t chosen_size, struct perfring_error *error)
{
	const struct pfr_planned_event *event = pfr_plan_event(plan, index);
	struct pfr_lane *lane = &lanes->items[event->options.lane];
	const size_t dump = dump_size(event->attr);
	size_t size = chosen_size ? chosen_size : wanted_size(event);
	const int ret = pfr_ring_round(&size, error);

	if (ret < 0)
		return ret;
	if (dump >= size)
		return PFR_FAIL(error, EINVAL,
				"%s: a ring of %zu KiB cannot hold a stack dump of %zu KiB",
				event->attr->name, size >> 10, dump >> 10);
	if (lane->ring_size == 0)
		*lane = (struct pfr_lane){ .smallest = (size_t)sysconf(_SC_PAGESIZE),
					   .first_event = index };
	lane->ring_size = PFR_MAX(lane->ring_size, size);
	lane->smallest = PFR_MAX(lane->smallest, 2 * dump);
	lane->largest_record = PFR_MAX(lane->largest_record, dump + RECORD_ALLOWANCE);
	return 0;
}

static size_t shrink_above(struct pfr_lanes *lanes, size_t floor)
{
	struct pfr_lane *largest = NULL;

	for (struct pfr_lane *lane = lanes->items; lane < lanes->items + PFR_LANES; lane++) {
		if (lane->ring_size <= floor || lane->ring_size / 2 < lane->smallest)
			continue;
		if (!largest || lane->ring_size > largest->ring_size)
			largest = lane;
	}
	if (!largest)
		return 0;
	largest->ring_size /= 2;
	return largest->ring_size;
}

size_t pfr_lanes_shrink(struct pfr_lanes *lanes)
{
	return shrink_above(lanes, 0);
}

static uint64_t total_size(const struct pfr_lanes *lanes, size_t cpu_count)
{
	uint64_t total = 0;

	for (size_t i = 0; i < PFR_LANES; i++)
		total += (uint64_t)lanes->items[i].ring_size * cpu_count;
	return total;
}

static size_t largest_size(const struct pfr_lanes *lanes)
{
	size_t largest = 0;

	for (size_t i = 0; i < PFR_LANES; i++)
		largest = PFR_MAX(largest, lanes->items[i].ring_size);
	return largest;
}

/* Returns whether a ring had to shrink. */
static bool fit(struct pfr_lanes *lanes, size_t cpu_count, uint64_t total, size_t floor)
{
	bool shrank = false;

	while (total_size(lanes, cpu_count) > total && shrink_above(lanes, floor) > 0)
		shrank = true;
	return shrank;
}

int pfr_lanes_size(struct pfr_lanes *lanes, const struct pfr_plan *plan,
		   const struct pfr_ring_limits *limits, struct pfr_notices *notices,
		   struct perfring_error *error)
{
	const size_t cpus = limits->cpu_count;
	const uint64_t available = limits->available_memory;

	*lanes = (struct pfr_lanes){ 0 };
	for (size_t i = 0; i < pfr_plan_count(plan); i++) {
		if (pfr_plan_event(plan, i)->options.emitted)
			continue;

		const int ret = add_event(lanes, plan, i, limits->chosen_size, error);

		if (ret < 0)
			return ret;
	}
	if (!limits->chosen_size) {
		const uint64_t total =
			largest_size(lanes) >= LARGE_RING ? LARGE_TOTAL : USUAL_TOTAL;

		fit(lanes, cpus, total, PFR_RING_DEFAULT_SIZE);
		if (fit(lanes, cpus, available / MEMORY_SHARE, 0))
			pfr_notices_add(notices,
					"the rings shrank to %zu KiB: only %" PRIu64
					" MiB of memory is available",
					largest_size(lanes) >> 10, available / MIB);
	}
	if (total_size(lanes, cpus) > available)
		return PFR_FAIL(error, ENOMEM,
				"rings of %zu KiB on %zu CPUs take %" PRIu64
				" MiB, and only %" PRIu64
				" MiB of memory is available; ask for smaller rings or fewer CPUs",
				largest_size(lanes) >> 10, cpus, total_size(lanes, cpus) / MIB,
				available / MIB);
	return 0;
}
