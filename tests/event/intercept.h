/* SPDX-License-Identifier: MIT */
#ifndef TESTS_EVENT_INTERCEPT_H
#define TESTS_EVENT_INTERCEPT_H

#include <perfring/record.h>

/* If set, it may change each open before the kernel sees it, or fail it with a positive errno. */
extern int (*intercept_open)(struct perfring_attr *attr, int *cpu);

/* During that call: the attr that the group's leader was asked for with, or NULL for a leader. */
extern const struct perfring_attr *intercept_leader;

#endif
