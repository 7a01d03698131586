/* SPDX-License-Identifier: MIT */
/* Unwinds the registers and stack in a message, as the sample that perf would have made of them. */
#ifndef PFR_TRACER_BPF_DUMP_H
#define PFR_TRACER_BPF_DUMP_H

#include <perfring/stack.h>

#include "tracer/bpf/message.h"

struct pfr_dumps;

int pfr_dumps_new(struct pfr_dumps **dumps, struct perfring_error *error);
void pfr_dumps_free(struct pfr_dumps *dumps);

/* `record` is the one that holds the message. The stack has only user frames. */
int pfr_dumps_unwind(struct pfr_dumps *dumps, struct perfring_system *system,
		     const struct perfring_record *record, const struct pfr_bpf_view *view,
		     const struct perfring_stack **stack, struct perfring_error *error);

#endif
