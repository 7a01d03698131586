// SPDX-License-Identifier: MIT
#include "save.h"

#include <stdlib.h>

#include <perfring/file.h>

#include "failure.h"
#include "stall.h"

#define STACK_DUMP ((uint64_t)PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct recording {
	struct perfring_writer *writer;
	struct perfring_system *system;
};

int save_open(struct recording **recording, const char *path, char **command_line,
	      struct perfring_system *system, struct perfring_error *error)
{
	const struct perfring_writer_options options = { sizeof(options),
							 .command_line = command_line };
	struct recording *made = malloc(sizeof(*made));

	if (!made)
		return out_of_memory(error);
	made->system = system;
	stall_enter();

	const int ret = perfring_writer_new(&made->writer, path, &options, error);

	stall_leave();
	if (ret < 0) {
		free(made);
		return ret;
	}
	*recording = made;
	return 0;
}

void save_free(struct recording *recording)
{
	if (!recording)
		return;
	perfring_writer_free(recording->writer);
	free(recording);
}

int save_events(struct recording *recording, const struct perfring_stream *stream,
		struct perfring_error *error)
{
	for (size_t i = 0; i < perfring_stream_event_count(stream); i++) {
		struct perfring_stream_event event = *perfring_stream_event_at(stream, i);
		struct perfring_attr attr = *event.attr;

		if (attr.sample_type & STACK_DUMP) {
			attr.sample_type &= ~STACK_DUMP;
			attr.sample_regs_user = 0;
			attr.sample_stack_user = 0;
			attr.exclude_callchain_user = 0;
		}
		event.attr = &attr;

		const int ret = perfring_writer_add(recording->writer, &event, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static bool has_stack_dump(const struct perfring_record *record)
{
	return record->type == PERF_RECORD_SAMPLE && record->attr->sample_type & STACK_DUMP;
}

/* Gives a sample the callchain that its stack dump unwinds to. */
static int unwind(struct perfring_system *system, struct perfring_record *sample,
		  struct perfring_error *error)
{
	const struct perfring_stack *stack;
	struct perfring_callchain unwound;
	int ret = perfring_system_stack(system, sample, &stack, error);

	if (ret < 0)
		return ret;
	ret = perfring_system_callchain(system, stack, sample->pid, &unwound, error);
	/* With a frame that has no address in the process, the kernel's own callchain stays. */
	if (ret == -ENOENT)
		return 0;
	if (ret < 0)
		return ret;
	sample->sample.callchain = unwound;
	return 0;
}

static int save_changed(struct recording *recording, struct perfring_record record, uint64_t now,
			struct perfring_error *error)
{
	struct perfring_detail detail;
	int ret;

	perfring_record_detail(&record, &detail);
	if (has_stack_dump(&record)) {
		ret = unwind(recording->system, &record, error);
		if (ret < 0)
			return ret;
	}
	/* A late record is saved at the time that the join took it, so a replay gives the same. */
	record.time = now;
	stall_enter();
	ret = perfring_writer_encode(recording->writer, &record, &detail, error);
	stall_leave();
	return ret;
}

int save_record(struct recording *recording, const struct perfring_record *record, uint64_t now,
		struct perfring_error *error)
{
	if (has_stack_dump(record) || record->time != now)
		return save_changed(recording, *record, now, error);
	stall_enter();

	const int ret = perfring_writer_write(recording->writer, record, error);

	stall_leave();
	return ret;
}

int save_finish(struct recording *recording, struct perfring_error *error)
{
	stall_enter();

	const int ret = perfring_writer_finish(recording->writer, error);

	stall_leave();
	return ret;
}
