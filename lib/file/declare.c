// SPDX-License-Identifier: MIT
/* Declares a recording's events, from each of the places where a tool may describe them. */
#include <stdio.h>

#include <perfring/event.h>

#include "base/error.h"
#include "file/header.h"

#define ATTR_FLAGS_AT (offsetof(struct perfring_attr, read_format) + 8)

static struct perfring_attr *attr_at(const struct pfr_header *header, uint64_t index)
{
	const struct pfr_events *events = header->events;

	return index < events->all.count ? &events->all.items[index]->layout.attr : NULL;
}

static struct perfring_attr *attr_with_id(const struct pfr_header *header, uint64_t id)
{
	const struct perfring_layout *const *found = pfr_table_find(&header->events->by_id, id);

	return found ? attr_at(header, (*found)->owner.event) : NULL;
}

static void name_if_nameless(struct perfring_attr *attr, struct pfr_cursor name)
{
	if (!attr->name[0])
		pfr_cursor_text(name, attr->name, sizeof(attr->name));
}

static void swap_attr(struct perfring_attr *attr)
{
	/* Of each member up to `aux_action`; those after it have 8 bytes. The flags go by bytes. */
	static const uint8_t widths[] = { 4, 4, 8, 8, 8, 8, 1, 1, 1, 1, 1, 1, 1, 1,
					  4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4 };
	unsigned char *bytes = (unsigned char *)attr;

	for (size_t at = 0, i = 0, width; at < PFR_ATTR_KERNEL_SIZE; at += width, i++) {
		unsigned char member[8];

		width = i < PFR_COUNT(widths) ? widths[i] : 8;
		memcpy(member, bytes + at, width);
		for (size_t byte = 0; byte < width; byte++)
			bytes[at + byte] = member[width - 1 - byte];
	}
	/* The other byte order fills each byte with bit fields from its other end. */
	for (size_t at = ATTR_FLAGS_AT; at < ATTR_FLAGS_AT + 8; at++) {
		unsigned int mirrored = 0;

		for (unsigned int bit = 0; bit < 8; bit++)
			mirrored |= (bytes[at] >> bit & 1U) << (7 - bit);
		bytes[at] = (unsigned char)mirrored;
	}
	if (attr->precise_ip == 1 || attr->precise_ip == 2)
		attr->precise_ip ^= 3;
}

int pfr_header_attr(struct pfr_header *header, struct pfr_cursor stored,
		    struct perfring_error *error)
{
	struct perfring_attr attr = { 0 };

	if (stored.left < PERF_ATTR_SIZE_VER0)
		return PFR_FAIL(error, EBADMSG, "an attr has only %zu bytes", stored.left);
	if (header->events->all.count == PFR_EVENT_LIMIT)
		return PFR_FAIL(error, EFBIG, "there are more events than the limit of %u",
				PFR_EVENT_LIMIT);
	memcpy(&attr, stored.next, PFR_MIN(stored.left, PFR_ATTR_KERNEL_SIZE));
	if (stored.swapped)
		swap_attr(&attr);
	return pfr_events_add(header->events, &attr, NULL, error);
}

int pfr_header_check_ids(const struct pfr_header *header, uint64_t count,
			 struct perfring_error *error)
{
	if (count <= PFR_FILE_ID_LIMIT - header->id_count)
		return 0;
	return PFR_FAIL(error, EFBIG, "there are more event ids than the limit of %u",
			PFR_FILE_ID_LIMIT);
}

int pfr_header_ids(struct pfr_header *header, size_t event, struct pfr_cursor ids,
		   struct perfring_error *error)
{
	int ret = pfr_header_check_ids(header, ids.left / 8, error);

	for (; ret == 0 && ids.left >= 8; header->id_count++)
		ret = pfr_events_add_id(header->events, event, pfr_cursor_u64(&ids), error);
	return ret;
}

void pfr_header_event_type(struct pfr_header *header, struct pfr_cursor entry)
{
	const uint64_t config = pfr_cursor_u64(&entry);
	struct perfring_attr *attr = attr_at(header, header->event_types);

	/* They come in the order of the events, with one entry for events of the same `config`. */
	for (size_t skipped = 1; attr && attr->config != config && skipped < 16; skipped++)
		attr = attr_at(header, header->event_types + skipped);
	if (attr && attr->config == config) {
		name_if_nameless(attr, entry);
		header->event_types++;
	}
}

static int read_attr_record(struct pfr_header *header, struct pfr_cursor *body,
			    struct perfring_error *error)
{
	struct pfr_cursor peek = *body;

	pfr_cursor_u32(&peek);

