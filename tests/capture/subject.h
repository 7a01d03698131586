/* SPDX-License-Identifier: MIT */
/* The subject makes events that can be recognised: page faults at known addresses. */
#ifndef TESTS_CAPTURE_SUBJECT_H
#define TESTS_CAPTURE_SUBJECT_H

#define SUBJECT_BASE 0x20000000U
#define SUBJECT_STRIDE 0x10000U
/* Each thread has a page of its own, this many strides from the base. */
#define SUBJECT_SLOTS 4096U

#endif
