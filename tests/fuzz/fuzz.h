/* SPDX-License-Identifier: MIT */
/*
 * A fuzz target defines the two functions below. It is linked with libFuzzer for scripts/fuzz, and
 * with replay.c for the ordinary suite, which runs its seeds and the files in findings/NAME/.
 */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Runs one input, and returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Makes the inputs that fuzzing starts from, and hands each to `add`, which copies it. */
void fuzz_seeds(void (*add)(const void *data, size_t size));

/* What must hold for every input. */
#define FUZZ_ASSERT(condition)                                                                     \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

#endif
