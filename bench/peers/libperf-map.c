// SPDX-License-Identifier: MIT
/* Apart from the benchmarks, because libperf's private headers stand in for the system's. */
#include "libperf-map.h"

#include <internal/mmap.h>
#include <perf/core.h>
#include <stdlib.h>
#include <sys/mman.h>

struct perf_mmap *libperf_map(int fd, size_t size)
{
	struct perf_mmap_param parameters = { PROT_READ | PROT_WRITE, (int)size - 1 };
	struct perf_mmap *map = calloc(1, sizeof(*map));

	if (!map)
		abort();
	libperf_init(NULL);
	perf_mmap__init(map, NULL, false, NULL);
	if (perf_mmap__mmap(map, &parameters, fd, (struct perf_cpu){ 0 }) < 0)
		abort();
	refcount_set(&map->refcnt, 2);
	return map;
}

void libperf_rewind(struct perf_mmap *map, uint64_t tail)
{
	map->prev = tail;
}

void libperf_unmap(struct perf_mmap *map)
{
	perf_mmap__munmap(map);
	free(map);
}
