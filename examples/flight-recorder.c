// SPDX-License-Identifier: MIT
/*
 * A program that records its own page faults all the time, in a ring that overwrites itself and
 * that nobody reads. Only when something goes wrong does it look at what led up to that.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <perfring/perfring.h>

#define PAGES 5000

static struct perfring_error error;

/* Stands for the real work, and returns the address at which it went wrong. */
static const volatile char *work(void)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	volatile char *pages = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	madvise((void *)pages, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < PAGES; i++)
		pages[i * page] = 1;
	return pages + (PAGES - 1) * page;
}

static int print_history(struct perfring_ring *ring, struct perfring_cursor cursor,
			 const struct perfring_layout *layout)
{
	const struct perf_event_header *header;
	struct perfring_record record;
	struct perfring_detail detail;

	while ((header = perfring_ring_next(ring, &cursor))) {
		if (perfring_record_decode(&record, layout, header, &error) < 0)
			return -1;
		perfring_record_detail(&record, &detail);
		if (record.type == PERF_RECORD_SAMPLE)
			printf("%" PRIu64 " ns: code at %#" PRIx64 " touched %#" PRIx64 "\n",
			       record.time, record.sample.ip, detail.addr);
	}
	return perfring_ring_end(ring, cursor, &error);
}

static int record_work(struct perfring_ring *ring, const struct perfring_layout *layout)
{
	const volatile char *trouble = work();
	struct perfring_cursor history;

	if (perfring_ring_snapshot(ring, &history, &error) < 0 ||
	    print_history(ring, history, layout) < 0)
		return -1;
	printf("trouble at %#" PRIxPTR "\n", (uintptr_t)trouble);
	return 0;
}

int main(void)
{
	const struct perfring_ring_options options = { sizeof(options), .data_size = 4096,
						       .overwrite = true };
	struct perfring_layout *layout = NULL;
	struct perfring_ring *ring = NULL;
	struct perfring_attr attr;
	int status = 1;
	int fd = -1;

	if (perfring_attr_parse(&attr, "page-faults:u", &error) < 0)
		goto done;
	perfring_attr_set_period(&attr, 1);
	attr.sample_type |= PERF_SAMPLE_ADDR;
	attr.write_backward = 1;

	if (perfring_layout_new(&layout, &attr, NULL, &error) < 0)
		goto done;
	fd = perfring_event_open(&attr, 0, -1, -1, 0, &error);
	if (fd < 0)
		goto done;
	if (perfring_ring_new(&ring, fd, &options, &error) < 0)
		goto done;
	if (record_work(ring, layout) == 0)
		status = 0;
done:
	if (status != 0)
		fprintf(stderr, "flight-recorder: %s\n", error.message);
	perfring_ring_free(ring);
	perfring_layout_free(layout);
	if (fd >= 0)
		close(fd);
	return status;
}
