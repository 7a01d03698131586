/* SPDX-License-Identifier: MIT */
/* Makes one allocation or system call of this process fail, whichever library makes it. */
#ifndef TESTS_FAULTS_INJECT_H
#define TESTS_FAULTS_INJECT_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#define UNDER_ASAN 1
#elif defined(__has_feature)
#define UNDER_ASAN __has_feature(address_sanitizer)
#else
#define UNDER_ASAN 0
#endif

enum fault_kind {
	FAULT_ALLOCATION,  /* malloc and its kin give NULL */
	FAULT_SYSTEM_CALL, /* a system call gives ENOMEM */
	FAULT_INTERRUPT,   /* a system call that can block gives EINTR */
	FAULT_KINDS
};

struct fault {
	enum fault_kind kind;
	long ordinal; /* which of the calls of that kind fails, from 0 */

	bool fired;
	int system_call;  /* its number */
	void *callers[8]; /* of the allocation */
};

/* Sets up `fault` for the calling thread. It cannot be undone, so use a process of its own. */
void fault_install(struct fault *fault);

/* Only calls that are made while the fault is armed count. */
void fault_arm(bool armed);

/* Lets the allocations that are made within `library` succeed; NULL for none. */
void fault_spare(const char *library);

/* How much is allocated, in a unit that only tells whether it has changed. */
size_t fault_allocated(void);

#endif
