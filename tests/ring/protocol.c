// SPDX-License-Identifier: MIT
/* The reader against the producer, where every record's bytes are known. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "harness/harness.h"
#include "ring/ring.h"

/* Numbered records of the tests' own: a header, the number, then words that follow from it. */
#define NUMBERED 1000

static struct perfring_producer *producer;
static struct perfring_ring *ring;

static void set_up(struct perfring_producer_options options)
{
	const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_TIME };

	options.size = sizeof(options);
	ASSERT_OK(perfring_producer_new(&producer, &attr, &options, &test_error));
	ASSERT_OK(perfring_ring_new(&ring, perfring_producer_fd(producer), NULL, &test_error));
}

static void fill(struct perf_event_header *header, uint64_t number)
{
	header->type = NUMBERED;
	for (size_t i = 1; i < header->size / 8U; i++)
		((uint64_t *)(void *)header)[i] = number * i;
}

static bool put(size_t size, uint64_t number)
{
	struct perf_event_header *header = perfring_producer_reserve(producer, size);

	if (header) {
		fill(header, number);
		perfring_producer_commit(producer);
	}
	return header != NULL;
}

static uint64_t word(const struct perf_event_header *header, size_t index)
{
	return ((const uint64_t *)(const void *)header)[index];
}

static void assert_whole(const struct perf_event_header *header, uint64_t number)
{
	uint64_t wrong = header->type ^ NUMBERED;

	for (size_t i = 1; i < header->size / 8U; i++)
		wrong |= word(header, i) ^ number * i;
	ASSERT_QUIETLY(!wrong);
}

static void take_one(size_t size, uint64_t number)
{
	struct perfring_cursor cursor = perfring_ring_begin(ring);
	const struct perf_event_header *header = perfring_ring_next(ring, &cursor);

	ASSERT_QUIETLY(header && header->size == size);
	assert_whole(header, number);
	ASSERT_OK(perfring_ring_end(ring, cursor, &test_error));
}

static const size_t wrap_sizes[] = { 8, 16, 24, 40, 4088, 4096, 32776, 65528 };

TEST_EACH(records_are_intact_at_every_wrap_position, PFR_COUNT(wrap_sizes))
{
	const size_t size = wrap_sizes[_i], ring_size = 65536;
	const size_t step = getenv("PERFRING_TEST_QUICK") && size > 1000 ? 8 * 127 : 8;

	set_up((struct perfring_producer_options){ .data_size = ring_size });
	for (size_t before_end = 8; before_end <= size + 8; before_end += step) {
		const size_t gap = (size_t)(-(ring->published + before_end) % ring_size);

		if (gap) {
			ASSERT_QUIETLY(put(gap, 1));
			take_one(gap, 1);
		}
		ASSERT_QUIETLY(put(size, before_end));
		take_one(size, before_end);
	}
}

static const uint16_t bad_sizes[] = { 0, 4, 12, 4096 };

TEST_EACH(an_impossible_size_is_an_error_and_no_spin, PFR_COUNT(bad_sizes))
{
	set_up((struct perfring_producer_options){ 0 });
	put(16, 1);
	perfring_producer_reserve(producer, 24)->size = bad_sizes[_i];
	perfring_producer_commit(producer);

	struct perfring_cursor cursor = perfring_ring_begin(ring);

	assert_whole(perfring_ring_next(ring, &cursor), 1);
	ck_assert_ptr_null(perfring_ring_next(ring, &cursor));
	ASSERT_FAILS(perfring_ring_end(ring, cursor, &test_error), EBADMSG, "impossible size");
}

TEST(a_head_outside_the_ring_is_an_error)
{
	set_up((struct perfring_producer_options){ 0 });
	ring->control->data_head = ring->data.size + 8;

	struct perfring_cursor cursor = perfring_ring_begin(ring);

	ck_assert_ptr_null(perfring_ring_next(ring, &cursor));
	ASSERT_FAILS(perfring_ring_end(ring, cursor, &test_error), EBADMSG, "head");
}

