// SPDX-License-Identifier: MIT
#include "file/read/tool.h"

#include "file/read/fields.h"
#include "file/read/limits.h"

/* Where features are stored as record types, the type is the feature's number plus this. */
#define VENDOR_FEATURE_BASE 66U

struct pfr_tool_reader {
	struct pfr_header *header;
	struct pfr_catalog *catalog;
	/* simpleperf splits a long record into pieces. Only tracing data is put together again. */
	PFR_VECTOR(uint8_t) pieces;
	bool is_skipping_pieces;
};

int pfr_tool_reader_new(struct pfr_tool_reader **reader, const struct pfr_recording *recording,
			struct perfring_error *error)
{
	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return PFR_NO_MEMORY(error);
	(*reader)->header = recording->header;
	(*reader)->catalog = recording->catalog;
	return 0;
}

void pfr_tool_reader_free(struct pfr_tool_reader *reader)
{
	if (!reader)
		return;
	free(reader->pieces.items);
	free(reader);
}

static bool is_vendor_feature(const struct pfr_input *input, uint32_t type)
{
	return type > PFR_TOOL_FINISHED_ROUND && pfr_input_has_vendor_types(input);
}

const char *pfr_tool_type_name(const struct pfr_input *input, uint32_t type)
{
	static const char *const names[] = {
		"ATTR",		  "EVENT_TYPE",	   "TRACING_DATA",     "BUILD_ID",
		"FINISHED_ROUND", "ID_INDEX",	   "AUXTRACE_INFO",    "AUXTRACE",
		"AUXTRACE_ERROR", "THREAD_MAP",	   "CPU_MAP",	       "STAT_CONFIG",
		"STAT",		  "STAT_ROUND",	   "EVENT_UPDATE",     "TIME_CONV",
		"FEATURE",	  "COMPRESSED",	   "FINISHED_INIT",    "COMPRESSED2",
		"BPF_METADATA",	  "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN",
	};
	const uint32_t index = type - PFR_TOOL_ATTR;

	return index < PFR_COUNT(names) && !is_vendor_feature(input, type) ? names[index] : NULL;
}

/* The body is an attr, which states its own size, and then the event's ids. */
static int read_attr(struct pfr_catalog *catalog, struct pfr_cursor body,
		     struct perfring_error *error)
{
	struct pfr_cursor peek = body;

	pfr_cursor_take(&peek, offsetof(struct perfring_attr, size));

	const uint32_t size = pfr_cursor_u32(&peek);
	const struct pfr_cursor attr = pfr_cursor_take(&body, size ? size : PERF_ATTR_SIZE_VER0);

	if (body.failed)
		return pfr_check_body(&body, error);

	const int event = pfr_catalog_add_attr(catalog, attr, error);

	if (event < 0)
		return event;
	return pfr_catalog_add_ids(catalog, (uint64_t)event, body, error);
}

static int read_feature(struct pfr_tool_reader *reader, struct pfr_cursor body,
			struct perfring_error *error)
{
	const uint64_t feature = pfr_cursor_u64(&body);

	if (body.failed)
		return pfr_check_body(&body, error);
	return pfr_header_add_feature(reader->header, reader->catalog, feature, body, error);
}

