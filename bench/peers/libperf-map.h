/* SPDX-License-Identifier: MIT */
/* libperf's reader over a descriptor of ours. Its public calls map only events that it opened. */
#ifndef BENCH_PEERS_LIBPERF_MAP_H
#define BENCH_PEERS_LIBPERF_MAP_H

#include <stddef.h>
#include <stdint.h>

struct perf_mmap;

/* Aborts if it cannot. */
struct perf_mmap *libperf_map(int fd, size_t size);
void libperf_rewind(struct perf_mmap *map, uint64_t tail);
void libperf_unmap(struct perf_mmap *map);

#endif
