/* SPDX-License-Identifier: MIT */
/* The fields that recur throughout perf.data, read from a cursor. */
#ifndef PFR_FILE_READ_FIELDS_H
#define PFR_FILE_READ_FIELDS_H

#include "base/cursor.h"
#include "base/error.h"
#include "file/format.h"

static inline struct pfr_cursor pfr_stored_bytes(const void *bytes, size_t size, bool swapped)
{
	struct pfr_cursor cursor = pfr_cursor_over(bytes, size);

	cursor.swapped = swapped;
	return cursor;
}

static inline struct perf_event_header pfr_take_record_header(struct pfr_cursor *cursor)
{
	struct perf_event_header header;

	pfr_cursor_copy(cursor, &header, sizeof(header));
	if (cursor->swapped)
		return (struct perf_event_header){ bswap_32(header.type), bswap_16(header.misc),
						   bswap_16(header.size) };
	return header;
}

static inline struct pfr_disk_section pfr_take_section(struct pfr_cursor *cursor)
{
	struct pfr_disk_section section;

	section.offset = pfr_cursor_u64(cursor);
	section.size = pfr_cursor_u64(cursor);
	return section;
}

/* A 32-bit count. The cursor fails unless that many items of at least `item_size` can follow. */
static inline uint32_t pfr_take_count(struct pfr_cursor *cursor, size_t item_size)
{
	const uint32_t count = pfr_cursor_u32(cursor);

	if (count <= pfr_cursor_left(cursor) / item_size)
		return count;
	pfr_cursor_fail(cursor);
	return 0;
}

/* A string as features hold it: a 32-bit size, then the text and its padding. */
static inline struct pfr_cursor pfr_take_string(struct pfr_cursor *cursor)
{
	return pfr_cursor_take(cursor, pfr_cursor_u32(cursor));
}

/* Fails if the fields that were read from a record's `body` went past its end. */
static inline int pfr_check_body(const struct pfr_cursor *body, struct perfring_error *error)
{
	if (body->failed)
		return PFR_FAIL_FIXED(error, EBADMSG, "a record is shorter than its contents");
	return 0;
}

/* The same for the feature that is called `name`. */
static inline int pfr_check_feature(const struct pfr_cursor *feature, const char *name,
				    struct perfring_error *error)
{
	if (feature->failed)
		return PFR_FAIL(error, EBADMSG, "the %s feature is shorter than its contents",
				name);
	return 0;
}

#endif
