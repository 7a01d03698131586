// SPDX-License-Identifier: MIT
/* A recording that is being written: gathers records, and decides when they are flushed. */
#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/owner.h"
#include "file/write/build_ids.h"
#include "file/write/compress.h"
#include "file/write/encode.h"
#include "file/write/kernel.h"
#include "file/write/machine.h"
#include "file/write/mode.h"
#include "file/write/programs.h"
#include "stream/source.h"

#define FLUSH_SIZE ((size_t)256 << 10)
#define FLUSH_SPAN (100 * PFR_MILLISECOND)
/* perf takes a record that is up to a round late without complaint, so rounds are long. */
#define ROUND_SIZE (4 * PFR_MIB)
#define ROUND_SPAN PFR_SECOND

struct perfring_writer {
	struct pfr_owner owner;
	struct perfring_writer_options options;
	struct perfring_error failure; /* once it is set, every call fails with it */
	struct pfr_output *output;
	struct pfr_events events;
	struct pfr_tracepoints tracepoints;

	/* These are set by the first record. */
	const struct pfr_mode *mode;
	void *mode_state;
	const struct perfring_origin *origin; /* of records that are copied; else NULL */
	size_t copied_id_count;		      /* of its build ids, which can grow */
	struct pfr_programs *programs;	      /* for records of this machine; else NULL */

	struct pfr_builder records, build_ids; /* not yet written */
	struct pfr_compressor *compressor;     /* may be NULL */
	struct pfr_builder compressed;

	bool has_flushed;
	uint64_t newest; /* the latest time of any record */
	uint64_t newest_at_flush, newest_at_round;
	size_t round_size;
};

static int set_up(struct perfring_writer *writer, const struct perfring_writer_options *options,
		  struct perfring_error *error)
{
	int ret = PFR_OPTIONS_LOAD(&writer->options, options, error);

	if (ret < 0)
		return ret;
	ret = pfr_owner_claim(&writer->owner, error);
	if (ret < 0 || writer->options.compression == 0)
		return ret;
	return pfr_compressor_new(&writer->compressor, writer->options.compression, error);
}

/* Writes to `path`, or to `fd` if that is NULL. */
static int new_writer(struct perfring_writer **writer, const char *path, int fd,
		      const struct perfring_writer_options *options, struct perfring_error *error)
{
	struct perfring_writer *made = calloc(1, sizeof(*made));

	*writer = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);

	int ret = set_up(made, options, error);

	if (ret < 0)
		goto fail;
	ret = path ? pfr_output_new(&made->output, path, error)
		   : pfr_output_new_fd(&made->output, fd, error);
	if (ret < 0)
		goto fail;
	*writer = made;
	return 0;
fail:
	perfring_writer_free(made);
	return ret;
}

int perfring_writer_new(struct perfring_writer **writer, const char *path,
			const struct perfring_writer_options *options, struct perfring_error *error)
{
	return new_writer(writer, path, -1, options, error);
}

int perfring_writer_new_fd(struct perfring_writer **writer, int fd,
			   const struct perfring_writer_options *options,
			   struct perfring_error *error)
{
	return new_writer(writer, NULL, fd, options, error);
}

void perfring_writer_free(struct perfring_writer *writer)
{
	if (!writer)
		return;
	pfr_output_free(writer->output);
	pfr_compressor_free(writer->compressor);
	pfr_programs_free(writer->programs);
	pfr_events_free(&writer->events);
	pfr_tracepoints_free(&writer->tracepoints);
	free(writer->mode_state);
	free(writer->records.items);
	free(writer->build_ids.items);
	free(writer->compressed.items);
	free(writer);
}

/* Work that cannot be undone puts its error into `failure`. This passes that on. */
static int report_failure(const struct perfring_writer *writer, struct perfring_error *error)
{
	return PFR_FAIL_FIXED(error, writer->failure.code, writer->failure.message);
}

static PFR_ALWAYS_INLINE int check_usable(const struct perfring_writer *writer,
					  struct perfring_error *error)
{
	const int ret = pfr_owner_check(&writer->owner, "writer", error);

	if (ret < 0)
		return ret;
	return writer->failure.code ? report_failure(writer, error) : 0;
}