TEST(a_batch_that_ends_early_leaves_the_rest)
{
	set_up((struct perfring_producer_options){ 0 });
	for (uint64_t number = 1; number <= 3; number++)
		put(16, number);
	for (uint64_t number = 1; number <= 3; number++)
		take_one(16, number);
}

TEST(an_adopted_ring_is_read_and_stays_mapped)
{
	set_up((struct perfring_producer_options){ 0 });

	struct perfring_ring *mapped = ring;

	ASSERT_FAILS(pfr_ring_adopt(&ring, mapped->control, mapped->data.bytes, 5000, &test_error),
		     EINVAL, "5000 bytes");
	ASSERT_OK(pfr_ring_adopt(&ring, mapped->control, mapped->data.bytes, mapped->data.size,
				 &test_error));
	put(16, 1);
	take_one(16, 1);
	perfring_ring_free(ring);
	ck_assert_uint_eq(mapped->control->data_tail, 16);
	perfring_ring_free(mapped);
}

TEST(a_long_batch_hands_space_back_as_it_goes)
{
	size_t count = 0;

	set_up((struct perfring_producer_options){ .data_size = 65536 });
	while (put(64, 1))
		count++;

	struct perfring_cursor cursor = perfring_ring_begin(ring);

	for (size_t i = 0; i < count / 2; i++)
		perfring_ring_next(ring, &cursor);
	ck_assert(put(16384, 2));
}

struct tally {
	uint64_t delivered, lost, last;
};

static void drain(struct tally *tally, bool dawdle)
{
	struct perfring_cursor cursor = perfring_ring_begin(ring);
	const struct perf_event_header *header;

	while ((header = perfring_ring_next(ring, &cursor))) {
		if (header->type == PERF_RECORD_LOST) {
			tally->lost += word(header, 2);
			continue;
		}

		const uint64_t number = word(header, 1);

		if (dawdle && number % 64 == 0)
			sched_yield();
		assert_whole(header, number);
		ASSERT_QUIETLY(number > tally->last);
		tally->last = number;
		tally->delivered++;
	}
	ASSERT_OK(perfring_ring_end(ring, cursor, &test_error));
}

struct job {
	uint64_t records;
	bool waits_for_room;
	int done;
};

static void *produce(void *argument)
{
	struct job *job = argument;

	test_pin(1);
	for (uint64_t number = 1; number <= job->records; number++)
		while (!put(16 + (size_t)(number % 3) * 8, number) && job->waits_for_room)
			sched_yield();
	__atomic_store_n(&job->done, 1, __ATOMIC_RELEASE);
	return NULL;
}

static struct tally race(struct job *job, bool dawdle)
{
	struct tally tally = { 0 };
	pthread_t thread;

	test_pin(0);
	ck_assert_int_eq(pthread_create(&thread, NULL, produce, job), 0);
	while (!__atomic_load_n(&job->done, __ATOMIC_ACQUIRE)) {
		drain(&tally, dawdle);
		if (!dawdle)
			usleep(20);
	}
	pthread_join(thread, NULL);
	drain(&tally, false);
	return tally;
}

TEST(a_record_does_not_change_while_it_is_held)
{
	struct job job = { .records = getenv("PERFRING_TEST_QUICK") ? 200000 : 5000000 };

	set_up((struct perfring_producer_options){ .data_size = 4096 });

	struct tally tally = race(&job, true);

	/* The last losses are reported ahead of the next record that fits. */
	ck_assert(put(16, job.records + 1));
	drain(&tally, false);
	ck_assert_uint_eq(tally.delivered + tally.lost, job.records + 1);
	ck_assert_uint_eq(tally.lost, perfring_producer_lost(producer));
}

TEST(a_reader_can_take_the_last_losses_once)
{
	struct tally tally = { 0 };

	set_up((struct perfring_producer_options){ .data_size = 4096 });
	for (uint64_t number = 1; number <= 10000; number++)
		put(64, number);
	drain(&tally, false);
	ck_assert_uint_eq(tally.delivered + pfr_ring_take_losses(ring), 10000);
	ck_assert_uint_eq(pfr_ring_take_losses(ring), 0);

	ck_assert(put(64, 10001));
	drain(&tally, false);
	ck_assert_uint_eq(tally.lost, 0);
}

