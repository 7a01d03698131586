// SPDX-License-Identifier: MIT
/* The reader against the kernel, over descriptors from the raw system call. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <perfring/ring.h>

#include "harness/harness.h"

static struct perfring_layout *layout;
static struct perfring_ring *ring;
static volatile char *pages;
static size_t page;

/* Samples each page fault of this thread with its address, so that every record is known. */
static int open_faults(bool backward)
{
	const struct perf_event_attr raw = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(raw),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
		.disabled = 1,
		.exclude_kernel = 1,
		.write_backward = backward,
	};
	struct perfring_attr attr;

	test_need_perf_events();
	page = (size_t)sysconf(_SC_PAGESIZE);
	pages = mmap(NULL, 4096 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)pages, 4096 * page, MADV_NOHUGEPAGE);
	ASSERT_OK(perfring_attr_from_raw(&attr, &raw, sizeof(raw), &test_error));
	perfring_layout_free(layout);
	ASSERT_OK(perfring_layout_new(&layout, &attr, NULL, &test_error));
	return ASSERT_OK(syscall(SYS_perf_event_open, &raw, 0, -1, -1, 0));
}

static void touch(int fd, size_t first, size_t count)
{
	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	for (size_t i = first; i < first + count; i++)
		pages[i * page] = 1;
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct tally {
	uint64_t samples, lost;
	size_t touches, next_page; /* of those at our pages, which must come in a row */
};

static void drain(struct perfring_cursor cursor, struct tally *tally)
{
	const struct perf_event_header *header;
	struct perfring_record record;
	struct perfring_detail detail;

	while ((header = perfring_ring_next(ring, &cursor))) {
		ASSERT_OK(perfring_record_decode(&record, layout, header, &test_error));
		perfring_record_detail(&record, &detail);
		tally->lost += record.type == PERF_RECORD_LOST ? record.lost.lost : 0;
		tally->samples += record.type == PERF_RECORD_SAMPLE;

		const uint64_t index = (detail.addr - (uintptr_t)pages) / page;

		if (index >= 4096)
			continue;
		ASSERT_QUIETLY(record.tid == gettid() &&
			       (!tally->touches++ || index == tally->next_page));
		tally->next_page = (size_t)index + 1;
	}
	ASSERT_OK(perfring_ring_end(ring, cursor, &test_error));
}

static int map(int fd, struct perfring_ring_options options)
{
	options.size = sizeof(options);
	return perfring_ring_new(&ring, fd, &options, &test_error);
}

TEST(samples_come_in_order_over_many_laps)
{
	const int fd = open_faults(false);
	struct tally tally = { 0 };

	ASSERT_OK(map(fd, (struct perfring_ring_options){ .data_size = 1 }));
	ck_assert_uint_eq(perfring_ring_size(ring), page);
	for (size_t first = 0; first < 4000; first += 40) {
		touch(fd, first, 40);
		drain(perfring_ring_begin(ring), &tally);
	}
	ck_assert(tally.touches == 4000 && tally.lost == 0);
}

TEST(a_stalled_reader_is_told_what_it_lost)
{
	const int fd = open_faults(false);
	struct tally tally = { 0 };
	uint64_t count;

	ASSERT_OK(map(fd, (struct perfring_ring_options){ .data_size = 1 }));
	touch(fd, 0, 4000);
	drain(perfring_ring_begin(ring), &tally);
	tally.touches = 0;
	touch(fd, 4000, 1);
	drain(perfring_ring_begin(ring), &tally);
	ck_assert_int_eq(read(fd, &count, sizeof(count)), sizeof(count));
	ck_assert_uint_gt(tally.lost, 2000);
	ck_assert_uint_eq(tally.samples + tally.lost, count);
}

TEST(a_snapshot_holds_the_newest_whole_records_once)
{
	static const size_t totals[] = { 10, 3000, 3001, 4000 };
	const int fd = open_faults(true);
	struct perfring_cursor cursor;

	ASSERT_OK(map(fd,
		      (struct perfring_ring_options){ .data_size = 2 * page, .overwrite = true }));
	for (size_t i = 0, done = 0; i < PFR_COUNT(totals); done = totals[i++]) {
		struct tally tally = { 0 };

		touch(fd, done, totals[i] - done);
		ASSERT_OK(perfring_ring_snapshot(ring, &cursor, &test_error));
		drain(cursor, &tally);
		ck_assert_uint_eq(tally.next_page, totals[i]);
		ck_assert_uint_ge(tally.touches, PFR_MIN(totals[i], page / 40));
		ck_assert_uint_le(tally.samples, 2 * page / 40);
	}
}

TEST(a_snapshot_of_a_forward_ring_is_refused)
{
	const int fd = open_faults(false);
	struct perfring_cursor cursor;

	ASSERT_OK(map(fd, (struct perfring_ring_options){ .overwrite = true }));
	touch(fd, 0, 10);
	ASSERT_FAILS(perfring_ring_snapshot(ring, &cursor, &test_error), EINVAL, "write_backward");
}

TEST(a_low_memlock_limit_shrinks_only_the_default)
{
	static struct perfring_ring *rings[1024];
	const size_t most =
		PFR_MIN(2 * (size_t)sysconf(_SC_NPROCESSORS_ONLN) + 1, PFR_COUNT(rings));
	int fds[PFR_COUNT(rings)] = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < most; i++)
		fds[i] = open_faults(false);
	test_drop_privileges();
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 65536, 65536 }), 0);

	const size_t descriptors = test_count_descriptors();

	ASSERT_FAILS(map(fds[0], (struct perfring_ring_options){ .data_size = 1 << 30 }), EPERM,
		     "perf_event_mlock_kb) and then 64 KiB (ulimit -l)");
	ck_assert(!ring && test_count_descriptors() == descriptors);
	/* Use up the user's allowance, which is one default ring for each CPU. */
	do {
		ASSERT_OK(map(fds[count], (struct perfring_ring_options){ 0 }));
		rings[count++] = ring;
	} while (perfring_ring_size(ring) == 512 << 10 && count < most);
	ck_assert_ptr_nonnull(perfring_ring_notice(ring));
	ck_assert_ptr_nonnull(strstr(perfring_ring_notice(ring), "ulimit -l"));
	while (count > 0)
		perfring_ring_free(rings[--count]);
}

TEST(a_refusal_is_not_blamed_on_a_limit)
{
	const int fd = open_faults(false);

	ASSERT_FAILS(map(fd, (struct perfring_ring_options){ .aux_size = 4096 }), EOPNOTSUPP,
		     "AUX area needs a PMU");
	ASSERT_OK(map(fd, (struct perfring_ring_options){ 0 }));

	struct perfring_ring *first = ring;

	ASSERT_FAILS(map(fd, (struct perfring_ring_options){ .data_size = 1 }), EINVAL,
		     "has only one ring");
	perfring_ring_free(first);
	ASSERT_FAILS(map(-1, (struct perfring_ring_options){ 0 }), EBADF, "descriptor -1");
}
