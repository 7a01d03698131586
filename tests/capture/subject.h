/* SPDX-License-Identifier: MIT */
/* The subject makes events that can be recognised: page faults at known addresses. */
#ifndef TESTS_CAPTURE_SUBJECT_H
#define TESTS_CAPTURE_SUBJECT_H

#include <stdint.h>

/* Above where the heap of a program at a fixed address can start. */
#define SUBJECT_BASE ((uintptr_t)0x60000000)
#define SUBJECT_STRIDE 0x10000U
/* Each thread has a page of its own, this many strides from the base. */
#define SUBJECT_SLOTS 4096U
/* A task that has waited for the attach writes here once. It is past the last slot's page. */
#define SUBJECT_MARK (SUBJECT_BASE + (uintptr_t)SUBJECT_SLOTS * SUBJECT_STRIDE - 8)

#endif
