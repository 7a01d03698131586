/* SPDX-License-Identifier: MIT */
/*
 * Turns messages into records that stand alone: a sample with its whole callchain and a payload, or
 * a SWITCH. Those are what the join takes, and what a recording holds.
 */
#ifndef PFR_TRACER_BPF_RECORDS_H
#define PFR_TRACER_BPF_RECORDS_H

#include <perfring/stream.h>

#include "sleep/payload.h"
#include "tracer/bpf/stacks.h"

struct pfr_bpf_records;

/* Makes `attr` the event of one kind of those records. */
void pfr_bpf_records_attr(struct perfring_attr *attr, enum pfr_payload_event kind);

/* Takes the indexes of the two events in `stream`. That of wake-ups is used only if any comes. */
int pfr_bpf_records_new(struct pfr_bpf_records **records, const struct perfring_stream *stream,
			size_t switches, size_t wake_ups, struct perfring_error *error);
void pfr_bpf_records_free(struct pfr_bpf_records *records);

/*
 * Replaces `record`, which holds `message`. `stack` may be NULL. The new record is valid until the
 * next call.
 */
int pfr_bpf_records_make(struct pfr_bpf_records *records, struct perfring_record *record,
			 const struct pfr_bpf_message *message, const struct pfr_bpf_stack *stack,
			 struct perfring_error *error);

#endif
