/* SPDX-License-Identifier: MIT */
/* What the rest of the library asks of a system, beyond its public calls. */
#ifndef PFR_STACK_SYSTEM_H
#define PFR_STACK_SYSTEM_H

#include <perfring/stack.h>

/* How to get from a frame to its caller's, with only the pc, sp and frame pointer. */
struct pfr_simple_rule {
	enum pfr_simple_rule_kind {
		PFR_NOT_SIMPLE,	    /* it takes a stack dump */
		PFR_SIMPLE_STOP,    /* the stack ends here, and `stop` says why */
		PFR_SIMPLE_FROM_SP, /* the CFA, which is the caller's sp, is `cfa` above sp */
		PFR_SIMPLE_FROM_FP, /* or above the frame pointer */
		/*
		 * The same, but as a guess for code with no table. It holds only if the frame
		 * pointer is aligned and at or above sp. On arm64 the caller's sp may then be above
		 * the CFA.
		 */
		PFR_SIMPLE_CHAIN,
	} kind;
	int32_t cfa;
	/*
	 * Where the return address and the caller's frame pointer are saved, from the CFA. Each is
	 * still in its register if this is 0, or if an epilogue has moved sp above the place.
	 */
	int32_t pc, fp;
	enum perfring_stop stop;
};

/*
 * Gives the rule for the frame whose pc is `address` in process `pid`. `in_call` says that this is
 * a return address. The rule holds for as long as the process has the same layout.
 */
int pfr_system_simple_rule(struct perfring_system *system, pid_t pid, uint64_t address,
			   bool in_call, struct pfr_simple_rule *rule,
			   struct perfring_error *error);

/*
 * Returns a number that changes whenever the process's executable mappings do, and never comes
 * back. It is not 0. A forked child has its parent's, until either of them changes.
 */
uint64_t pfr_system_layout(const struct perfring_system *system, pid_t pid);

/* Whether the process has code, such as a JIT's, in which an address can change its meaning. */
bool pfr_system_has_changing_code(const struct perfring_system *system, pid_t pid);

/* For tests, which look at the code of frames. */
const struct pfr_modules *pfr_system_modules(const struct perfring_system *system);

#endif
