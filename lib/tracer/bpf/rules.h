/* SPDX-License-Identifier: MIT */
/* Teaches the kernel's walk the rules that the system has worked out, and checks what it used. */
#ifndef PFR_TRACER_BPF_RULES_H
#define PFR_TRACER_BPF_RULES_H

#include <perfring/stack.h>

#include "tracer/bpf/protocol.h"

/* The table, as it is for one process at one moment. */
struct pfr_rule_scope {
	struct pfr_bpf_rules *table;
	struct perfring_system *system;
	pid_t pid;
	uint64_t space;
};

/* How much of a walk is true. */
struct pfr_verdict {
	size_t depth;
	enum perfring_stop stop;
	bool gave_up; /* user space could have gone on, with a dump */
};

/*
 * Compares each step's rule with the one that holds for the process now. The walk is true up to the
 * first that differs or is missing, and the table is put right there.
 */
int pfr_bpf_rules_check(const struct pfr_rule_scope *scope, const struct pfr_bpf_step *steps,
			size_t depth, enum pfr_bpf_end end, struct pfr_verdict *verdict,
			struct perfring_error *error);

/* Installs the rules for the user frames of a callchain. */
int pfr_bpf_rules_learn(const struct pfr_rule_scope *scope,
			const struct perfring_callchain *callchain, struct perfring_error *error);

#endif
