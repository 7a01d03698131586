// SPDX-License-Identifier: MIT
/*
 * The capture's rings: one for each lane and CPU. Each belongs to an idle event on the capturing
 * process, which unlike a target's event never hangs up, so that one descriptor serves for polling.
 */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include <perfring/event.h>

#include "base/error.h"
#include "base/host.h"
#include "capture/capture.h"
#include "ring/ring.h"

/* A ring should hold this many stack dumps, unless that takes too much over all CPUs. */
#define DUMPS_IN_A_RING 256U
#define LANE_BUDGET ((size_t)256 << 20)

struct lane {
	size_t size;	 /* 0 if no event uses it */
	size_t smallest; /* below this, its largest record would hardly fit */
	const char *name;
};

static int add_feed(struct perfring_capture *capture, int fd,
		    const struct perfring_ring_options *options, struct pfr_feed feed,
		    struct perfring_error *error)
{
	struct pfr_feed *kept = malloc(sizeof(*kept));

	if (!kept || !PFR_VECTOR_PUSH(&capture->feeds, kept)) {
		free(kept);
		pfr_close(feed.owner_fd);
		return PFR_NO_MEMORY(error);
	}
	*kept = feed;
	return perfring_ring_new(&kept->store.ring, fd, options, error);
}

void pfr_feeds_close(struct perfring_capture *capture, size_t first)
{
	while (capture->feeds.count > first) {
		struct pfr_feed *feed = capture->feeds.items[--capture->feeds.count];

		perfring_ring_free(feed->store.ring);
		pfr_close(feed->owner_fd);
		free(feed);
	}
}

/* A long batch hands back a quarter of the smallest ring at a time. */
static void limit_batches(struct perfring_capture *capture, size_t ring_size)
{
	capture->batch_bytes = PFR_MIN(capture->batch_bytes, (int64_t)(ring_size / 4));
}

/* Sets `*too_large` if the limit on locked memory was the cause of a failure. */
static int open_lane(struct perfring_capture *capture, const struct lane *lane, bool *too_large,
		     struct perfring_error *error)
{
	const struct perfring_ring_options options = { sizeof(options), .data_size = lane->size };
	struct perfring_attr owner = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = (uint32_t)(lane->size / 4),
	};
	int ret = 0;

	/* Where perf events are forbidden this open fails first, and must name the caller's. */
	snprintf(owner.name, sizeof(owner.name), "%s", lane->name);
	for (int cpu = -1; ret == 0 && (cpu = pfr_cpus_next(&capture->cpus, cpu)) >= 0;) {
		const int fd = perfring_event_open(&owner, getpid(), cpu, -1, 0, error);

		if (fd < 0)
			return fd;
		ret = add_feed(capture, fd, &options,
			       (struct pfr_feed){ .owner_fd = fd, .cpu = cpu }, error);
		*too_large = ret == -EPERM;
		if (ret == 0)
			ret = pfr_capture_watch(capture, fd, PFR_WATCH_RING, error);
	}
	return ret;
}

static int plan_lanes(const struct perfring_capture *capture, struct lane *lanes,
		      struct perfring_error *error)
{
	const size_t share = LANE_BUDGET / pfr_cpus_count(&capture->cpus);

	for (size_t i = 0; i < capture->events.count; i++) {
		const struct perfring_attr *attr = pfr_capture_attr(capture, i);
		const size_t dump =
			attr->sample_type & PERF_SAMPLE_STACK_USER ? attr->sample_stack_user : 0;
		struct lane *lane = &lanes[capture->events.items[i].options.lane];
		size_t size =
			PFR_MAX(PFR_RING_DEFAULT_SIZE, PFR_MIN(dump * DUMPS_IN_A_RING, share));

		if (capture->events.items[i].options.emitted)
			continue;
		size = PFR_MAX(size, PFR_MIN(capture->events.items[i].options.ring_size, share));
		if (capture->options.ring_size)
			size = capture->options.ring_size;
		if (pfr_ring_round(&size, error) < 0)
			return -E2BIG;
		if (dump >= size)
			return PFR_FAIL(error, EINVAL,
					"%s: a ring of %zu KiB cannot hold a stack dump of %zu KiB",
					attr->name, size >> 10, dump >> 10);
		lane->size = PFR_MAX(lane->size, size);
		lane->smallest =
			PFR_MAX(lane->smallest, PFR_MAX(2 * dump, (size_t)sysconf(_SC_PAGESIZE)));
		lane->name = lane->name ? lane->name : attr->name;
	}
	return 0;
}

