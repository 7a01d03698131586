/* SPDX-License-Identifier: MIT */
/* A checked view of what the kernel's half has sent. */
#ifndef PFR_TRACER_BPF_MESSAGE_H
#define PFR_TRACER_BPF_MESSAGE_H

#include <perfring/record.h>

#include "tracer/bpf/protocol.h"

/* The parts after `message` are NULL unless its flags announce them. */
struct pfr_bpf_view {
	const struct pfr_bpf_message *message;
	const struct pfr_bpf_body *body;
	const uint64_t *kernel_frames;
	const struct pfr_bpf_step *steps;
	const uint64_t *registers;
	const uint8_t *dump;
};

/* `header` is 8-byte aligned, and has `header->size` bytes. Fails with -EBADMSG. */
int pfr_bpf_message_decode(struct pfr_bpf_view *view, const struct perf_event_header *header,
			   struct perfring_error *error);

#endif
