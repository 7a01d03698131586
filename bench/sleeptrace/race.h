/* SPDX-License-Identifier: MIT */
/* Compares what tools add to each switch of a program. */
#ifndef BENCH_RACE_H
#define BENCH_RACE_H

#include "tools.h"

struct race {
	const char *title;
	const struct program *target;
	const struct program *bystander; /* if there is one, it is timed and the target waits */
	uint64_t switches;		 /* in each timed run */
	unsigned int seconds;		 /* for all the rounds */
	const struct tool *tools[BENCH_CONTENDERS + 1]; /* ends with NULL */
};

void race_run(const struct race *race);

#endif
