/* SPDX-License-Identifier: MIT */
/*
 * The file in which a runtime names the code that it makes, as lines of "START SIZE NAME".
 *
 * Runtimes reuse addresses, and the lines carry no times. But a line that one read lacks and the
 * next one has was written between the two, and that is often enough to tell which name held when.
 */
#ifndef PFR_PROCESS_PERF_MAP_H
#define PFR_PROCESS_PERF_MAP_H

#include "base/clock.h"
#include "process/frame.h"

/* A file's times come from a coarser clock than a record's. */
#define PFR_FILE_TIME_SLACK (50 * PFR_MILLISECOND)

struct pfr_perf_map;

/* Takes over `fd`, even if memory runs out and it returns NULL. */
struct pfr_perf_map *pfr_perf_map_new(int fd);
void pfr_perf_map_free(struct pfr_perf_map *map);

/* Reads what has been written since the last call. Returns 1 if there was any, 0, or -ENOMEM. */
int pfr_perf_map_read(struct pfr_perf_map *map);

/* Whether the file ended within a line, which means that the runtime holds more in a buffer. */
bool pfr_perf_map_lags(const struct pfr_perf_map *map);

struct pfr_perf_map_answer {
	bool is_covered;  /* some line has the address */
	const char *name; /* NULL if that may have been either of two; valid until the next read */
	uint64_t holds_from; /* the answer is the same for all moments from then on, until a read */
};

/* Says which code was at `address` at `moment`. */
struct pfr_perf_map_answer pfr_perf_map_find(const struct pfr_perf_map *map, uint64_t address,
					     struct pfr_moment moment);

#endif
