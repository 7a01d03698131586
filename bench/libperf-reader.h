/* SPDX-License-Identifier: MIT */
/* One batch through libperf, as its documentation reads a ring. */
#ifndef BENCH_LIBPERF_READER_H
#define BENCH_LIBPERF_READER_H

#include <perf/mmap.h>

#include "peers/libperf-map.h"
#include "readers.h"

static inline struct bench_result drain_libperf(struct perf_mmap *map, struct bench_result result)
{
	const union perf_event *event;

	if (perf_mmap__read_init(map) < 0)
		return result;
	while ((event = perf_mmap__read_event(map))) {
		add_cast(&result, event);
		perf_mmap__consume(map);
	}
	perf_mmap__read_done(map);
	return result;
}

#endif
