// SPDX-License-Identifier: MIT
/* Pipe mode. All that a file has in its header comes as records, before those of the kernel. */
#include <stdio.h>

#include "base/error.h"
#include "file/write/mode.h"
#include "file/write/tracing.h"

struct pipe {
	char boot_id[sizeof(((struct pfr_disk_version *)NULL)->boot_id)];
};

/* A record is what is added between these two. Returns where it starts. */
static size_t open_record(struct pfr_builder *out)
{
	const size_t start = out->count;

	pfr_build_zeros(out, sizeof(struct perf_event_header));
	return start;
}

/* Takes the record back, and returns false, if it has become too long. */
static bool close_record(struct pfr_builder *out, size_t start, enum pfr_tool_type type)
{
	pfr_build_padding(out, start, 8);

	const size_t size = out->count - start;
	const struct perf_event_header header = { .type = type, .size = (uint16_t)size };

	if (size > PERFRING_RECORD_SIZE_MAX) {
		out->count = start;
		return false;
	}
	pfr_build_at(out, start, &header, sizeof(header));
	return true;
}

/* The feature with all the names may not fit a record, so each event also gets one of these. */
static void build_name_update(struct pfr_builder *out, const struct pfr_event *event)
{
	const size_t start = open_record(out);

	pfr_build_u64(out, PFR_UPDATE_NAME);
	pfr_build_u64(out, event->view.ids[0]);
	pfr_build_text(out, event->view.attr->name, 8);
	close_record(out, start, PFR_TOOL_EVENT_UPDATE);
}

static int build_events(struct pfr_builder *out, const struct pfr_description *description,
			struct perfring_error *error)
{
	for (size_t i = 0; i < pfr_events_count(description->events); i++) {
		const struct pfr_event *event = pfr_events_at(description->events, i);
		const size_t start = open_record(out);

		pfr_build_attr(out, event, description->attr_size);
		pfr_build_event_ids(out, event);
		if (!close_record(out, start, PFR_TOOL_ATTR))
			return PFR_FAIL(
				error, E2BIG,
				"%s has %zu descriptors, too many for pipe mode: write a file",
				event->view.attr->name, event->view.id_count);
		if (event->view.id_count > 0)
			build_name_update(out, event);
	}
	return 0;
}

static void build_feature_record(struct pfr_builder *out, const struct pfr_description *description,
				 enum pfr_feature feature)
{
	const size_t start = open_record(out);

	pfr_build_u64(out, feature);

	const size_t contents_at = out->count;

	pfr_build_feature(out, description, feature);
	if (out->count > contents_at)
		close_record(out, start, PFR_TOOL_FEATURE);
	else
		out->count = start;
}

/* Tracing data can be longer than a record, so it follows one that holds only its size. */
static void build_tracing_record(struct pfr_builder *out, const struct pfr_tracepoints *tracepoints)
{
	if (tracepoints->all.count == 0)
		return;

	const size_t start = open_record(out);
	const size_t size_at = out->count;

	pfr_build_u32(out, 0);
	close_record(out, start, PFR_TOOL_TRACING_DATA);

	const size_t data_at = out->count;

	pfr_tracing_build(out, tracepoints);
	pfr_build_padding(out, data_at, 8);

	const uint32_t size = (uint32_t)(out->count - data_at);

	pfr_build_at(out, size_at, &size, sizeof(size));
}

static int build_start(struct pfr_builder *out, const struct pfr_description *description,
		       struct perfring_error *error)
{
	pfr_build_u64(out, PFR_FILE_MAGIC);
	pfr_build_u64(out, PFR_PIPE_HEADER_SIZE);

	const int ret = build_events(out, description, error);

	if (ret < 0)
		return ret;
	for (unsigned int feature = 0; feature < PFR_WRITTEN_FEATURE_LIMIT; feature++)
		if (feature != PFR_FEATURE_TRACING_DATA)
			build_feature_record(out, description, feature);
	build_tracing_record(out, description->tracepoints);
	return 0;
}

/* Writes what has been built, and empties the builder. */
static int write_out(struct pfr_output *output, struct pfr_builder *out,
		     struct perfring_error *error)
{
	const size_t size = out->count;

	if (out->failed)
		return PFR_NO_MEMORY(error);
	out->count = 0;
	return pfr_output_write(output, out->items, size, error);
}

static int begin(void **state, struct pfr_output *output, const struct pfr_description *description,
		 struct perfring_error *error)
{
	struct pipe *pipe = malloc(sizeof(*pipe));
	struct pfr_builder out = { 0 };

	*state = pipe;
	if (!pipe)
		return PFR_NO_MEMORY(error);
	snprintf(pipe->boot_id, sizeof(pipe->boot_id), "%s", description->header->origin->boot_id);

	int ret = build_start(&out, description, error);

	if (ret >= 0)
		ret = write_out(output, &out, error);
	free(out.items);
	return ret;
}

/* A pipe cannot go back to its VERSION feature, so it ends with another. */
static void build_ending(struct pfr_builder *out, const struct pipe *pipe)
{
	const size_t start = open_record(out);

	pfr_build_u64(out, PFR_FEATURE_VERSION);
	pfr_build_version(out, pipe->boot_id, true);
	close_record(out, start, PFR_TOOL_FEATURE);
}

static int append(void *state, struct pfr_output *output, const struct pfr_batch *batch,
		  struct perfring_error *error)
{
	/* A file's build id must come before its mapping. */
	const int ret = write_out(output, batch->build_ids, error);

	if (ret < 0)
		return ret;
	if (batch->is_last)
		build_ending(batch->records, state);
	return write_out(output, batch->records, error);
}

/* Before 6.6, perf took the ids to start where its own attr would end. */
const struct pfr_mode pfr_pipe_mode = { .least_attr_size = 128, .begin = begin, .append = append };