static int copy_tracepoint(struct perfring_writer *writer, struct pfr_event *event,
			   const struct perfring_tracepoint *tracepoint,
			   struct perfring_error *error)
{
	const struct perfring_tracepoint_source *source = perfring_tracepoint_format(tracepoint);
	const uint64_t id = perfring_tracepoint_id(tracepoint);

	if (source->big_endian != PFR_HOST_IS_BIG_ENDIAN)
		return PFR_FAIL_FIXED(error, EOPNOTSUPP,
				      "tracepoints of the other byte order cannot be written");

	const int ret = pfr_tracepoints_add(&writer->tracepoints, id, source, error);

	event->view.tracepoint = pfr_tracepoints_find(&writer->tracepoints, id);
	return ret;
}

/* Gives event `index` all of `original` but its attr. */
static int complete_event(struct perfring_writer *writer, size_t index,
			  const struct perfring_stream_event *original,
			  struct perfring_error *error)
{
	struct pfr_event *event = pfr_events_at(&writer->events, index);
	int ret;

	for (size_t i = 0; i < original->id_count; i++) {
		ret = pfr_events_add_id(&writer->events, index, original->ids[i], error);
		if (ret < 0)
			return ret;
	}
	if (original->tracepoint) {
		ret = copy_tracepoint(writer, event, original->tracepoint, error);
		if (ret < 0)
			return ret;
	}
	pfr_event_name_by_default(event);
	return 0;
}

int perfring_writer_add(struct perfring_writer *writer, const struct perfring_stream_event *event,
			struct perfring_error *error)
{
	const int ret = check_usable(writer, error);

	if (ret < 0)
		return ret;
	if (writer->mode)
		return PFR_FAIL_FIXED(error, EBUSY, "events are declared before the first record");

	const int index = pfr_events_add(&writer->events, event->attr, NULL, error);

	if (index < 0)
		return index;
	if (complete_event(writer, (size_t)index, event, &writer->failure) < 0)
		return report_failure(writer, error);
	return index;
}

int perfring_writer_add_stream(struct perfring_writer *writer, const struct perfring_stream *stream,
			       struct perfring_error *error)
{
	int ret = check_usable(writer, error);

