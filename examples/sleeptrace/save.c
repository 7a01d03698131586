// SPDX-License-Identifier: MIT
#include "save.h"

#include <errno.h>

#define DUMP ((uint64_t)PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

int save_events(struct perfring_writer *writer, const struct perfring_stream *stream,
		struct perfring_error *error)
{
	int ret = 0;

	for (size_t i = 0; ret >= 0 && i < perfring_stream_event_count(stream); i++) {
		struct perfring_stream_event event = *perfring_stream_event_at(stream, i);
		struct perfring_attr attr = *event.attr;

		if (attr.sample_type & DUMP) {
			attr.sample_type &= ~DUMP;
			attr.sample_regs_user = 0;
			attr.sample_stack_user = 0;
			attr.exclude_callchain_user = 0;
		}
		event.attr = &attr;
		ret = perfring_writer_add(writer, &event, error);
	}
	return ret;
}

int save_record(struct perfring_writer *writer, struct perfring_system *system,
		struct perfring_record record, uint64_t now, struct perfring_error *error)
{
	const bool has_dump = record.type == PERF_RECORD_SAMPLE && record.attr->sample_type & DUMP;
	const struct perfring_stack *stack;
	struct perfring_callchain unwound;
	struct perfring_detail detail;

	if (!has_dump && record.time == now)
		return perfring_writer_write(writer, &record, error);
	perfring_record_detail(&record, &detail);
	if (has_dump) {
		int ret = perfring_system_stack(system, &record, &stack, error);

		if (ret == 0)
			ret = perfring_system_callchain(system, stack, record.pid, &unwound, error);
		if (ret == 0)
			record.sample.callchain = unwound;
		else if (ret != -ENOENT)
			return ret;
	}
	/* A late record is saved at the time that the join took it, so a replay gives the same. */
	record.time = now;
	return perfring_writer_encode(writer, &record, &detail, error);
}
