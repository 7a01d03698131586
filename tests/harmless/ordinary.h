/* SPDX-License-Identifier: MIT */
/* The ordinary program calls `mark` at each step, which makes one event of several kinds. */
#ifndef TESTS_HARMLESS_ORDINARY_H
#define TESTS_HARMLESS_ORDINARY_H

#include <stdint.h>

/* `mark` writes four bytes here, and calls getpriority. */
#define ORDINARY_ADDRESS ((uintptr_t)0x60000000)
#define ORDINARY_MARKS_IN_FIRST_THREAD 3
#define ORDINARY_MARKS 7
/* Its exit status if all went as it does untraced. Otherwise that is the step that failed. */
#define ORDINARY_SUCCESS 77

#endif
