// SPDX-License-Identifier: MIT
#include "file/read/catalog.h"

#include "file/read/fields.h"
#include "file/read/limits.h"
#include "file/read/tracing.h"

#define ATTR_FLAGS_AT (offsetof(struct perfring_attr, read_format) + 8)
/* How many events in a row may lack an entry in the old list of names. */
#define EVENT_TYPE_GAP_LIMIT 16U

struct pfr_catalog {
	struct pfr_events *events;
	struct pfr_tracepoints tracepoints;
	size_t id_count;
	size_t event_type_count; /* how many events have been named in the old way */
	struct pfr_cursor descriptions, groups, simpleperf_meta; /* features not yet applied */
};

int pfr_catalog_new(struct pfr_catalog **catalog, struct pfr_events *events,
		    struct perfring_error *error)
{
	*catalog = calloc(1, sizeof(**catalog));
	if (!*catalog)
		return PFR_NO_MEMORY(error);
	(*catalog)->events = events;
	return 0;
}

void pfr_catalog_free(struct pfr_catalog *catalog)
{
	if (!catalog)
		return;
	pfr_tracepoints_free(&catalog->tracepoints);
	free(catalog);
}

/* Returns NULL if there is no such event. */
static struct perfring_attr *attr_at(const struct pfr_catalog *catalog, uint64_t index)
{
	if (index >= pfr_events_count(catalog->events))
		return NULL;
	return &pfr_events_at(catalog->events, (size_t)index)->layout.attr;
}

static struct perfring_attr *attr_with_id(const struct pfr_catalog *catalog, uint64_t id)
{
	const struct perfring_layout *layout = pfr_events_with_id(catalog->events, id);

	return layout ? attr_at(catalog, layout->source.event) : NULL;
}

static void name_if_nameless(struct perfring_attr *attr, struct pfr_cursor name)
{
	if (attr && !attr->name[0])
		pfr_cursor_copy_text(&name, attr->name, sizeof(attr->name));
}

static void reverse_bytes(uint8_t *bytes, size_t size)
{
	for (size_t low = 0, high = size - 1; low < high; low++, high--) {
		const uint8_t byte = bytes[low];

		bytes[low] = bytes[high];
		bytes[high] = byte;
	}
}

static uint8_t reverse_bits(uint8_t byte)
{
	unsigned int reversed = 0;

	for (unsigned int bit = 0; bit < 8; bit++)
		reversed |= ((unsigned int)byte >> bit & 1U) << (7 - bit);
	return (uint8_t)reversed;
}

static void swap_attr(struct perfring_attr *attr)
{
	/* Of each member up to `aux_action`; those after it have 8 bytes. The flags go by bytes. */
	static const uint8_t widths[] = { 4, 4, 8, 8, 8, 8, 1, 1, 1, 1, 1, 1, 1, 1,
					  4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4 };
	uint8_t *bytes = (uint8_t *)attr;

	for (size_t at = 0, member = 0; at < PFR_ATTR_KERNEL_SIZE; member++) {
		const size_t width = member < PFR_COUNT(widths) ? widths[member] : 8;

		reverse_bytes(bytes + at, width);
		at += width;
	}
	/* The other byte order fills each byte with bit fields from its other end. */
	for (size_t at = ATTR_FLAGS_AT; at < ATTR_FLAGS_AT + 8; at++)
		bytes[at] = reverse_bits(bytes[at]);
	/* That has also exchanged the two bits of the only wider field. */
	if (attr->precise_ip == 1)
		attr->precise_ip = 2;
	else if (attr->precise_ip == 2)
		attr->precise_ip = 1;
}

int pfr_catalog_add_attr(struct pfr_catalog *catalog, struct pfr_cursor stored,
			 struct perfring_error *error)
{
	const size_t size = pfr_cursor_left(&stored);
	struct perfring_attr attr = { 0 };

	if (size < PERF_ATTR_SIZE_VER0)
		return PFR_FAIL(error, EBADMSG, "an attr has only %zu bytes", size);
	if (pfr_events_count(catalog->events) == PFR_EVENT_LIMIT)
		return PFR_FAIL(error, EFBIG, "there are more events than the limit of %u",
				PFR_EVENT_LIMIT);
	memcpy(&attr, stored.at, PFR_MIN(size, PFR_ATTR_KERNEL_SIZE));
	if (stored.swapped)
		swap_attr(&attr);
	return pfr_events_add(catalog->events, &attr, NULL, error);
}

