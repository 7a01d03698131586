// SPDX-License-Identifier: MIT
#include "file/writer.h"

#ifdef PFR_HAVE_ZSTD
#include <zstd.h>
#endif

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "file/header.h"
#include "file/io.h"
#include "stream/stream.h"

#define HIGHEST_COMPRESSION 19
#define FLUSH_SIZE ((size_t)256 << 10)
#define FLUSH_SPAN (100 * PFR_MILLISECOND)
/* perf takes a record that is up to a round late without complaint, so rounds are long. */
#define ROUND_SIZE (4 * PFR_MIB)
#define ROUND_SPAN PFR_SECOND

static int make(struct perfring_writer **writer, const struct perfring_writer_options *options,
		struct perfring_error *error)
{
	struct perfring_writer *made = calloc(1, sizeof(*made));

	*writer = made;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->output.fd = -1;

	const int ret = PFR_OPTIONS_LOAD(&made->options, options, error);
	const int level = made->options.compression;

	made->output.pipe = made->options.pipe;
	if (ret < 0 || level == 0)
		return ret;
	if (level < 0 || level > HIGHEST_COMPRESSION)
		return PFR_FAIL(error, EINVAL, "the compression level is %d, but must be 1 to %d",
				level, HIGHEST_COMPRESSION);
#ifdef PFR_HAVE_ZSTD
	made->zstd = ZSTD_createCCtx();
	if (!made->zstd)
		return PFR_NO_MEMORY(error);
	ZSTD_CCtx_setParameter(made->zstd, ZSTD_c_compressionLevel, level);
	return 0;
#else
	return PFR_NOT_BUILT(error, "a compressed recording", "zstd");
#endif
}

static int keep_if_good(struct perfring_writer **writer, int result)
{
	if (result < 0) {
		perfring_writer_free(*writer);
		*writer = NULL;
	}
	return result;
}

int perfring_writer_new(struct perfring_writer **writer, const char *path,
			const struct perfring_writer_options *options, struct perfring_error *error)
{
	const int ret = make(writer, options, error);

	return keep_if_good(writer,
			    ret < 0 ? ret : pfr_output_open(&(*writer)->output, path, error));
}

int perfring_writer_new_fd(struct perfring_writer **writer, int fd,
			   const struct perfring_writer_options *options,
			   struct perfring_error *error)
{
	const int ret = make(writer, options, error);

	return keep_if_good(writer,
			    ret < 0 ? ret : pfr_output_adopt(&(*writer)->output, fd, error));
}

void perfring_writer_free(struct perfring_writer *writer)
{
	if (!writer)
		return;
#ifdef PFR_HAVE_ZSTD
	ZSTD_freeCCtx(writer->zstd);
#endif
	pfr_output_close(&writer->output);
	free(writer->output.path);
	pfr_events_free(&writer->events);
	pfr_formats_free(&writer->formats);
	pfr_table_free(&writer->programs);
	pfr_table_free(&writer->ids_by_path);
	free(writer->records.items);
	free(writer->packed.items);
	free(writer->build_ids.items);
	free(writer->ending.items);
	free(writer);
}

/* Passes on the outcome of work that cannot be undone; after a failure the writer takes no more. */
static int outcome(const struct perfring_writer *writer, struct perfring_error *error)
{
	if (writer->failure.code == 0)
		return 0;
	return PFR_FAIL_FIXED(error, writer->failure.code, writer->failure.message);
}

static int check_write(struct perfring_writer *writer, int result)
{
	if (result >= 0)
		return 0;
	return PFR_FAIL(&writer->failure, -result, "cannot write %s: %s",
			writer->output.path ? writer->output.path : "the recording",
			strerror(-result));
}

int perfring_writer_add(struct perfring_writer *writer, const struct perfring_stream_event *event,
			struct perfring_error *error)
{
	if (writer->started)
		return PFR_FAIL_FIXED(error, EBUSY, "events are declared before the first record");

	const int index = pfr_events_add(&writer->events, event->attr, NULL, error);

	if (index < 0)
		return index;

	struct pfr_event *added = writer->events.all.items[index];

	for (size_t i = 0; i < event->id_count && !writer->failure.code; i++)
		pfr_events_add_id(&writer->events, (size_t)index, event->ids[i], &writer->failure);
	if (event->tracepoint && !writer->failure.code)
		pfr_formats_copy(&writer->formats, added, event->tracepoint, &writer->failure);
	pfr_name_event(added);
	return writer->failure.code ? outcome(writer, error) : index;
}

int perfring_writer_add_stream(struct perfring_writer *writer, const struct perfring_stream *stream,
			       struct perfring_error *error)
{
	int ret = 0;

