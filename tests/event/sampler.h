/* SPDX-License-Identifier: MIT */
/* One event with its ring, and workloads that know their own size. */
#ifndef TESTS_EVENT_SAMPLER_H
#define TESTS_EVENT_SAMPLER_H

#include <perfring/event.h>
#include <perfring/ring.h>

#include "guest/guest.h"

struct sampler {
	int fd;
	struct perfring_ring *ring;
	struct perfring_layout *layout;
	struct perfring_cursor cursor;
	bool in_batch;
	struct perfring_record record;
	struct perfring_detail detail;
};

void sampler_open(struct sampler *sampler, const struct perfring_attr *attr, pid_t pid, int cpu);

/* Fills `record` and `detail` with the next sample. */
bool sampler_next(struct sampler *sampler);

/* Takes all the samples that there are. */
size_t sampler_count(struct sampler *sampler);

void sampler_close(struct sampler *sampler);

struct perfring_attr parsed(const char *name);

/* Opens an event on the calling thread. */
int open_self(const struct perfring_attr *attr);

uint64_t value_of(int fd);

/* Causes exactly `count` page faults, once it has run before. */
void fault(size_t count);

/* Uses this much CPU time. */
void spin(unsigned int milliseconds);

/* Skips the test unless tracepoints can be found and opened. */
void need_tracepoints(void);

#endif
