// SPDX-License-Identifier: MIT
/*
 * The AUX area as the kernel's tracing drivers use it. No test machine has such a PMU, so a
 * producer stands in for the hardware, and a software event for the one that the kernel disables.
 */
#include <stdlib.h>
#include <unistd.h>

#include <perfring/event.h>

#include "harness/harness.h"
#include "ring/ring.h"

#define AREA_SIZE ((size_t)1 << 20)

static struct perfring_producer *producer;
static struct perfring_ring *ring;
static unsigned char buffer[2 * AREA_SIZE];

static void set_up(void)
{
	const struct perfring_producer_options options = { sizeof(options), .aux_size = AREA_SIZE };
	const struct perfring_attr attr = { 0 };

	ASSERT_OK(perfring_producer_new(&producer, &attr, &options, &test_error));
	ASSERT_OK(perfring_ring_new(&ring, perfring_producer_fd(producer), NULL, &test_error));
	ring->kind = PFR_RING_OF_EVENT;
}

static size_t read_aux(size_t capacity)
{
	return (size_t)ASSERT_OK(perfring_ring_read_aux(ring, buffer, capacity, &test_error));
}

/* Like a real trace, this holds zeros too. */
static unsigned char traced_byte(size_t position)
{
	return (unsigned char)(position % 251);
}

static const struct {
	size_t written;
	bool head_is_offset; /* as with Intel PT */
	size_t capacity;
} snapshots[] = {
	{ 0, true, AREA_SIZE },
	{ 4096, true, AREA_SIZE },
	{ AREA_SIZE, true, AREA_SIZE },
	{ AREA_SIZE + 4096, true, 2 * AREA_SIZE },
	{ 2 * AREA_SIZE - 8, true, AREA_SIZE },
	{ 3 * AREA_SIZE + 4096, true, 10000 },
	{ 3 * AREA_SIZE + 4096, true, 100 },
	{ 4096, false, AREA_SIZE },
	{ 3 * AREA_SIZE + 4096, false, 2 * AREA_SIZE },
};

TEST_EACH(a_snapshot_holds_the_newest_bytes, PFR_COUNT(snapshots))
{
	const size_t written = snapshots[_i].written;
	const size_t expected = PFR_MIN(PFR_MIN(written, AREA_SIZE), snapshots[_i].capacity);

	set_up();
	ring->overwrite = true;
	for (size_t position = 0; position < written; position++)
		*pfr_area_at(&ring->aux, position) = traced_byte(position);
	ring->control->aux_head = snapshots[_i].head_is_offset ? written % AREA_SIZE : written;

	ck_assert_uint_eq(read_aux(snapshots[_i].capacity), expected);
	for (size_t i = 0; i < expected; i++)
		ASSERT_QUIETLY(buffer[i] == traced_byte(written - expected + i));
}

static void set_up_disabled_event(void)
{
	struct perfring_attr attr;

	test_need_perf_events();
	set_up();
	ASSERT_OK(perfring_attr_parse(&attr, "task-clock:u", &test_error));
	attr.disabled = 1;
	attr.read_format = 0;
	ring->fd = ASSERT_OK(perfring_event_open(&attr, 0, -1, -1, 0, &test_error));
}

static bool event_is_enabled(void)
{
	uint64_t before, after;

	ck_assert_int_eq(read(ring->fd, &before, sizeof(before)), sizeof(before));
	usleep(1000);
	ck_assert_int_eq(read(ring->fd, &after, sizeof(after)), sizeof(after));
	return after != before;
}

static void read_records(void)
{
	struct perfring_cursor cursor = perfring_ring_begin(ring);

	while (perfring_ring_next(ring, &cursor))
		continue;
	ASSERT_OK(perfring_ring_end(ring, cursor, &test_error));
}

/* Hardware stops at a limit that was set when it started, so the area need not be full. */
TEST_EACH(a_truncated_trace_goes_on_after_a_read, 2)
{
	const struct perfring_record truncation = { PERF_RECORD_AUX,
						    .aux = { 100, 0, PERF_AUX_FLAG_TRUNCATED } };
	const bool reads_records_first = _i;

	set_up_disabled_event();
	perfring_producer_write_aux(producer, buffer, 100);
	ASSERT_OK(perfring_producer_emit(producer, &truncation, NULL, &test_error));
	if (reads_records_first)
		read_records();
	ck_assert(!event_is_enabled());
	ck_assert_uint_eq(read_aux(AREA_SIZE), 100);
	ck_assert(event_is_enabled());

	/* One truncation does not undo the user's own disable later on. */
	ASSERT_OK(perfring_event_disable(ring->fd, 0, &test_error));
	read_records();
	perfring_producer_write_aux(producer, buffer, 100);
	ck_assert_uint_eq(read_aux(AREA_SIZE), 100);
	ck_assert(!event_is_enabled());
}

TEST(a_trace_that_found_no_room_goes_on_after_a_read)
{
	set_up_disabled_event();
	perfring_producer_write_aux(producer, buffer, AREA_SIZE - 1);
	ck_assert_uint_eq(read_aux(4096), 4096);
	ck_assert(event_is_enabled());
}
