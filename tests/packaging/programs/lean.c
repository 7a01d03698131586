// SPDX-License-Identifier: MIT
/* Samples itself with typed builders, a ring and records: all that needs no other library. */
#include <stdio.h>
#include <time.h>

#include <perfring/perfring.h>

static int fail(const struct perfring_error *error)
{
	fprintf(stderr, "%s\n", error->message);
	return 1;
}

int main(void)
{
	struct perfring_attr attr;
	struct perfring_error error;
	struct perfring_layout *layout;
	struct perfring_ring *ring;

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	perfring_attr_set_frequency(&attr, 1000);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_FRAME_POINTER);
	attr.exclude_kernel = attr.exclude_callchain_kernel = 1;

	const int fd = perfring_event_open(&attr, 0, -1, -1, 0, &error);

	if (fd < 0 || perfring_layout_new(&layout, &attr, NULL, &error) < 0 ||
	    perfring_ring_new(&ring, fd, NULL, &error) < 0 ||
	    perfring_event_enable(fd, 0, &error) < 0)
		return fail(&error);
	while (clock() < CLOCKS_PER_SEC / 10)
		for (volatile int i = 0; i < 100000; i++)
			continue;

	struct perfring_cursor cursor = perfring_ring_begin(ring);
	const struct perf_event_header *header;
	struct perfring_record record;
	int samples = 0;

	while ((header = perfring_ring_next(ring, &cursor))) {
		if (perfring_record_decode(&record, layout, header, &error) < 0)
			return fail(&error);
		samples += record.type == PERF_RECORD_SAMPLE;
	}
	if (perfring_ring_end(ring, cursor, &error) < 0)
		return fail(&error);
	perfring_ring_free(ring);
	perfring_layout_free(layout);
	printf("%d samples\n", samples);
	return samples == 0;
}
