// SPDX-License-Identifier: MIT
/* A forked child can free its copies of rings and producers, and can do nothing else with them. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/event.h>

#include "harness/harness.h"
#include "ring/ring.h"

static struct perfring_producer *producer;
static struct perfring_ring *ring;

static void run_in_child(void (*body)(void))
{
	const pid_t child = fork();
	int status;

	if (child == 0) {
		body();
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

static void assert_reading_fails(void)
{
	struct perfring_cursor cursor = perfring_ring_begin(ring);
	char byte;

	ck_assert_ptr_null(perfring_ring_next(ring, &cursor));
	ASSERT_FAILS(perfring_ring_end(ring, cursor, &test_error), EPERM, "before a fork");
	ASSERT_FAILS(perfring_ring_snapshot(ring, &cursor, &test_error), EPERM, "before a fork");
	ASSERT_FAILS(perfring_ring_read_aux(ring, &byte, 1, &test_error), EPERM, "before a fork");
}

static size_t count_records(void)
{
	struct perfring_cursor cursor = { 0 };
	size_t count = 0;

	if (ring->overwrite)
		ASSERT_OK(perfring_ring_snapshot(ring, &cursor, &test_error));
	else
		cursor = perfring_ring_begin(ring);
	while (perfring_ring_next(ring, &cursor))
		count++;
	ASSERT_OK(perfring_ring_end(ring, cursor, &test_error));
	return count;
}

static void reuse_the_address_and_free(void)
{
	volatile char *mine = mmap(ring->control, ring->mapped_size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	ck_assert(mine != MAP_FAILED);
	mine[0] = 7;
	perfring_ring_free(ring);
	ck_assert_int_eq(mine[0], 7);
}

TEST_EACH(a_child_cannot_read_a_kernel_ring_and_keeps_its_own_memory, 2)
{
	const struct perfring_ring_options options = { sizeof(options), .overwrite = _i };
	struct perfring_attr attr;

	test_need_perf_events();
	ASSERT_OK(perfring_attr_parse(&attr, "page-faults:u", &test_error));
	perfring_attr_set_period(&attr, 1);
	attr.write_backward = options.overwrite;

	const int fd = ASSERT_OK(perfring_event_open(&attr, 0, -1, -1, 0, &test_error));

	ASSERT_OK(perfring_ring_new(&ring, fd, &options, &test_error));
	run_in_child(assert_reading_fails);
	run_in_child(reuse_the_address_and_free);

	/* Each fork makes the parent's pages fault again. */
	const size_t before = count_records();

	run_in_child(assert_reading_fails);
	ck_assert_uint_gt(before, 0);
	ck_assert_uint_gt(count_records(), options.overwrite ? before : 0);
	perfring_ring_free(ring);
}

static const struct perfring_record sample = { .type = PERF_RECORD_SAMPLE };

static void try_everything_and_free(void)
{
	void *shared = ring->control;

	assert_reading_fails();
	perfring_producer_commit(producer);
	ck_assert_ptr_null(perfring_producer_reserve(producer, 16));
	ASSERT_FAILS(perfring_producer_emit(producer, &sample, NULL, &test_error), EPERM,
		     "before a fork");
	ck_assert_uint_eq(perfring_producer_write_aux(producer, "child", 5), 0);
	perfring_ring_free(ring);
	ck_assert_msg(msync(shared, 1, MS_ASYNC) < 0, "the child still maps the ring");

	/* A ring of the child's own works. */
	ASSERT_OK(perfring_ring_new(&ring, perfring_producer_fd(producer), NULL, &test_error));
	ck_assert_ptr_nonnull(perfring_ring_begin(ring).next);
	perfring_ring_free(ring);
	perfring_producer_free(producer);
}

TEST(a_child_leaves_a_producer_and_its_reader_alone)
{
	const struct perfring_producer_options options = { sizeof(options), .aux_size = 1 };
	const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_TIME };
	char aux[8];

	ASSERT_OK(perfring_producer_new(&producer, &attr, &options, &test_error));
	ASSERT_OK(perfring_ring_new(&ring, perfring_producer_fd(producer), NULL, &test_error));
	ASSERT_OK(perfring_producer_emit(producer, &sample, NULL, &test_error));
	perfring_producer_reserve(producer, 16)->type = PERF_RECORD_SAMPLE;
	run_in_child(try_everything_and_free);

	ck_assert_uint_eq(count_records(), 1);
	perfring_producer_commit(producer);
	ck_assert_uint_eq(count_records(), 1);
	ck_assert_int_eq(perfring_ring_read_aux(ring, aux, sizeof(aux), &test_error), 0);
	ck_assert_uint_eq(pfr_ring_take_losses(ring), 0);
}