	const uint32_t size = pfr_cursor_u32(&peek);
	const struct pfr_cursor attr = pfr_cursor_take(body, size ? size : PERF_ATTR_SIZE_VER0);

	if (attr.overrun)
		return 0;

	const int event = pfr_header_attr(header, attr, error);

	return event < 0 ? event : pfr_header_ids(header, (size_t)event, *body, error);
}

static void read_update(struct pfr_header *header, struct pfr_cursor *body)
{
	const uint64_t kind = pfr_cursor_u64(body);
	struct perfring_attr *attr = attr_with_id(header, pfr_cursor_u64(body));

	if (attr && kind == PFR_UPDATE_NAME) {
		pfr_cursor_text(*body, attr->name, sizeof(attr->name));
	} else if (attr && kind == PFR_UPDATE_UNIT) {
		pfr_cursor_text(*body, attr->unit, sizeof(attr->unit));
	} else if (attr && kind == PFR_UPDATE_SCALE) {
		const uint64_t bits = pfr_cursor_u64(body);

		memcpy(&attr->scale, &bits, sizeof(bits));
	}
}

/* The events that simpleperf opened after it had written its header, as when a CPU came online. */
static int read_more_ids(struct pfr_header *header, struct pfr_cursor *body,
			 struct perfring_error *error)
{
	int ret = 0;

	for (uint64_t count = pfr_cursor_u64(body); ret == 0 && count > 0; count--) {
		const uint64_t event = pfr_cursor_u64(body);
		const struct pfr_cursor id = pfr_cursor_take(body, 8);

		if (id.overrun || !attr_at(header, event))
			return PFR_FAIL_FIXED(error, EBADMSG, "an id is given to no event");
		ret = pfr_header_ids(header, (size_t)event, id, error);
	}
	return ret;
}

static bool is_tracing_type(uint32_t type)
{
	return type == PFR_TOOL_TRACING_DATA || type == PFR_SIMPLEPERF_TRACING_DATA;
}

static int read_tracing_record(struct pfr_header *header, struct pfr_cursor body,
			       struct perfring_error *error)
{
	pfr_cursor_u32(&body);
	/* Newer versions of perf pad the record. */
	if (!pfr_cursor_starts(body, PFR_TRACING_MAGIC))
		pfr_cursor_u32(&body);
	return pfr_formats_read(&header->formats, header->events, body, error);
}

/* Only tracing data is put together again; the other long records are kernel symbols. */
static int read_piece(struct pfr_header *header, struct pfr_cursor piece,
		      struct perfring_error *error)
{
	struct pfr_cursor peek = piece;

	if (header->split.count == 0 && !is_tracing_type(pfr_cursor_u32(&peek)))
		header->splits_other = true;
	if (header->splits_other)
		return 0;
	if (header->split.count > PFR_FILE_FEATURE_LIMIT)
		return PFR_FAIL(error, EFBIG, "tracing data is over the limit of %zu MiB",
				PFR_FILE_FEATURE_LIMIT / PFR_MIB);
	if (!PFR_VECTOR_RESERVE(&header->split, header->split.count + piece.left))
		return PFR_NO_MEMORY(error);
	memcpy(header->split.items + header->split.count, piece.next, piece.left);
	header->split.count += piece.left;
	return 0;
}

static int join_pieces(struct pfr_header *header, struct perfring_error *error)
{
	struct pfr_cursor whole = { header->split.items, header->split.count,
				    header->view.swapped };

	header->split.count = 0;
	header->splits_other = false;
	if (whole.left == 0)
		return 0;
	pfr_cursor_header(&whole);
	return read_tracing_record(header, whole, error);
}

int pfr_header_record(struct pfr_header *header, struct perf_event_header record,
		      struct pfr_cursor body, struct perfring_error *error)
{
	int ret = 0;

	if (is_tracing_type(record.type))
		return read_tracing_record(header, body, error);
	switch (record.type) {
	case PFR_TOOL_ATTR:
		ret = read_attr_record(header, &body, error);
		break;
	case PFR_TOOL_EVENT_TYPE:
		pfr_header_event_type(header, body);
		break;
	case PFR_TOOL_BUILD_ID:
		return pfr_header_build_id(header, record.misc, body, error);
	case PFR_TOOL_EVENT_UPDATE:
		read_update(header, &body);
		break;
	case PFR_TOOL_FEATURE: {
		const uint64_t feature = pfr_cursor_u64(&body);

		ret = pfr_header_feature(header, feature, body, error);
		break;
	}
	case PFR_TOOL_COMPRESSED:
	case PFR_TOOL_COMPRESSED2:
		header->view.compressed = true;
		break;
	case PFR_SIMPLEPERF_SPLIT:
		return read_piece(header, body, error);
	case PFR_SIMPLEPERF_SPLIT_END:
		return join_pieces(header, error);
	case PFR_SIMPLEPERF_EVENT_ID:
		return read_more_ids(header, &body, error);
	default:
		break;
	}
	if (body.overrun)
		return PFR_FAIL_FIXED(error, EBADMSG, "a record is shorter than its contents");
	return ret;
}