TEST(a_billion_records_cross_between_cores)
{
	struct job job = { getenv("PERFRING_TEST_QUICK") ? 1000000 : 1000000000, true };

	set_up((struct perfring_producer_options){ .data_size = 4 << 20 });

	const struct tally tally = race(&job, false);

	/* Rising numbers, as many as the last: each came once. */
	ck_assert_uint_eq(tally.delivered, job.records);
	ck_assert_uint_eq(tally.last, job.records);
}

static volatile sig_atomic_t handled;

static void put_from_handler(int number)
{
	(void)number;
	handled += put(32, 7);
}

TEST(a_nested_record_waits_for_the_outer_one)
{
	set_up((struct perfring_producer_options){ 0 });
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = put_from_handler }, NULL);

	struct perf_event_header *outer = perfring_producer_reserve(producer, 24);

	raise(SIGUSR1);
	ck_assert_int_eq(handled, 1);
	ck_assert_ptr_null(perfring_ring_begin(ring).next);
	fill(outer, 5);
	perfring_producer_commit(producer);
	take_one(24, 5);
	take_one(32, 7);
}

TEST(handlers_can_write_at_any_point)
{
	const struct itimerval often = { { 0, 500 }, { 0, 500 } }, never = { 0 };
	uint64_t written = 0, outer = 0, nested = 0;

	set_up((struct perfring_producer_options){ 0 });
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = put_from_handler }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	for (bool last = false; !last;) {
		const struct perf_event_header *header;

		last = handled >= 500;
		if (last)
			setitimer(ITIMER_REAL, &never, NULL);
		for (int i = 0; i < 1000 && !last; i++)
			ASSERT_QUIETLY(put(24, ++written));

		struct perfring_cursor cursor = perfring_ring_begin(ring);

		while ((header = perfring_ring_next(ring, &cursor))) {
			nested += header->size == 32;
			assert_whole(header, header->size == 32 ? 7 : ++outer);
		}
		ASSERT_OK(perfring_ring_end(ring, cursor, &test_error));
	}
	ck_assert_uint_eq(outer, written);
	ck_assert_uint_eq(nested, (uint64_t)handled);
}

TEST(the_reader_wakes_at_the_watermark)
{
	set_up((struct perfring_producer_options){ .watermark = 64 });

	struct pollfd wakeup = { perfring_producer_wakeup_fd(producer), POLLIN, 0 };

	put(56, 1);
	ck_assert_int_eq(poll(&wakeup, 1, 0), 0);
	put(8, 2);
	ck_assert_int_eq(poll(&wakeup, 1, 0), 1);
}

TEST(the_aux_area_wraps_and_truncates)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE), piece = page * 3 / 4;
	unsigned char *sent = malloc(piece), *got = malloc(page);
	struct perfring_cursor cursor;

	set_up((struct perfring_producer_options){ .aux_size = page });
	for (size_t lap = 0; lap < 3; lap++) {
		for (size_t i = 0; i < piece; i++)
			sent[i] = (unsigned char)(i * 7 + lap);
		ck_assert_uint_eq(perfring_producer_write_aux(producer, sent, piece), piece);
		ck_assert_int_eq(perfring_ring_read_aux(ring, got, page, &test_error),
				 (ssize_t)piece);
		ck_assert_mem_eq(got, sent, piece);
	}
	perfring_producer_write_aux(producer, sent, piece);
	ck_assert_uint_eq(perfring_producer_write_aux(producer, sent, piece), page - piece);
	cursor = perfring_ring_begin(ring);
	for (size_t i = 0; i < 5; i++) {
		const struct perf_event_header *header = perfring_ring_next(ring, &cursor);

		ck_assert(header->type == PERF_RECORD_AUX && word(header, 1) == i * piece);
		ck_assert_uint_eq(word(header, 3), i == 4 ? PERF_AUX_FLAG_TRUNCATED : 0);
	}
	free(sent);
	free(got);
}