	if (ret < 0)
		return ret;
	if (pfr_stream_awaits_target(stream))
		return PFR_FAIL(error, EINVAL,
				"a capture's events are not final until it has a target; spawn or "
				"attach first");
	for (size_t i = 0; i < perfring_stream_event_count(stream); i++) {
		ret = perfring_writer_add(writer, perfring_stream_event_at(stream, i), error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int check_events(const struct pfr_events *events, struct perfring_error *error)
{
	if (pfr_events_count(events) == 0)
		return PFR_FAIL_FIXED(error, EINVAL,
				      "a recording needs an event: declare one first");
	if (!pfr_events_can_tell_samples_apart(events))
		return PFR_FAIL_FIXED(error, EINVAL,
				      "the samples of these events could not be told apart: give "
				      "each PERF_SAMPLE_IDENTIFIER");
	return 0;
}

static int write_start(struct perfring_writer *writer, const struct perfring_header *header,
		       struct perfring_error *error)
{
	const char *const *command_line = (const char *const *)writer->options.command_line;
	const struct pfr_description description = {
		.header = header,
		.command_line = command_line ? command_line : header->command_line,
		.events = &writer->events,
		.tracepoints = &writer->tracepoints,
		.attr_size = pfr_shortest_attr_size(&writer->events, writer->mode->least_attr_size),
		.compression = writer->options.compression,
	};

	return writer->mode->begin(&writer->mode_state, writer->output, &description, error);
}

static bool samples_kernel(const struct pfr_events *events)
{
	for (size_t i = 0; i < pfr_events_count(events); i++)
		if (!pfr_events_at(events, i)->view.attr->exclude_kernel)
			return true;
	return false;
}

static int start_on_this_machine(struct perfring_writer *writer, struct perfring_error *error)
{
	struct pfr_machine machine;

	pfr_machine_describe(&machine, &pfr_events_first(&writer->events)->attr);

	int ret = write_start(writer, &machine.header, error);

	if (ret < 0)
		return ret;
	ret = pfr_programs_new(&writer->programs, &writer->events, &writer->records,
			       &writer->build_ids, error);
	if (ret < 0 || !samples_kernel(&writer->events))
		return ret;
	ret = pfr_build_kernel_id(&writer->build_ids, error);
	if (ret < 0)
		return ret;
	return pfr_build_kernel_mappings(&writer->records, &writer->events, error);
}

/* `origin` is that of the first record. */
static int start(struct perfring_writer *writer, const struct perfring_origin *origin,
		 struct perfring_error *error)
{
	const struct perfring_header only_origin = { .origin = origin };
	const struct perfring_header *header =
		writer->options.header ? writer->options.header : &only_origin;
	const bool is_pipe_mode = writer->options.pipe || !pfr_output_can_seek(writer->output);
	const int ret = check_events(&writer->events, error);

	if (ret < 0)
		return ret;
	writer->mode = is_pipe_mode ? &pfr_pipe_mode : &pfr_file_mode;
	writer->origin = header->origin;
	if (writer->origin)
		return write_start(writer, header, error);
	return start_on_this_machine(writer, error);
}

static void copy_new_build_ids(struct perfring_writer *writer)
{
	const struct perfring_origin *origin = writer->origin;

	while (origin && writer->copied_id_count < origin->file_count)
		pfr_build_id_record(&writer->build_ids, &origin->files[writer->copied_id_count++]);
}

static bool is_round_over(const struct perfring_writer *writer)
{
	/* A sample that waited for its deferred callchain may be late by any time. */
	if (pfr_events_defer_callchains(&writer->events))
		return false;
	return writer->round_size >= ROUND_SIZE ||
	       writer->newest - writer->newest_at_round >= ROUND_SPAN;
}

static void end_round(struct perfring_writer *writer, struct pfr_builder *out)
{
	static const struct perf_event_header round = { PFR_TOOL_FINISHED_ROUND, 0, sizeof(round) };

	pfr_build(out, &round, sizeof(round));
	writer->round_size = 0;
	writer->newest_at_round = writer->newest;
}

static int flush(struct perfring_writer *writer, bool is_last, struct perfring_error *error)
{
	struct pfr_batch batch = { &writer->records, &writer->build_ids, is_last };

	copy_new_build_ids(writer);
	if (writer->records.failed || writer->build_ids.failed)
		return PFR_NO_MEMORY(error);
	writer->round_size += writer->records.count;
	if (writer->compressor) {
		pfr_compress(writer->compressor, &writer->records, &writer->compressed);
		writer->records.count = 0;
		batch.records = &writer->compressed;
	}
	if (is_last || is_round_over(writer))
		end_round(writer, batch.records);

	const int ret = writer->mode->append(writer->mode_state, writer->output, &batch, error);

	if (ret < 0)
		return ret;
	writer->has_flushed = true;
	writer->newest_at_flush = writer->newest;
	return pfr_output_publish(writer->output, error);
}

/* The first record is flushed at once, since that puts the file in its place. */
static bool is_flush_due(const struct perfring_writer *writer)
{
	return writer->records.count >= FLUSH_SIZE || writer->records.failed ||
	       writer->newest - writer->newest_at_flush >= FLUSH_SPAN || !writer->has_flushed;
}

/* Checks that a record can be written, and starts the recording if it is the first. */
static PFR_ALWAYS_INLINE int begin_record(struct perfring_writer *writer,
					  const struct perfring_record *record,
					  struct perfring_error *error)
{
	const int ret = check_usable(writer, error);

	if (ret < 0)
		return ret;
	if (record->event >= pfr_events_count(&writer->events))
		return PFR_FAIL(error, EINVAL, "event %u has not been declared", record->event);
	if (!writer->mode && start(writer, record->origin, &writer->failure) < 0)
		return report_failure(writer, error);
	return 0;
}

static PFR_ALWAYS_INLINE int end_record(struct perfring_writer *writer,
					const struct perfring_record *record,
					struct perfring_error *error)
{
	writer->newest = PFR_MAX(writer->newest, record->time);
	if (is_flush_due(writer) && flush(writer, false, &writer->failure) < 0)
		return report_failure(writer, error);
	return 0;
}

static bool have_same_layout(const struct perfring_attr *a, const struct perfring_attr *b)
{
	return a->sample_type == b->sample_type && a->sample_id_all == b->sample_id_all &&
	       a->read_format == b->read_format && a->branch_sample_type == b->branch_sample_type &&
	       a->sample_regs_user == b->sample_regs_user &&
	       a->sample_regs_intr == b->sample_regs_intr;
}

/* Whether the bytes that a record was decoded from are right for this recording. */
static PFR_ALWAYS_INLINE bool can_copy_bytes(const struct perfring_writer *writer,
					     const struct perfring_record *record)
{
	const struct pfr_event *event = pfr_events_at(&writer->events, record->event);

	return record->size % 8 == 0 && have_same_layout(record->attr, event->view.attr) &&
	       pfr_event_owns_id(&writer->events, event, record->id);
}

static bool is_mapping_on_this_machine(const struct perfring_writer *writer,
				       const struct perfring_record *record)
{
	return (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
	       writer->programs;
}

/* Adds a record that has been decoded. With `is_changed`, its bytes no longer hold. */
static PFR_ALWAYS_INLINE int add_decoded(struct perfring_writer *writer,
					 const struct perfring_record *record, bool is_changed,
					 struct perfring_error *error)
{
	struct perfring_detail detail;

	if (!is_changed && can_copy_bytes(writer, record)) {
		pfr_build(&writer->records, record->header, record->size);
		return 0;
	}
	perfring_record_detail(record, &detail);
	return pfr_build_record(&writer->records, &writer->events, record, &detail, error);
}

static int add_decoded_mapping(struct perfring_writer *writer, struct perfring_record mapping,
			       struct perfring_error *error)
{
	const int is_changed = pfr_programs_add_mapping(writer->programs, &mapping, error);

	return is_changed < 0 ? is_changed : add_decoded(writer, &mapping, is_changed, error);
}

int perfring_writer_write(struct perfring_writer *writer, const struct perfring_record *record,
			  struct perfring_error *error)
{
	if (record->type >= PFR_RECORD_TOOL_TYPES)
		return PFR_FAIL_FIXED(error, EINVAL, "only the kernel's records can be written");

	int ret = begin_record(writer, record, error);

	if (ret < 0)
		return ret;
	if (is_mapping_on_this_machine(writer, record))
		ret = add_decoded_mapping(writer, *record, error);
	else
		ret = add_decoded(writer, record, false, error);
	if (ret < 0)
		return ret;
	return end_record(writer, record, error);
}

int perfring_writer_encode(struct perfring_writer *writer, const struct perfring_record *record,
			   const struct perfring_detail *detail, struct perfring_error *error)
{
	struct perfring_record mapping;
	int ret = begin_record(writer, record, error);

	if (ret < 0)
		return ret;
	if (is_mapping_on_this_machine(writer, record)) {
		mapping = *record;
		ret = pfr_programs_add_mapping(writer->programs, &mapping, error);
		if (ret < 0)
			return ret;
		record = &mapping;
	}
	ret = pfr_build_record(&writer->records, &writer->events, record, detail, error);
	if (ret < 0)
		return ret;
	return end_record(writer, record, error);
}

int perfring_writer_flush(struct perfring_writer *writer, struct perfring_error *error)
{
	const int ret = check_usable(writer, error);

	if (ret < 0 || writer->records.count == 0)
		return ret;
	return flush(writer, false, &writer->failure) < 0 ? report_failure(writer, error) : 0;
}

static int finish(struct perfring_writer *writer, struct perfring_error *error)
{
	int ret = writer->mode ? 0 : start(writer, NULL, error);

	if (ret < 0)
		return ret;
	ret = flush(writer, true, error);
	if (ret < 0)
		return ret;
	return pfr_output_close(writer->output, error);
}

int perfring_writer_finish(struct perfring_writer *writer, struct perfring_error *error)
{
	const int ret = check_usable(writer, error);

	if (ret < 0)
		return ret;
	if (finish(writer, &writer->failure) < 0)
		return report_failure(writer, error);
	pfr_error_set(&writer->failure, EBADF, "the recording has been finished");
	return 0;
}
