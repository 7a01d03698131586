/* SPDX-License-Identifier: MIT */
#ifndef TESTS_EVENT_INTERCEPT_H
#define TESTS_EVENT_INTERCEPT_H

#include <perfring/record.h>

/* If set, it may change each open before the kernel sees it, or fail it with a positive errno. */
extern int (*intercept_open)(struct perfring_attr *attr, int *cpu);

#endif
