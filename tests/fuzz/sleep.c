// SPDX-License-Identifier: MIT
/* The join on records in any order. An input is a byte of options, then four bytes for each. */
#include "fuzz/fuzz.h"
#include "sleep/stage.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t time = 0;

	if (size == 0)
		return 0;

	const enum cast cast = data[0] & 64 ? CAST_PAYLOADS
					    : (enum cast)((data[0] & 4) >> 2 | (data[0] & 32) >> 4);

	stage_open((struct perfring_sleeps_options){ .interval_ns = data[0] & 1 ? 1U << 30 : 0,
						     .shortest_ns = data[0] & 2 ? 1000 : 0,
						     .preemptions = data[0] & 16 },
		   cast, data[0] & 8);
	for (const uint8_t *next = data + 1; next + 4 <= data + size; next += 4) {
		const uint64_t stride = (uint64_t)(next[2] & 3) << (next[2] >> 2 & 31);
		const enum act act = (enum act)((next[0] & 15U) % ACT_COUNT);

		/* The top bit goes back in time, even to before zero. */
		time += next[2] & 0x80 ? -stride : stride;
		stage_play((struct step){ time, act, next[1] % STAGE_THREADS - 1, next[1] >> 5,
					  act == ACT_STAT || act == ACT_READ
						  ? (uint64_t)next[3] << (next[0] >> 4) * 4
						  : next[3] & (cast == CAST_PAYLOADS ? 7U : 255U),
					  .next = next[0] >> 5, .cpu = next[0] >> 4 & 1,
					  .flags = next[3] >> 3, .serial = next[1] >> 6 });
	}
	stage_close();
	return 0;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	/* clang-format off */
	uint8_t input[] = {
		0,
		ACT_EXEC, 2, 41, 0,		ACT_FORK, 3, 41, 0,	ACT_DESCRIBE, 4, 41, 0,
		ACT_SAMPLE, 34, 41, 1,		ACT_OUT, 2, 41, 0,	ACT_IN, 3, 41, 0,
		ACT_WAKE, 67, 61, 1,		ACT_STAT, 2, 5, 9,	ACT_IN, 2, 41, 0,
		ACT_NOTE, 1, 5, PFR_NOTE_STACKS_OFF,			ACT_OUT, 2, 41, 0,
		ACT_IN, 2, 61, 0,		ACT_PREEMPTED, 2, 5, 0,	ACT_IN, 2, 41, 0,
		ACT_OUT, 2, 41, 0,		ACT_READ, 98, 121, 3,	ACT_IN, 2, 41, 0,
		ACT_LOST, 1, 5, 1,		ACT_EXIT, 2, 41, 0,	ACT_EXEC, 2, 41, 0,
	};
	/* clang-format on */

	for (; input[0] < 96; input[0]++)
		add(input, sizeof(input));
}
