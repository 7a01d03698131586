// SPDX-License-Identifier: MIT
/* Order, accounts and stitching, through a capture of producers' rings: no kernel is involved. */
#include <errno.h>
#include <stdlib.h>

#include <perfring/capture.h>

#include "base/host.h"
#include "guest/guest.h"
#include "harness/harness.h"

#define MOST_RINGS 40

static struct perfring_capture *capture;
static struct perfring_stream *stream;
static struct perfring_producer *producers[MOST_RINGS];
static struct perfring_record record;

static void set_up(size_t rings, size_t ring_size)
{
	const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
					    .defer_callchain = rings == 2 };
	const struct perfring_capture_event_options emitted = { sizeof(emitted), .emitted = true };
	const struct perfring_producer_options options = { sizeof(options), ring_size };

	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, &record, &test_error));
	ASSERT_OK(perfring_capture_configure(capture, 0, &emitted, &test_error));
	stream = perfring_capture_stream(capture);
	for (size_t i = 0; i < rings; i++) {
		ASSERT_OK(perfring_producer_new(&producers[i],
						perfring_stream_event_at(stream, 0)->attr, &options,
						&test_error));
		ASSERT_OK(perfring_capture_attach_ring(
			capture, 0, perfring_producer_fd(producers[i]),
			perfring_producer_wakeup_fd(producers[i]), &test_error));
	}
}

static int put_chain(size_t ring, uint64_t time, uint64_t ip, int32_t tid,
		     struct perfring_callchain chain)
{
	const struct perfring_record sample = { PERF_RECORD_SAMPLE, .tid = tid, .time = time,
						.cpu = (int32_t)ring, .sample = { ip, 0, chain } };

	return perfring_producer_emit(producers[ring], &sample, NULL, &test_error);
}

static int put(size_t ring, uint64_t time, uint64_t ip)
{
	return put_chain(ring, time, ip, 1, (struct perfring_callchain){ 0 });
}

static int next(void)
{
	return perfring_stream_next(stream, &record, 0, &test_error);
}

/* Few distinct times make many ties, and a ring's times go back and forth. */
TEST_EACH(output_is_a_sorted_and_stable_permutation, 12)
{
	enum {
		COUNT = 3000
	};
	uint64_t seed = (uint64_t)_i, times[COUNT];
	const size_t rings = 1 + test_random(&seed) % MOST_RINGS;
	const uint64_t jitter = 1U << test_random(&seed) % 12;
	struct perfring_record last = { 0 };
	size_t seen = 0;

	set_up(rings, 0);
	for (size_t i = 0; i < COUNT; i++) {
		times[i] = 1 + i / 4 + test_random(&seed) % jitter;
		ASSERT_OK(put(test_random(&seed) % rings, times[i], i));
	}
	for (; next() > 0; last = record, seen++) {
		ASSERT_QUIETLY(record.time == times[record.sample.ip] && record.context == &record);
		times[record.sample.ip] = 0;
		ASSERT_QUIETLY(record.time >= last.time && !record.flags);
		if (record.time == last.time)
			ASSERT_QUIETLY(
				record.cpu > last.cpu ||
				(record.cpu == last.cpu && record.sample.ip > last.sample.ip));
	}
	ck_assert_uint_eq(seen, COUNT);
}

TEST(delivered_plus_lost_equals_produced)
{
	uint64_t seed = 1, produced = 0, samples = 0;

	set_up(3, 1);
	for (int round = 0; round < 300; round++) {
		for (uint64_t burst = round < 299 ? test_random(&seed) % 400 : 0; burst > 0;
		     burst--)
			put(test_random(&seed) % 3, pfr_now() - PFR_SECOND, produced++);
		/* The last losses come to light with the next record. */
		for (size_t ring = 0; round == 299 && ring < 3; ring++)
			put(ring, pfr_now(), produced++);
		if (round == 299)
			perfring_stream_stop(stream);
		while (next() > 0)
			samples += record.type == PERF_RECORD_SAMPLE;
	}
	ck_assert_uint_gt(perfring_stream_stats(stream)->lost, 0);
	ck_assert_uint_eq(samples + perfring_stream_stats(stream)->lost, produced);
}

TEST(losses_after_a_rings_last_record_are_counted)
{
	uint64_t delivered = 0;

	set_up(1, 4096);
	for (uint64_t i = 0; i < 1000; i++)
		put(0, pfr_now(), i);
	perfring_stream_stop(stream);
	while (ASSERT_OK(next()) > 0)
		delivered += record.type == PERF_RECORD_SAMPLE;
	ck_assert_uint_lt(delivered, 100);
	ck_assert_uint_eq(delivered + perfring_stream_stats(stream)->lost, 1000);
}