static void apply_names(struct pfr_header *header, struct pfr_cursor *names)
{
	const uint32_t count = pfr_cursor_count(names, 8);
	const uint32_t attr_size = pfr_cursor_u32(names);

	for (uint32_t i = 0; i < count && !names->overrun; i++) {
		pfr_cursor_take(names, attr_size);

		const uint64_t id_count = pfr_cursor_u32(names);
		const struct pfr_cursor name = pfr_cursor_string(names);
		struct pfr_cursor ids = pfr_cursor_take(names, id_count * 8);
		const struct perfring_layout *const *found =
			pfr_table_find(&header->events->by_id, pfr_cursor_u64(&ids));

		if (found && !ids.overrun)
			name_if_nameless(attr_at(header, (*found)->owner.event), name);
		else if (i < header->events->all.count)
			name_if_nameless(attr_at(header, i), name);
	}
}

static void apply_groups(struct pfr_header *header, struct pfr_cursor *groups)
{
	uint64_t next = 0;

	for (uint32_t count = pfr_cursor_count(groups, 12); count > 0; count--) {
		pfr_cursor_string(groups);

		const uint64_t leader = pfr_cursor_u32(groups);
		const uint64_t end = leader + pfr_cursor_u32(groups);

		for (next = PFR_MAX(next, leader + 1);
		     next < PFR_MIN(end, header->events->all.count); next++)
			attr_at(header, next)->joins_group = true;
	}
}

/* Keys and values, each ending in NUL. One value has a line `name,type,config` for each event. */
static void apply_simpleperf_names(struct pfr_header *header, struct pfr_cursor meta)
{
	static const char key[] = "event_type_info";
	const unsigned char *found = memmem(meta.next, meta.left, key, sizeof(key));

	if (!found)
		return;
	pfr_cursor_take(&meta, (size_t)(found - meta.next) + sizeof(key));
	meta.left = pfr_cursor_length(meta);
	for (size_t line = 0; meta.left > 0 && line < PFR_EVENT_LIMIT; line++) {
		const unsigned char *end = memchr(meta.next, '\n', meta.left);
		const size_t length = end ? (size_t)(end - meta.next) : meta.left;
		char text[512], *comma, *rest;

		pfr_cursor_text(pfr_cursor_take(&meta, length), text, sizeof(text));
		pfr_cursor_take(&meta, 1);
		if (!(comma = strchr(text, ',')))
			continue;

		const unsigned long type = strtoul(comma + 1, &rest, 10);
		const uint64_t config = strtoull(rest + (*rest == ','), NULL, 10);
		const struct pfr_cursor name = { (unsigned char *)text, (size_t)(comma - text) };

		PFR_FOR_EACH(event, &header->events->all) {
			struct perfring_attr *attr = &(*event)->layout.attr;

			/* For other PMUs, `config` also holds the options of the recording. */
			if (attr->type == type && (attr->config == config || type >= PERF_TYPE_MAX))
				name_if_nameless(attr, name);
		}
	}
}

void pfr_name_event(struct pfr_event *event)
{
	const struct perfring_tracepoint *tracepoint = event->view.tracepoint;
	struct perfring_attr *attr = &event->layout.attr, generic;

	if (attr->name[0])
		return;
	perfring_attr_init(&generic, attr->type, attr->config);
	if (tracepoint)
		snprintf(attr->name, sizeof(attr->name), "%s:%s",
			 perfring_tracepoint_format(tracepoint)->system,
			 perfring_tracepoint_name(tracepoint));
	else
		memcpy(attr->name, generic.name, sizeof(attr->name));
}

int pfr_header_settle(struct pfr_header *header, struct perfring_error *error)
{
	struct pfr_cursor names = header->names, groups = header->groups;

	if (names.left)
		apply_names(header, &names);
	if (groups.left)
		apply_groups(header, &groups);
	if (header->simpleperf_meta.left)
		apply_simpleperf_names(header, header->simpleperf_meta);
	PFR_FOR_EACH(event, &header->events->all)
		pfr_name_event(*event);
	header->names = header->groups = header->simpleperf_meta = (struct pfr_cursor){ 0 };
	if (names.overrun || groups.overrun)
		return PFR_FAIL(error, EBADMSG, "the %s feature is shorter than its contents",
				names.overrun ? "event name" : "group");
	return 0;
}
