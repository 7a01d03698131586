/* SPDX-License-Identifier: MIT */
/* Random records that an attr could produce, for property tests and as seeds for fuzzing. */
#ifndef TESTS_RECORD_SPECIMEN_H
#define TESTS_RECORD_SPECIMEN_H

#include <perfring/record.h>

#define SPECIMEN_SAMPLE_FIELDS 25
#define SPECIMEN_LAST_TYPE PERFRING_RECORD_CALLCHAIN_DEFERRED

/* Only what the attr asks for is set, so decoding should give exactly this. It must not move. */
struct specimen {
	struct perfring_attr attr;
	struct perfring_record record;
	struct perfring_detail detail;
	uint64_t words[64];
	uint64_t values[32];
	char text[40];
};

void specimen_make(struct specimen *specimen, uint32_t type, uint64_t sample_type, uint64_t seed);

#endif