/* The events that simpleperf opened after it had written its header, as when a CPU came online. */
static int read_more_ids(struct pfr_catalog *catalog, struct pfr_cursor body,
			 struct perfring_error *error)
{
	for (uint64_t count = pfr_cursor_u64(&body); count > 0; count--) {
		const uint64_t event = pfr_cursor_u64(&body);
		const struct pfr_cursor id = pfr_cursor_take(&body, sizeof(uint64_t));
		const int ret = pfr_catalog_add_ids(catalog, event, id, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static int read_tracing_data(struct pfr_catalog *catalog, struct pfr_cursor body,
			     struct perfring_error *error)
{
	pfr_cursor_u32(&body); /* the size of the data */
	/* Newer versions of perf pad the record. */
	if (!pfr_cursor_starts_with(&body, PFR_TRACING_MAGIC))
		pfr_cursor_u32(&body);
	return pfr_catalog_add_tracing_data(catalog, body, error);
}

static bool starts_tracing_data(struct pfr_cursor piece)
{
	const uint32_t type = pfr_cursor_u32(&piece);

	return type == PFR_TOOL_TRACING_DATA || type == PFR_SIMPLEPERF_TRACING_DATA;
}

static int add_piece(struct pfr_tool_reader *reader, struct pfr_cursor piece,
		     struct perfring_error *error)
{
	const size_t before = reader->pieces.count;
	const size_t size = pfr_cursor_left(&piece);

	if (before == 0 && !starts_tracing_data(piece))
		reader->is_skipping_pieces = true;
	if (reader->is_skipping_pieces)
		return 0;

	const int ret = pfr_check_feature_size(before, "tracing data", error);

	if (ret < 0)
		return ret;
	if (!PFR_VECTOR_RESERVE(&reader->pieces, before + size))
		return PFR_NO_MEMORY(error);
	memcpy(reader->pieces.items + before, piece.at, size);
	reader->pieces.count += size;
	return 0;
}

static int join_pieces(struct pfr_tool_reader *reader, bool swapped, struct perfring_error *error)
{
	const size_t size = reader->pieces.count;

	reader->pieces.count = 0;
	reader->is_skipping_pieces = false;
	if (size == 0)
		return 0;

	struct pfr_cursor whole = pfr_stored_bytes(reader->pieces.items, size, swapped);

	pfr_take_record_header(&whole);
	return read_tracing_data(reader->catalog, whole, error);
}

/* The vendor's first feature is the host name, under ID_INDEX's type. No index looks like that. */
static bool is_vendor_host_name(const struct pfr_stored_record *record)
{
	if (record->header.type != PFR_TOOL_ID_INDEX)
		return false;

	struct pfr_cursor rest = record->body;
	const struct pfr_cursor name = pfr_take_string(&rest);

	return pfr_cursor_left(&name) > 0 && pfr_cursor_left(&rest) < 8;
}

int pfr_tool_read(struct pfr_tool_reader *reader, struct pfr_input *input,
		  const struct pfr_stored_record *record, struct perfring_error *error)
{
	const uint32_t type = record->header.type;

	if (is_vendor_host_name(record))
		pfr_input_set_vendor_types(input);
	if (is_vendor_feature(input, type))
		return pfr_header_add_feature(reader->header, reader->catalog,
					      type - VENDOR_FEATURE_BASE, record->body, error);
	switch (type) {
	case PFR_TOOL_ATTR:
		return read_attr(reader->catalog, record->body, error);
	case PFR_TOOL_EVENT_TYPE:
		pfr_catalog_add_event_type(reader->catalog, record->body);
		return 0;
	case PFR_TOOL_TRACING_DATA:
	case PFR_SIMPLEPERF_TRACING_DATA:
		return read_tracing_data(reader->catalog, record->body, error);
	case PFR_TOOL_BUILD_ID:
		return pfr_header_add_build_id(reader->header, record->header.misc, record->body,
					       error);
	case PFR_TOOL_EVENT_UPDATE:
		return pfr_catalog_update(reader->catalog, record->body, error);
	case PFR_TOOL_FEATURE:
		return read_feature(reader, record->body, error);
	case PFR_TOOL_COMPRESSED:
	case PFR_TOOL_COMPRESSED2:
		pfr_header_set_compressed(reader->header);
		return 0;
	case PFR_SIMPLEPERF_SPLIT:
		return add_piece(reader, record->body, error);
	case PFR_SIMPLEPERF_SPLIT_END:
		return join_pieces(reader, record->body.swapped, error);
	case PFR_SIMPLEPERF_EVENT_ID:
		return read_more_ids(reader->catalog, record->body, error);
	default:
		return 0;
	}
}
