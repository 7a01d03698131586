/* SPDX-License-Identifier: MIT */
/* For tests of the BPF source, in any suite. */
#ifndef TESTS_TRACER_NEED_BPF_H
#define TESTS_TRACER_NEED_BPF_H

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "guest/guest.h"

/* Does not ask the library, so that a source which has stopped working fails its tests. */
static inline bool test_kernel_suits_bpf(void)
{
	struct utsname system;
	char *rest;

	ck_assert_int_eq(uname(&system), 0);

	const long major = strtol(system.release, &rest, 10), minor = strtol(rest + 1, NULL, 10);

	return (major > 5 || (major == 5 && minor >= 18)) &&
	       access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

static inline void test_need_bpf_built(void)
{
#ifndef PFR_HAVE_BPF
	test_skip("built without libbpf");
#endif
}

static inline void test_need_bpf(void)
{
	test_need_bpf_built();
	test_need_root();
	if (!test_kernel_suits_bpf())
		test_skip("this kernel cannot run the BPF source");
}

#endif
