/* SPDX-License-Identifier: MIT */
/* One batch from a ring through each library. All add up the same three fields of each sample. */
#ifndef BENCH_READERS_H
#define BENCH_READERS_H

#include <perfring/ring.h>

#include "harness.h"

#define SMALL_SAMPLE (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD)

struct small_sample {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time;
	uint64_t period;
};

static inline void add_cast(struct bench_result *result, const void *record)
{
	const struct small_sample *sample = record;

	if (sample->header.type == PERF_RECORD_SAMPLE) {
		result->checksum += sample->ip + sample->tid + sample->time;
		result->items++;
	}
}

static inline void add_decoded(struct bench_result *result, const struct perfring_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE) {
		result->checksum += record->sample.ip + (uint32_t)record->tid + record->time;
		result->items++;
	}
}

static inline struct bench_result drain_ours(struct perfring_ring *ring, struct bench_result result)
{
	struct perfring_cursor cursor = perfring_ring_begin(ring);
	const struct perf_event_header *header;

	while ((header = perfring_ring_next(ring, &cursor)))
		add_cast(&result, header);
	bench_ok(perfring_ring_end(ring, cursor, &bench_error));
	return result;
}

static inline struct bench_result decode_ours(struct perfring_ring *ring,
					      const struct perfring_layout *layout,
					      struct bench_result result)
{
	struct perfring_cursor cursor = perfring_ring_begin(ring);
	const struct perf_event_header *header;
	struct perfring_record record;

	while ((header = perfring_ring_next(ring, &cursor))) {
		if (perfring_record_decode(&record, layout, header, &bench_error) < 0)
			bench_fail("%s", bench_error.message);
		add_decoded(&result, &record);
	}
	bench_ok(perfring_ring_end(ring, cursor, &bench_error));
	return result;
}

#endif
