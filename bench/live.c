// SPDX-License-Identifier: MIT
/* Draining while a producer on the other core writes as fast as it can. Only the drains count. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "libperf-reader.h"

#define RING_SIZE ((size_t)512 << 10)
#define SAMPLES 5000000U

static void *produce(void *producer)
{
	bench_pin(1);
	for (uint32_t i = 1; i <= SAMPLES; i++) {
		struct small_sample *sample;

		while (!(sample = (void *)perfring_producer_reserve(producer, sizeof(*sample))))
			continue;
		*sample = (struct small_sample){
			{ PERF_RECORD_SAMPLE, 0, sizeof(*sample) }, i * 7, 1, i, i, 1
		};
		perfring_producer_commit(producer);
	}
	eventfd_write(perfring_producer_wakeup_fd(producer), 1);
	return NULL;
}

static struct bench_result run(void *use_libperf)
{
	const struct perfring_producer_options options = { sizeof(options), RING_SIZE,
							   .watermark = RING_SIZE / 4 };
	const struct perfring_attr attr = { .sample_type = SMALL_SAMPLE };
	struct perfring_producer *producer;
	struct perfring_ring *ring;
	struct bench_result result = { 0 };
	struct perf_mmap *map;
	pthread_t thread;

	bench_ok(perfring_producer_new(&producer, &attr, &options, &bench_error));
	bench_ok(perfring_ring_new(&ring, perfring_producer_fd(producer), NULL, &bench_error));
	map = libperf_map(perfring_producer_fd(producer), RING_SIZE);
	bench_ok(-pthread_create(&thread, NULL, produce, producer));
	while (result.items < SAMPLES) {
		struct pollfd wakeup = { perfring_producer_wakeup_fd(producer), POLLIN, 0 };
		eventfd_t count;

		poll(&wakeup, 1, -1);
		eventfd_read(wakeup.fd, &count);

		const uint64_t start = bench_now();

		result = use_libperf ? drain_libperf(map, result) : drain_ours(ring, result);
		result.ns += bench_now() - start;
	}
	pthread_join(thread, NULL);
	libperf_unmap(map);
	perfring_ring_free(ring);
	perfring_producer_free(producer);
	return result;
}

int main(void)
{
	char title[100];

	bench_pin(0);
	snprintf(title, sizeof(title), "Drain against a live producer, %s library",
		 bench_linkage());
	bench_run(&(struct bench_race){ title, "sample", 21,
					.contenders = {
						{ "perfring_ring_next", BENCH_OURS, run },
						{ "libperf", BENCH_PEER, run, title },
					} });
	return 0;
}