/* Halves the largest lane that can spare it, and returns that, or NULL. */
static const struct lane *shrink(struct lane *lanes)
{
	struct lane *largest = NULL;

	for (struct lane *lane = lanes; lane < lanes + PFR_LANES; lane++)
		if (lane->size && lane->size / 2 >= lane->smallest &&
		    (!largest || lane->size > largest->size))
			largest = lane;
	if (largest)
		largest->size /= 2;
	return largest;
}

int pfr_feeds_open(struct perfring_capture *capture, struct perfring_error *error)
{
	const size_t first = capture->feeds.count;
	struct lane lanes[PFR_LANES] = { 0 };
	const struct lane *shrunk = NULL;
	int ret = plan_lanes(capture, lanes, error);

	/* All CPUs start again together, or the first would leave nothing for the last. */
	for (size_t lane = 0; ret == 0 && lane < PFR_LANES;) {
		bool too_large = false;

		capture->first_feed[lane] = capture->feeds.count;
		ret = lanes[lane].size ? open_lane(capture, &lanes[lane], &too_large, error) : 0;
		lane++;
		if (ret < 0)
			pfr_feeds_close(capture, first);
		if (too_large && !capture->options.ring_size && (shrunk = shrink(lanes))) {
			ret = 0;
			lane = 0;
		}
	}
	for (size_t lane = 0; ret == 0 && lane < PFR_LANES; lane++)
		if (lanes[lane].size)
			limit_batches(capture, lanes[lane].size);
	if (ret == 0 && shrunk) {
		char limits[128];

		pfr_ring_describe_limits(limits, sizeof(limits));
		pfr_capture_note(capture, "the rings shrank to %zu KiB: %s", shrunk->size >> 10,
				 limits);
	}
	return ret;
}

struct pfr_feed *pfr_feeds_find(const struct perfring_capture *capture, size_t event, int cpu)
{
	const struct perfring_capture_event_options *options =
		&capture->events.items[event].options;

	if (!capture->sealed || options->emitted)
		return NULL;
	for (size_t i = capture->first_feed[options->lane]; i < capture->feeds.count; i++)
		if (capture->feeds.items[i]->owner_fd >= 0 && capture->feeds.items[i]->cpu == cpu)
			return capture->feeds.items[i];
	return NULL;
}

int perfring_capture_attach_ring(struct perfring_capture *capture, size_t index, int fd,
				 int wakeup_fd, struct perfring_error *error)
{
	const size_t first = capture->feeds.count;

	if (index >= capture->events.count || !capture->events.items[index].options.emitted)
		return PFR_FAIL(error, EINVAL, "event %zu is not configured as emitted", index);

	const struct pfr_feed feed = {
		.store.block.layout = &capture->stream.events.all.items[index]->layout,
		.owner_fd = -1,
	};
	int ret = add_feed(capture, fd, NULL, feed, error);

	if (ret == 0 && wakeup_fd >= 0)
		ret = pfr_capture_watch(capture, wakeup_fd, PFR_WATCH_COUNTER, error);
	if (ret < 0)
		pfr_feeds_close(capture, first);
	else
		limit_batches(capture, perfring_ring_size(capture->feeds.items[first]->store.ring));
	return ret;
}
