// SPDX-License-Identifier: MIT
#include "sampler.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void sampler_open(struct sampler *sampler, const struct perfring_attr *attr, pid_t pid, int cpu)
{
	*sampler = (struct sampler){ 0 };
	ASSERT_OK(perfring_layout_new(&sampler->layout, attr, NULL, &test_error));
	sampler->fd = ASSERT_OK(perfring_event_open(attr, pid, cpu, -1, 0, &test_error));
	ASSERT_OK(perfring_ring_new(&sampler->ring, sampler->fd, NULL, &test_error));
}

bool sampler_next(struct sampler *sampler)
{
	const struct perf_event_header *header;

	if (!sampler->in_batch)
		sampler->cursor = perfring_ring_begin(sampler->ring);
	sampler->in_batch = true;
	while ((header = perfring_ring_next(sampler->ring, &sampler->cursor))) {
		ASSERT_OK(perfring_record_decode(&sampler->record, sampler->layout, header,
						 &test_error));
		perfring_record_detail(&sampler->record, &sampler->detail);
		if (header->type == PERF_RECORD_SAMPLE)
			return true;
	}
	sampler->in_batch = false;
	ASSERT_OK(perfring_ring_end(sampler->ring, sampler->cursor, &test_error));
	return false;
}

size_t sampler_count(struct sampler *sampler)
{
	size_t count = 0;

	while (sampler_next(sampler))
		count++;
	return count;
}

void sampler_close(struct sampler *sampler)
{
	perfring_ring_free(sampler->ring);
	perfring_layout_free(sampler->layout);
	close(sampler->fd);
}

struct perfring_attr parsed(const char *name)
{
	struct perfring_attr attr;

	ASSERT_OK(perfring_attr_parse(&attr, name, &test_error));
	return attr;
}

int open_self(const struct perfring_attr *attr)
{
	return perfring_event_open(attr, 0, -1, -1, 0, &test_error);
}

uint64_t value_of(int fd)
{
	struct perfring_value value;

	ASSERT_OK(perfring_event_read(fd, parsed("dummy").read_format, &value, 1, &test_error));
	return value.value;
}

__attribute__((no_sanitize("address"))) void fault(size_t count)
{
	const size_t size = (size_t)getpagesize();
	static volatile char *page;

	if (!page)
		page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (count-- > 0) {
		madvise((void *)page, size, MADV_DONTNEED);
		*page = 1;
	}
}

static uint64_t cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void spin(unsigned int milliseconds)
{
	for (const uint64_t end = cpu_time() + milliseconds * 1000000ULL; cpu_time() < end;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

void need_tracepoints(void)
{
	struct perfring_attr attr;

	test_need_root();
	if (perfring_attr_init_tracepoint(&attr, "sched:sched_switch", NULL) < 0)
		test_skip("needs tracefs");
}