TEST(lost_samples_are_counted_apart)
{
	set_up(1, 0);
	perfring_producer_emit(
		producers[0], &(struct perfring_record){ PERF_RECORD_LOST_SAMPLES, .lost.lost = 3 },
		NULL, &test_error);
	perfring_producer_emit(producers[0],
			       &(struct perfring_record){ PERF_RECORD_LOST, .lost.lost = 5 }, NULL,
			       &test_error);
	while (next() > 0)
		continue;
	ck_assert_uint_eq(perfring_stream_stats(stream)->lost_samples, 3);
	ck_assert_uint_eq(perfring_stream_stats(stream)->lost, 5);
}

TEST(a_late_record_is_delivered_and_counted)
{
	set_up(3, 0);
	put(0, 2000, 1);
	ck_assert_int_eq(next(), 1);
	ck_assert_int_eq(next(), -EAGAIN);
	put(1, 1000, 2);
	ck_assert_int_eq(next(), 1);
	ck_assert(record.sample.ip == 2 && record.flags == PERFRING_RECORD_LATE);
	ck_assert_uint_eq(perfring_stream_stats(stream)->late, 1);
}

/* Nothing is due for an hour, and twenty times the ring's size passes through it. */
TEST(records_that_wait_do_not_fill_their_ring)
{
	const uint64_t later = pfr_now() + 3600 * PFR_SECOND;
	uint64_t sent = 0, seen = 0;

	set_up(1, 65536);
	for (int round = 0; round < 100; round++) {
		for (int i = 0; i < 250; i++, sent++)
			ASSERT_OK(put(0, later + sent, sent));
		ck_assert_int_eq(next(), -EAGAIN);
	}
	perfring_stream_stop(stream);
	for (; next() > 0; seen++)
		ASSERT_QUIETLY(record.sample.ip == seen);
	ck_assert_uint_eq(seen, sent);
}

TEST(a_malformed_record_is_an_error_that_can_be_passed)
{
	set_up(1, 0);
	perfring_producer_reserve(producers[0], 16)->type = PERF_RECORD_SAMPLE;
	perfring_producer_commit(producers[0]);
	put(0, 5, 7);
	ASSERT_FAILS(next(), EBADMSG, "bad SAMPLE record of 16 bytes");
	ck_assert(next() == 1 && record.sample.ip == 7);
}

TEST(deferred_frames_are_stitched_without_holding_up_others)
{
	static const uint64_t kernel[] = { PERF_CONTEXT_KERNEL, 0xf1,
					   PERFRING_CONTEXT_USER_DEFERRED, 77 };
	static const uint64_t user[] = { 0xa1, 0xa2 };
	static const uint64_t whole[] = { PERF_CONTEXT_KERNEL, 0xf1, PERF_CONTEXT_USER, 0xa1,
					  0xa2 };
	const struct perfring_record answer = { PERFRING_RECORD_CALLCHAIN_DEFERRED, .tid = 8,
						.time = 50, .deferred = { 77, { user, 2 } } };

	set_up(2, 0);
	put_chain(0, 10, 1, 8, (struct perfring_callchain){ kernel, 4 });
	put_chain(0, 20, 2, 8, (struct perfring_callchain){ kernel, 4 });
	put_chain(0, 25, 3, 9, (struct perfring_callchain){ kernel, 4 });
	put(0, 30, 4);
	ck_assert(next() == 1 && record.sample.ip == 4);
	ck_assert_int_eq(next(), -EAGAIN);

	/* After a migration, the answer is in another ring. */
	ASSERT_OK(perfring_producer_emit(producers[1], &answer, NULL, &test_error));
	ck_assert(next() == 1 && record.type == PERFRING_RECORD_CALLCHAIN_DEFERRED);
	for (uint64_t ip = 1; ip <= 2; ip++) {
		ck_assert(next() == 1 && record.sample.ip == ip && record.time == 10 * ip);
		ck_assert(record.flags == PERFRING_RECORD_STITCHED &&
			  record.sample.callchain.count == 5);
		ck_assert_mem_eq(record.sample.callchain.entries, whole, sizeof(whole));
	}

	/* One that is never answered comes as it is. */
	perfring_stream_stop(stream);
	ck_assert(next() == 1 && record.sample.ip == 3 && record.sample.callchain.entries[3] == 77);
	ck_assert_int_eq(next(), 0);
	ck_assert_uint_eq(perfring_stream_stats(stream)->records, 5);
}
