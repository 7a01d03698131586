/* SPDX-License-Identifier: MIT */
/* Samples of a real program, kept in memory to be unwound any number of times. Benchmarks too. */
#ifndef TESTS_STACK_RECORDING_H
#define TESTS_STACK_RECORDING_H

#include <perfring/perfring.h>

#include "base/vector.h"

struct recording {
	PFR_VECTOR(struct perfring_record) records;
	size_t samples;
	struct perfring_layout *layouts[2];
};

/* A real program that runs until it is killed. In its shell commands, $1 is the source tree. */
struct workload {
	const char *name, *needs, *build, *run;
};

#define WORKLOAD_COUNT 4
extern const struct workload workloads[WORKLOAD_COUNT];

/* Builds a workload in `folder`, and takes `wanted` samples with the default stack settings. */
int recording_make(struct recording *recording, const struct workload *workload, const char *folder,
		   size_t wanted, struct perfring_error *error);
void recording_free(struct recording *recording);

#endif
