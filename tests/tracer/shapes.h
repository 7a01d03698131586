/* SPDX-License-Identifier: MIT */
#ifndef TESTS_TRACER_SHAPES_H
#define TESTS_TRACER_SHAPES_H

#include <stdbool.h>

#define SHAPE_COUNT 14
#define SHAPE_ROUNDS 5

/* The program `shapes` writes this to its stdout, and then blocks until its stdin has a byte. */
struct shape_notice {
	char name[16];
	int tid;
	int round;
	bool is_plain; /* once it has the rules, the kernel's walk needs no help */
};

#endif