int pfr_catalog_check_ids(const struct pfr_catalog *catalog, uint64_t count,
			  struct perfring_error *error)
{
	if (count > PFR_FILE_ID_LIMIT - catalog->id_count)
		return PFR_FAIL(error, EFBIG, "there are more event ids than the limit of %u",
				PFR_FILE_ID_LIMIT);
	return 0;
}

int pfr_catalog_add_ids(struct pfr_catalog *catalog, uint64_t event, struct pfr_cursor ids,
			struct perfring_error *error)
{
	const size_t count = pfr_cursor_left(&ids) / sizeof(uint64_t);

	if (ids.failed || !attr_at(catalog, event))
		return PFR_FAIL_FIXED(error, EBADMSG, "an id is given to no event");

	int ret = pfr_catalog_check_ids(catalog, count, error);

	if (ret < 0)
		return ret;
	catalog->id_count += count;
	for (size_t i = 0; i < count; i++) {
		ret = pfr_events_add_id(catalog->events, (size_t)event, pfr_cursor_u64(&ids),
					error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

void pfr_catalog_add_event_type(struct pfr_catalog *catalog, struct pfr_cursor entry)
{
	const uint64_t config = pfr_cursor_u64(&entry);

	/* Entries come in the order of the events, but events of the same `config` share one. */
	for (size_t gap = 0; gap < EVENT_TYPE_GAP_LIMIT; gap++) {
		struct perfring_attr *attr = attr_at(catalog, catalog->event_type_count + gap);

		if (attr && attr->config == config) {
			name_if_nameless(attr, entry);
			catalog->event_type_count++;
			return;
		}
	}
}

int pfr_catalog_update(struct pfr_catalog *catalog, struct pfr_cursor body,
		       struct perfring_error *error)
{
	const uint64_t kind = pfr_cursor_u64(&body);
	struct perfring_attr *attr = attr_with_id(catalog, pfr_cursor_u64(&body));

	if (attr && kind == PFR_UPDATE_NAME) {
		pfr_cursor_copy_text(&body, attr->name, sizeof(attr->name));
	} else if (attr && kind == PFR_UPDATE_UNIT) {
		pfr_cursor_copy_text(&body, attr->unit, sizeof(attr->unit));
	} else if (attr && kind == PFR_UPDATE_SCALE) {
		const uint64_t bits = pfr_cursor_u64(&body);

		memcpy(&attr->scale, &bits, sizeof(bits));
	}
	return pfr_check_body(&body, error);
}

static void attach_tracepoints(struct pfr_catalog *catalog)
{
	for (size_t i = 0; i < pfr_events_count(catalog->events); i++) {
		struct pfr_event *event = pfr_events_at(catalog->events, i);

		if (event->view.attr->type == PERF_TYPE_TRACEPOINT)
			event->view.tracepoint = pfr_tracepoints_find(&catalog->tracepoints,
								      event->view.attr->config);
	}
}

int pfr_catalog_add_tracing_data(struct pfr_catalog *catalog, struct pfr_cursor bytes,
				 struct perfring_error *error)
{
	const int ret = pfr_tracing_read(&catalog->tracepoints, catalog->events, bytes, error);

	attach_tracepoints(catalog);
	return ret;
}

int pfr_catalog_add_tracepoint(struct pfr_catalog *catalog,
			       const struct perfring_tracepoint *tracepoint,
			       struct perfring_error *error)
{
	const int ret =
		pfr_tracepoints_add(&catalog->tracepoints, perfring_tracepoint_id(tracepoint),
				    perfring_tracepoint_format(tracepoint), error);

	attach_tracepoints(catalog);
	return ret;
}

void pfr_catalog_add_feature(struct pfr_catalog *catalog, enum pfr_feature feature,
			     struct pfr_cursor bytes)
{
	if (feature == PFR_FEATURE_EVENT_DESC)
		catalog->descriptions = bytes;
	else if (feature == PFR_FEATURE_GROUP_DESC)
		catalog->groups = bytes;
	else
		catalog->simpleperf_meta = bytes;
}

bool pfr_catalog_has_descriptions(const struct pfr_catalog *catalog)
{
	return pfr_cursor_left(&catalog->descriptions) > 0;
}

/* Each description has an attr, a name and ids. Without a known id it goes by its position. */
static void apply_descriptions(struct pfr_catalog *catalog, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_take_count(bytes, 8);
	const uint32_t attr_size = pfr_cursor_u32(bytes);

	for (uint32_t i = 0; i < count && !bytes->failed; i++) {
		pfr_cursor_take(bytes, attr_size);

		const uint64_t id_count = pfr_cursor_u32(bytes);
		const struct pfr_cursor name = pfr_take_string(bytes);
		struct pfr_cursor ids = pfr_cursor_take(bytes, id_count * sizeof(uint64_t));
		struct perfring_attr *attr = attr_with_id(catalog, pfr_cursor_u64(&ids));

		name_if_nameless(attr && !ids.failed ? attr : attr_at(catalog, i), name);
	}
}

/* Each group has a name, its leader's index, and a size. */
static void apply_groups(struct pfr_catalog *catalog, struct pfr_cursor *bytes)
{
	/* This never goes back, so that many overlapping groups take no longer than one. */
	uint64_t member = 0;

	for (uint32_t count = pfr_take_count(bytes, 12); count > 0; count--) {
		pfr_take_string(bytes);

		const uint64_t leader = pfr_cursor_u32(bytes);
		const uint64_t size = pfr_cursor_u32(bytes);
		const uint64_t end = PFR_MIN(leader + size, pfr_events_count(catalog->events));

		for (member = PFR_MAX(member, leader + 1); member < end; member++)
			attr_at(catalog, member)->joins_group = true;
	}
}

/* The line is "NAME,TYPE,CONFIG". */
static void apply_simpleperf_name(struct pfr_catalog *catalog, const char *line)
{
	const char *comma = strchr(line, ',');
	char *rest;

	if (!comma)
		return;

	const unsigned long type = strtoul(comma + 1, &rest, 10);
	const uint64_t config = *rest == ',' ? strtoull(rest + 1, NULL, 10) : 0;
	/* For other PMUs, an attr's `config` also holds the options of the recording. */
	const bool goes_by_type_alone = type >= PERF_TYPE_MAX;

	for (size_t i = 0; i < pfr_events_count(catalog->events); i++) {
		struct perfring_attr *attr = attr_at(catalog, i);

		if (attr->type == type && (attr->config == config || goes_by_type_alone))
			name_if_nameless(attr, pfr_cursor_over(line, (size_t)(comma - line)));
	}
}

/* The feature has keys and values that end in NUL. One of the values has a line for each event. */
static void apply_simpleperf_meta(struct pfr_catalog *catalog, struct pfr_cursor meta)
{
	static const char key[] = "event_type_info";
	const uint8_t *found = memmem(meta.at, pfr_cursor_left(&meta), key, sizeof(key));

	if (!found)
		return;
	pfr_cursor_take(&meta, (size_t)(found - meta.at) + sizeof(key));

	struct pfr_cursor lines = pfr_cursor_take(&meta, pfr_cursor_text_length(&meta));

	for (size_t count = 0; pfr_cursor_left(&lines) > 0 && count < PFR_EVENT_LIMIT; count++) {
		const uint8_t *newline = memchr(lines.at, '\n', pfr_cursor_left(&lines));
		const uint8_t *end = newline ? newline + 1 : lines.end;
		const struct pfr_cursor line = pfr_cursor_take(&lines, (size_t)(end - lines.at));
		char text[512];

		pfr_cursor_copy_text(&line, text, sizeof(text));
		apply_simpleperf_name(catalog, text);
	}
}

/* Each feature is applied only once. */
static struct pfr_cursor take_feature(struct pfr_cursor *pending)
{
	const struct pfr_cursor feature = *pending;

	*pending = (struct pfr_cursor){ 0 };
	return feature;
}

int pfr_catalog_complete(struct pfr_catalog *catalog, struct perfring_error *error)
{
	struct pfr_cursor descriptions = take_feature(&catalog->descriptions);
	struct pfr_cursor groups = take_feature(&catalog->groups);
	const struct pfr_cursor simpleperf_meta = take_feature(&catalog->simpleperf_meta);

	if (descriptions.at)
		apply_descriptions(catalog, &descriptions);
	if (groups.at)
		apply_groups(catalog, &groups);
	if (simpleperf_meta.at)
		apply_simpleperf_meta(catalog, simpleperf_meta);
	for (size_t i = 0; i < pfr_events_count(catalog->events); i++)
		pfr_event_name_by_default(pfr_events_at(catalog->events, i));

	const int ret = pfr_check_feature(&descriptions, "event name", error);

	return ret < 0 ? ret : pfr_check_feature(&groups, "group", error);
}
