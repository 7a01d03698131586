/* SPDX-License-Identifier: MIT */
/* Runs a scenario again and again, with each of its calls failing in turn. */
#ifndef TESTS_FAULTS_SWEEP_H
#define TESTS_FAULTS_SWEEP_H

#include "faults/inject.h"
#include "harness/harness.h"

/* Uses the library, frees what it made, and returns 0 or the first error. */
typedef int scenario_fn(struct perfring_error *error);

/*
 * Each run must succeed, or fail with a message; and it must leave no memory, descriptor, mapping
 * or child behind. A run with an interrupted call must succeed.
 */
void sweep(scenario_fn *scenario, enum fault_kind kind);

/* Whether this run has no excuse for less than a full result. */
bool sweep_expects_everything(void);

/* Ends this run as wrong. Check's assertions would end the whole sweep. */
_Noreturn void sweep_fail(const char *format, ...) PFR_PRINTF(1);

#endif
