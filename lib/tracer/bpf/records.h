/* SPDX-License-Identifier: MIT */
/*
 * Turns messages into records that stand alone: a sample with its whole callchain and a payload, or
 * a SWITCH. Those are what the join takes, and what a recording holds.
 */
#ifndef PFR_TRACER_BPF_RECORDS_H
#define PFR_TRACER_BPF_RECORDS_H

#include "tracer/bpf/stacks.h"
#include "tracer/trace.h"

struct pfr_bpf_records;

/* Adds the events of those records to the trace's capture. */
int pfr_bpf_records_new(struct pfr_bpf_records **records, struct pfr_trace *trace,
			struct perfring_error *error);
void pfr_bpf_records_free(struct pfr_bpf_records *records);

/* Takes the events' layouts, which are final once the capture has a target. */
int pfr_bpf_records_prepare(struct pfr_bpf_records *records, struct perfring_error *error);

/*
 * Replaces `record`, which holds `message`. `stack` may be NULL. The new record is valid until the
 * next call.
 */
int pfr_bpf_records_make(struct pfr_bpf_records *records, struct perfring_record *record,
			 const struct pfr_bpf_message *message, const struct pfr_bpf_stack *stack,
			 struct perfring_error *error);

#endif
