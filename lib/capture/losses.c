// SPDX-License-Identifier: MIT
#include "capture/losses.h"

#include "base/clock.h"
#include "base/error.h"
#include "event/open.h"
#include "stream/source.h"

/* Marks our own LOST records. The kernel's have no `misc`. */
#define OUR_MISC PERF_RECORD_MISC_USER
/* Reading every descriptor of a ring must not make a reader that is behind much slower still. */
#define PAUSE_PER_COST 20U

/* Of one ring. */
struct account {
	uint64_t told;	   /* by all LOST records in the stream */
	uint64_t reported; /* by the kernel's */
	uint64_t read_at;
};

struct pfr_losses {
	struct perfring_stream *stream;
	struct pfr_queue *queue;
	const struct pfr_rings *rings;
	const struct pfr_descriptors *descriptors;
	struct pfr_table accounts; /* by pfr_ring_key */
	uint64_t next_check_at;
};

int pfr_losses_new(struct pfr_losses **losses, struct perfring_stream *stream,
		   struct pfr_queue *queue, const struct pfr_rings *rings,
		   const struct pfr_descriptors *descriptors, struct perfring_error *error)
{
	*losses = malloc(sizeof(**losses));
	if (!*losses)
		return PFR_NO_MEMORY(error);
	**losses = (struct pfr_losses){ stream, queue, rings, descriptors };
	return 0;
}

void pfr_losses_free(struct pfr_losses *losses)
{
	if (!losses)
		return;
	pfr_table_free(&losses->accounts);
	free(losses);
}

int pfr_losses_tell(struct pfr_losses *losses, size_t event, int cpu, uint64_t time, uint64_t count,
		    struct perfring_error *error)
{
	const struct perfring_stream_event *view = perfring_stream_event_at(losses->stream, event);

	/* An event that was never opened has nothing to lose. */
	if (view->id_count == 0)
		return 0;

	const struct perfring_record record = {
		.type = PERF_RECORD_LOST,
		.misc = OUR_MISC,
		.time = PFR_MAX(time, pfr_stream_newest_delivered(losses->stream)),
		.pid = -1,
		.tid = -1,
		.cpu = cpu,
		.lost = { view->ids[0], count },
	};

	return pfr_queue_emit(losses->queue, event, &record, NULL, error);
}

int pfr_losses_tell_gap(struct pfr_losses *losses, int cpu, uint64_t from, uint64_t to,
			struct perfring_error *error)
{
	for (unsigned int i = 0; i < PFR_LANES; i++) {
		const struct pfr_lane *lane = pfr_rings_lane(losses->rings, i);

		if (lane->ring_size == 0)
			continue;

		int ret = pfr_losses_tell(losses, lane->first_event, cpu, from, 0, error);

		if (ret < 0)
			return ret;
		ret = pfr_losses_tell(losses, lane->first_event, cpu, to, 0, error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static struct account *account_of(struct pfr_losses *losses, unsigned int lane, int cpu)
{
	return pfr_table_insert(&losses->accounts, pfr_ring_key(lane, cpu), sizeof(struct account));
}

/* The count goes where the loss began, and a LOST record without one marks its end. */
static int settle(struct pfr_losses *losses, unsigned int lane, int cpu, uint64_t since,
		  uint64_t now, struct perfring_error *error)
{
	const size_t event = pfr_rings_lane(losses->rings, lane)->first_event;
	struct account *account = account_of(losses, lane, cpu);
	uint64_t lost;

	if (!account)
		return PFR_NO_MEMORY(error);

	int ret = pfr_descriptors_lost(losses->descriptors, lane, cpu, &lost, error);

	if (ret < 0 || lost <= account->told)
		return ret;
	ret = pfr_losses_tell(losses, event, cpu, PFR_MIN(since, now), lost - account->told, error);
	if (ret < 0)
		return ret;
	account->told = lost;
	account->read_at = now;
	return since < now ? pfr_losses_tell(losses, event, cpu, now, 0, error) : 0;
}

/* Returns 1 if it read the ring's descriptors. */
static int check_ring(struct pfr_losses *losses, unsigned int lane, int cpu, uint64_t now,
		      bool is_last, struct perfring_error *error)
{
	struct pfr_feed *feed = pfr_rings_feed(losses->rings, lane, cpu);
	uint64_t since;

	if (!feed)
		return 0;
	if (!pfr_feed_overflowed(feed, &since)) {
		if (!is_last)
			return 0;
		since = now;
	}
	pfr_feed_reset_overflow(feed);

	const int ret = pfr_has_format_lost() ? settle(losses, lane, cpu, since, now, error) : 0;

	return ret < 0 ? ret : 1;
}

int pfr_losses_check(struct pfr_losses *losses, uint64_t now, bool is_last,
		     struct perfring_error *error)
{
	bool has_read = false;

	if (now < losses->next_check_at && !is_last)
		return 0;

	const uint64_t start = pfr_now();

	PFR_FOR_EACH_CPU(cpu, pfr_rings_cpus(losses->rings)) {
		for (unsigned int lane = 0; lane < PFR_LANES; lane++) {
			const int ret = check_ring(losses, lane, cpu, now, is_last, error);

			if (ret < 0)
				return ret;
			has_read |= ret > 0;
		}
	}
	if (has_read)
		losses->next_check_at =
			start + PFR_MIN((pfr_now() - start) * PAUSE_PER_COST, PFR_SECOND / 5);
	return 0;
}

bool pfr_losses_pass(struct pfr_losses *losses, unsigned int lane,
		     const struct perfring_record *record)
{
	if (record->misc == OUR_MISC)
		return true;

	struct account *account = account_of(losses, lane, record->cpu);

	if (!account)
		return true;
	account->reported += record->lost.lost;

	const uint64_t untold = account->reported - PFR_MIN(account->reported, account->told);

	account->told += untold;
	if (untold == record->lost.lost)
		return true;
	/* Up to the time of our own count, its place still shows where a loss ended. */
	if (untold == 0 && record->time > account->read_at)
		return false;
	return pfr_losses_tell(losses, record->event, record->cpu, record->time, untold, NULL) < 0;
}