	if (!stream->events.origin && stream->events.by_id.count == 0)
		return PFR_FAIL(error, EINVAL,
				"a capture's events are not final until it has a target; spawn or "
				"attach first");
	for (size_t i = 0; ret >= 0 && i < perfring_stream_event_count(stream); i++)
		ret = perfring_writer_add(writer, perfring_stream_event_at(stream, i), error);
	return PFR_MIN(ret, 0);
}

static int start(struct perfring_writer *writer, const struct perfring_origin *origin)
{
	const struct pfr_events *events = &writer->events;
	struct perfring_error *error = &writer->failure;
	struct pfr_builder bytes = { 0 };

	writer->started = true;
	writer->origin = writer->options.header ? writer->options.header->origin : origin;
	if (!events->first)
		return PFR_FAIL_FIXED(error, EINVAL,
				      "a recording needs an event: declare one first");
	if (events->all.count > 1 && !events->sample_id_at)
		return PFR_FAIL_FIXED(error, EINVAL,
				      "the samples of these events could not be told apart: give "
				      "each PERF_SAMPLE_IDENTIFIER");

	int ret = pfr_describe_start(writer, &bytes, error);

	if (ret == 0)
		ret = check_write(writer, bytes.failed ? -ENOMEM
						       : pfr_output_begin(&writer->output, &bytes));
	free(bytes.items);
	return ret < 0 ? ret : pfr_mappings_start(writer, error);
}

/* Each piece is flushed, since perf fails on a compressed record that unpacks to nothing. */
static void pack(struct perfring_writer *writer)
{
#ifdef PFR_HAVE_ZSTD
	const struct pfr_builder *records = &writer->records;
	struct pfr_builder *packed = &writer->packed;

	for (size_t at = 0; at < records->count; at += PFR_PACK_SIZE) {
		struct perf_event_header header = { .type = PFR_TOOL_COMPRESSED };
		unsigned char *room = pfr_build_room(packed, PERFRING_RECORD_SIZE_MAX);
		ZSTD_inBuffer in = { records->items + at,
				     PFR_MIN(PFR_PACK_SIZE, records->count - at) };
		ZSTD_outBuffer out = { room, PERFRING_RECORD_SIZE_MAX, sizeof(header) };

		if (!room || ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush) != 0) {
			packed->failed = true;
			return;
		}
		header.size = (uint16_t)out.pos;
		memcpy(room, &header, sizeof(header));
		packed->count += out.pos;
	}
#else
	(void)writer;
#endif
}

static void end_round(struct perfring_writer *writer, struct pfr_builder *out, bool last)
{
	static const struct perf_event_header round = { PFR_TOOL_FINISHED_ROUND, 0, sizeof(round) };

	writer->round_size += writer->records.count;
	/* A sample that waited for its deferred callchain may be late by any time. */
	if (!last &&
	    (writer->events.defers_callchains ||
	     (writer->round_size < ROUND_SIZE && writer->newest - writer->round_time < ROUND_SPAN)))
		return;
	pfr_build(out, &round, sizeof(round));
	writer->round_size = 0;
	writer->round_time = writer->newest;
}

/* What follows a file's data: the list of features, and at the end the build ids. */
static void list_features(struct perfring_writer *writer, struct pfr_builder *out, bool last)
{
	const struct pfr_disk_section *data = &writer->output.disk.data;

	if (last) {
		writer->features |= 1U << PFR_FEATURE_BUILD_ID;
		writer->sections[PFR_FEATURE_BUILD_ID] = (struct pfr_disk_section){
			data->offset + data->size + out->count +
				sizeof(*data) *
					(unsigned int)__builtin_popcountll(writer->features),
			writer->build_ids.count
		};
	}
	pfr_describe_features(writer, out);
	if (last)
		pfr_build(out, writer->build_ids.items, writer->build_ids.count);
}

static int flush(struct perfring_writer *writer, bool last)
{
	struct pfr_builder *out = writer->zstd ? &writer->packed : &writer->records;
	struct pfr_output *output = &writer->output;

	pfr_mappings_copy(writer);
	if (writer->zstd)
		pack(writer);
	end_round(writer, out, last);
	if (last)
		pfr_build(out, writer->ending.items, writer->ending.count);

	const size_t size = out->count;

	if (!output->pipe)
		list_features(writer, out, last);
	if (out->failed || writer->records.failed || writer->build_ids.failed ||
	    writer->ending.failed)
		return check_write(writer, -ENOMEM);

	int ret = 0;

	/* In a pipe, a file's build id comes before its mapping. */
	if (output->pipe) {
		ret = pfr_write(output->fd, writer->build_ids.items, writer->build_ids.count);
		writer->build_ids.count = 0;
	}
	if (ret == 0)
		ret = pfr_output_append(output, out, size, writer->features);
	writer->records.count = writer->packed.count = 0;
	writer->flushed_time = writer->newest;
	return check_write(writer, ret);
}

