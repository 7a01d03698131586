/* SPDX-License-Identifier: MIT */
/* Turns the stack that a message holds, or refers to by its slot, into a callchain. */
#ifndef PFR_TRACER_BPF_STACKS_H
#define PFR_TRACER_BPF_STACKS_H

#include <perfring/stack.h>

#include "tracer/bpf/message.h"

struct pfr_bpf_stack {
	struct perfring_callchain callchain; /* the kernel's entries, and then the user's */
	uint32_t serial;		     /* not 0, and another whenever the rest changes */
	bool may_change;		     /* the same callchain can have other frames later */
	bool gave_up;  /* its user part is cut only for want of a rule and a dump */
	char name[16]; /* of the thread */
};

struct pfr_bpf_stacks;

/* `system` and `rules` must outlive it. */
int pfr_bpf_stacks_new(struct pfr_bpf_stacks **stacks, struct perfring_system *system,
		       struct pfr_bpf_rules *rules, struct perfring_error *error);
void pfr_bpf_stacks_free(struct pfr_bpf_stacks *stacks);

/*
 * Must see every message that has a stack, at a time when the system has had all earlier records.
 * The stack is valid until the next call. It is NULL if the message that filled the slot is
 * unknown.
 */
int pfr_bpf_stacks_take(struct pfr_bpf_stacks *stacks, const struct perfring_record *record,
			const struct pfr_bpf_view *view, const struct pfr_bpf_stack **stack,
			struct perfring_error *error);

#endif
