// SPDX-License-Identifier: MIT
#include "tracer/bpf/message.h"

#include "base/error.h"

_Static_assert(sizeof(struct pfr_bpf_record) == PFR_BPF_LINE, "a message fills one line");

static int malformed(const char *why, struct perfring_error *error)
{
	return PFR_FAIL(error, EBADMSG, "a message from the BPF programs is malformed: %s", why);
}

static int decode_body(struct pfr_bpf_view *view, const uint8_t *bytes, size_t size,
		       struct perfring_error *error)
{
	const struct pfr_bpf_body *body = (const void *)bytes;

	if (size < sizeof(*body))
		return malformed("it lacks its body", error);
	if (body->kernel_depth > PFR_BPF_KERNEL_DEPTH || body->user_depth > PFR_BPF_USER_DEPTH)
		return malformed("its stack is too deep", error);

	const bool has_dump = view->message->flags & PFR_BPF_HAS_DUMP;
	const size_t steps_at = sizeof(*body) + body->kernel_depth * sizeof(uint64_t);
	const size_t registers_at = steps_at + body->user_depth * sizeof(struct pfr_bpf_step);
	const size_t dump_at = registers_at + PFR_BPF_REGISTERS * sizeof(uint64_t);

	if (size < (has_dump ? dump_at + body->dump_size : registers_at))
		return malformed("its parts do not fit it", error);
	if (has_dump && (body->dump_size > PFR_BPF_DUMP_LIMIT || body->user_depth == 0))
		return malformed("its dump is too large, or follows no walk", error);
	view->body = body;
	view->kernel_frames = (const void *)(body + 1);
	view->steps = (const void *)(bytes + steps_at);
	if (has_dump) {
		view->registers = (const void *)(bytes + registers_at);
		view->dump = bytes + dump_at;
	}
	return 0;
}

int pfr_bpf_message_decode(struct pfr_bpf_view *view, const struct perf_event_header *header,
			   struct perfring_error *error)
{
	const struct pfr_bpf_record *record = (const void *)header;

	if (header->size < sizeof(*record))
		return malformed("it is too short", error);
	if (record->message.kind > PFR_BPF_WAKE_UP || record->message.slot >= PFR_BPF_SLOTS)
		return malformed("its kind or its slot is unknown", error);
	*view = (struct pfr_bpf_view){ .message = &record->message };
	if (record->message.flags & PFR_BPF_HAS_BODY)
		return decode_body(view, (const uint8_t *)(record + 1),
				   header->size - sizeof(*record), error);
	if (record->message.flags & (PFR_BPF_FILLS_SLOT | PFR_BPF_HAS_DUMP))
		return malformed("it lacks its body", error);
	return 0;
}