static const struct pfr_event *declared(const struct perfring_writer *writer,
					const struct perfring_record *record,
					struct perfring_error *error)
{
	if (record->event < writer->events.all.count)
		return writer->events.all.items[record->event];
	pfr_error_format(error, EINVAL, "event %u has not been declared", record->event);
	return NULL;
}

/* Whether a reader would give a record with this id to this event. */
static bool owns_id(const struct perfring_writer *writer, const struct pfr_event *event,
		    uint64_t id)
{
	if (writer->events.all.count == 1)
		return true;

	const struct perfring_layout *const *found = pfr_table_find(&writer->events.by_id, id);

	return found ? *found == &event->layout : id == 0 && &event->layout == writer->events.first;
}

int pfr_writer_put(struct perfring_writer *writer, const struct perfring_record *record,
		   const struct perfring_detail *detail, struct perfring_error *error)
{
	const struct pfr_event *event = writer->events.all.items[record->event];
	void *room = pfr_build_room(&writer->records, PERFRING_RECORD_SIZE_MAX);
	struct perfring_record copy = *record;

	if (!room)
		return PFR_NO_MEMORY(error);
	copy.attr = event->view.attr;
	if (!owns_id(writer, event, copy.id)) {
		if (event->ids.count == 0 && record->event > 0)
			return PFR_FAIL(error, EINVAL, "event %u needs an id, as one of several",
					record->event);
		copy.id = event->ids.count ? event->ids.items[0] : 0;
	}

	const int size =
		perfring_record_encode(&copy, detail, room, PERFRING_RECORD_SIZE_MAX, error);

	writer->records.count += (size_t)PFR_MAX(size, 0);
	return PFR_MIN(size, 0);
}

static bool same_layout(const struct perfring_attr *a, const struct perfring_attr *b)
{
	return a->sample_type == b->sample_type && a->sample_id_all == b->sample_id_all &&
	       a->read_format == b->read_format && a->branch_sample_type == b->branch_sample_type &&
	       a->sample_regs_user == b->sample_regs_user &&
	       a->sample_regs_intr == b->sample_regs_intr;
}

static int put(struct perfring_writer *writer, const struct perfring_record *record,
	       const struct perfring_detail *detail, bool as_it_is, struct perfring_error *error)
{
	struct perfring_record mapping;

	if (!declared(writer, record, error))
		return -EINVAL;
	if (writer->failure.code || (!writer->started && start(writer, record->origin) < 0))
		return outcome(writer, error);
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
		mapping = *record;
		record = &mapping;

		const int changed = pfr_mappings_note(writer, &mapping, error);

		if (changed < 0)
			return changed;
		as_it_is = as_it_is && !changed;
	}
	if (as_it_is) {
		pfr_build(&writer->records, record->header, record->size);
	} else {
		const int ret = pfr_writer_put(writer, record, detail, error);

		if (ret < 0)
			return ret;
	}
	writer->newest = PFR_MAX(writer->newest, record->time);
	/* The first record is flushed too: that puts the file in its place. */
	if (writer->records.count >= FLUSH_SIZE || writer->output.temporary ||
	    writer->newest - writer->flushed_time >= FLUSH_SPAN || writer->records.failed)
		flush(writer, false);
	return outcome(writer, error);
}

int perfring_writer_write(struct perfring_writer *writer, const struct perfring_record *record,
			  struct perfring_error *error)
{
	struct perfring_detail detail;

	if (record->type >= PFR_RECORD_TOOL_TYPES)
		return PFR_FAIL_FIXED(error, EINVAL, "only the kernel's records can be written");

	const struct pfr_event *event = declared(writer, record, error);

	if (!event)
		return -EINVAL;
	if (record->size % 8 == 0 && same_layout(record->attr, event->view.attr) &&
	    owns_id(writer, event, record->id))
		return put(writer, record, NULL, true, error);
	perfring_record_detail(record, &detail);
	return put(writer, record, &detail, false, error);
}

int perfring_writer_encode(struct perfring_writer *writer, const struct perfring_record *record,
			   const struct perfring_detail *detail, struct perfring_error *error)
{
	return put(writer, record, detail, false, error);
}

int perfring_writer_flush(struct perfring_writer *writer, struct perfring_error *error)
{
	if (!writer->failure.code && writer->records.count > 0)
		flush(writer, false);
	return outcome(writer, error);
}

int perfring_writer_finish(struct perfring_writer *writer, struct perfring_error *error)
{
	struct pfr_output *output = &writer->output;

	if (writer->failure.code || (!writer->started && start(writer, NULL) < 0) ||
	    flush(writer, true) < 0 ||
	    (!output->pipe && check_write(writer, pfr_write_at(output->fd, &(uint32_t){ 1 }, 4,
							       writer->finished_at)) < 0) ||
	    check_write(writer, pfr_output_close(output)) < 0)
		return outcome(writer, error);
	pfr_error_set(&writer->failure, EBADF, "the recording has been finished");
	return 0;
}
