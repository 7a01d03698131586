// SPDX-License-Identifier: MIT
#include "file/read/repair.h"

#include "base/error.h"

/* Grows a record to `size`, with zeros in front of its last `tail` bytes. */
static void pad(struct perf_event_header *record, size_t tail, size_t size)
{
	const size_t growth = size - record->size;
	uint8_t *gap = (uint8_t *)record + record->size - tail;

	memmove(gap + growth, gap, tail);
	memset(gap, 0, growth);
	record->size = (uint16_t)size;
}

/* Swapping needs the event's attr, so the id is looked up while it is still swapped. */
static int swap(const struct pfr_events *events, struct perf_event_header header,
		struct perf_event_header *copy, struct perfring_error *error)
{
	const size_t id_at = pfr_events_id_offset(events, header.type, header.size);
	const struct perfring_layout *layout =
		id_at ? pfr_events_with_id(events, bswap_64(pfr_load64(copy, id_at))) : NULL;

	if (!layout)
		layout = pfr_events_first(events);
	return perfring_record_swap(copy, &layout->attr, PERFRING_SWAP_TO_NATIVE, error);
}

/* Tools make up these records for tasks that were already running. hiperf's have no trailer. */
static bool may_lack_trailer(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM;
}

static int repair(const struct pfr_events *events, const struct pfr_stored_record *stored,
		  struct perf_event_header *copy, struct perfring_record *record,
		  struct perfring_error *error)
{
	const size_t aligned = PFR_ROUND_UP(stored->header.size, 8U);

	if (pfr_events_count(events) == 0)
		return PFR_FAIL_FIXED(error, EBADMSG, "it comes before any event is declared");
	if (aligned > PERFRING_RECORD_SIZE_MAX)
		return PFR_FAIL_FIXED(error, EBADMSG, "it is larger than the kernel writes");
	if (stored->body.swapped && swap(events, stored->header, copy, error) < 0)
		return -EBADMSG;

	const struct perfring_layout *layout = pfr_events_find(events, copy);

	if (!layout)
		return PFR_FAIL_FIXED(error, EBADMSG, "its id belongs to no event");

	const size_t trailer = copy->type == PERF_RECORD_SAMPLE ? 0 : pfr_trailer_size(layout);
	const int ret = pfr_decode(record, layout, copy, error);

	if (ret == 0 && aligned == copy->size)
		return 0;
	if (ret == 0)
		pad(copy, trailer, aligned);
	else if (may_lack_trailer(copy->type) && aligned + trailer <= PERFRING_RECORD_SIZE_MAX)
		pad(copy, 0, aligned + trailer);
	else
		return ret;
	/* The id may have moved, so decode the record as the stream will. */
	layout = pfr_events_find(events, copy);
	if (!layout)
		return PFR_FAIL_FIXED(error, EBADMSG, "its id belongs to no event");
	return pfr_decode(record, layout, copy, error);
}

int pfr_repair_kernel_record(const struct pfr_events *events,
			     const struct pfr_stored_record *stored, struct perf_event_header *copy,
			     struct perfring_record *record, struct perfring_error *error)
{
	const unsigned int size = stored->header.size;

	/* The header is copied as it is stored too, since swapping starts from that. */
	memcpy(copy, stored->body.at - sizeof(*copy), size);
	if (repair(events, stored, copy, record, error) == 0)
		return 0;

	const char *name = perfring_record_type_name(stored->header.type);

	if (name)
		pfr_error_prefix(error, "a %s record of %u bytes is damaged", name, size);
	else
		pfr_error_prefix(error, "a record of %u bytes is damaged", size);
	return -EBADMSG;
}

void pfr_repair_tool_record(const struct pfr_stored_record *stored, struct perf_event_header *copy)
{
	*copy = stored->header;
	copy->size = PFR_MIN(copy->size, PERFRING_RECORD_SIZE_MAX);
	memcpy(copy + 1, stored->body.at, copy->size - sizeof(*copy));
	pad(copy, 0, PFR_ROUND_UP(copy->size, 8U));
}
