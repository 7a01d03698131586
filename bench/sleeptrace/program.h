/* SPDX-License-Identifier: MIT */
/* The programs that are traced. Each waits until it is given work, and then times that. */
#ifndef BENCH_PROGRAM_H
#define BENCH_PROGRAM_H

#include <stdio.h>

#include "process.h"

struct work {
	uint64_t ns;
	uint64_t switches; /* by the kernel's count */
};

struct program {
	pid_t pid;
	const char *thread_name;
	const char *outer_function; /* a stack that has it was unwound far enough */
	/* Makes about that many switches. */
	struct work (*work)(const struct program *program, uint64_t switches);
	FILE *channel; /* to a relay */
	int port;      /* of redis */
};

enum relay_flags {
	RELAY_DEEP = 1, /* its stacks have 40 frames */
	RELAY_FRAME_POINTERS = 2,
};

struct program program_start_relay(unsigned int threads, unsigned int flags);
struct program program_start_redis(void);
void program_stop(const struct program *program);

#endif
