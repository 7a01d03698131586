/* SPDX-License-Identifier: MIT */
/* For tests whose answer, or whose cost, depends on the guest that they run in. */
#ifndef TESTS_GUEST_H
#define TESTS_GUEST_H

#include <stdlib.h>

#include "harness/harness.h"

/* Whether this is a guest whose name, such as "5.10-amd64", contains `part`. */
static inline bool test_guest_is(const char *part)
{
	const char *name = getenv("PERFRING_TEST_GUEST");

	return name && strstr(name, part);
}

/* For a test that needs 32 CPUs and little memory. */
static inline void test_need_wide_guest(void)
{
	if (!test_guest_is("wide"))
		test_skip("runs only in the wide guest");
}

/* For a test that is slow under emulation and does not depend on the kernel. */
static inline void test_need_host(void)
{
	if (test_in_guest())
		test_skip("runs only on the host");
}

#endif
