// SPDX-License-Identifier: MIT
#include "file/read/intake.h"

#include "base/error.h"
#include "file/read/repair.h"
#include "file/read/tool.h"

/* How much one input gives before the stream, or another input, has its turn. */
#define MAIN_TURN_SIZE ((size_t)128 << 10)
#define FOLDER_TURN_SIZE ((size_t)16 << 10)

struct source {
	struct pfr_input *input;
	uint64_t newest; /* of its records so far */
	bool has_ended;
};

struct pfr_intake {
	struct pfr_recording recording;
	struct pfr_tool_reader *tool_reader;
	bool delivers_tool_records;
	bool is_past_preamble; /* a record of the kernel's has been read */
	PFR_VECTOR(struct source) sources;
	size_t ended_count;
};

int pfr_intake_new(struct pfr_intake **intake, const struct pfr_recording *recording,
		   bool delivers_tool_records, struct perfring_error *error)
{
	struct pfr_intake *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->recording = *recording;
	made->delivers_tool_records = delivers_tool_records;

	const int ret = pfr_tool_reader_new(&made->tool_reader, recording, error);

	if (ret < 0) {
		free(made);
		return ret;
	}
	*intake = made;
	return 0;
}

void pfr_intake_free(struct pfr_intake *intake)
{
	if (!intake)
		return;
	PFR_FOR_EACH(source, &intake->sources)
		pfr_input_free(source->input);
	free(intake->sources.items);
	pfr_tool_reader_free(intake->tool_reader);
	free(intake);
}

int pfr_intake_add_input(struct pfr_intake *intake, struct pfr_input *input,
			 struct perfring_error *error)
{
	if (PFR_VECTOR_PUSH(&intake->sources, (struct source){ .input = input }))
		return 0;
	pfr_input_free(input);
	return PFR_NO_MEMORY(error);
}

struct pfr_input *pfr_intake_input(const struct pfr_intake *intake, size_t index)
{
	return index < intake->sources.count ? intake->sources.items[index].input : NULL;
}

bool pfr_intake_has_ended(const struct pfr_intake *intake)
{
	return intake->ended_count == intake->sources.count;
}

/* A round's promise holds only for the records of its own file. */
static bool can_trust_rounds(const struct pfr_intake *intake)
{
	return intake->sources.count == 1;
}

/* Puts to use what the header has said so far. */
static void apply_header(struct pfr_intake *intake, const struct pfr_input *input)
{
	const struct pfr_recording *recording = &intake->recording;
	const struct perfring_header *header = pfr_header_view(recording->header);
	struct perfring_error cause;

	if (pfr_catalog_complete(recording->catalog, &cause) < 0)
		pfr_damage_add(recording->damage, input, pfr_input_position(input), &cause);
	pfr_order_expect_sources(recording->order,
				 PFR_MAX(header->cpus_available, intake->sources.count));
	/* perf has written rounds since 3.16. simpleperf and hiperf write none, and no version. */
	if (*header->tool_version && can_trust_rounds(intake))
		pfr_order_expect_rounds(recording->order);
}

static void keep(struct pfr_intake *intake, struct source *source, size_t size, uint64_t oldest,
		 uint64_t newest)
{
	source->newest = PFR_MAX(source->newest, newest);
	pfr_order_keep(intake->recording.order, size, oldest, newest);
}

/* Whether this is a record of the kernel's that is whole words, and lies within `available`. */
static bool is_whole_kernel_record(const struct perf_event_header *header, size_t available)
{
	return header->type < PFR_RECORD_TOOL_TYPES && header->size % 8 == 0 && header->size > 0 &&
	       header->size <= available;
}

/* Nearly all records need no repair. Those are checked in place, and copied all at once. */
static size_t take_sound_records(struct pfr_intake *intake, struct source *source)
{
	const struct pfr_cursor buffered = pfr_input_peek(source->input);
	const struct pfr_events *events = intake->recording.events;
	struct pfr_order *order = intake->recording.order;

	if (!buffered.at)
		return 0;

	const size_t room = pfr_order_room(order);
	const size_t most = PFR_MIN(pfr_cursor_left(&buffered), room);
	/* One less than the oldest time, so that a time of 0, which is none, wraps and never wins.
	 */
	uint64_t before_oldest = UINT64_MAX;
	uint64_t newest = 0;
	size_t taken = 0;

	while (most - taken >= sizeof(struct perf_event_header)) {
		const struct perf_event_header *header = (const void *)(buffered.at + taken);
		struct perfring_record record;

		if (!is_whole_kernel_record(header, most - taken))
			break;

		const struct perfring_layout *layout = pfr_events_find(events, header);

		if (!layout || pfr_decode(&record, layout, header, NULL) < 0)
			break;
		before_oldest = PFR_MIN(before_oldest, record.time - 1);
		newest = PFR_MAX(newest, record.time);
		taken += header->size;
	}
	if (taken == 0)
		return 0;
	memcpy(pfr_order_reserve(order, taken), buffered.at, taken);
	pfr_input_consume(source->input, taken);
	keep(intake, source, taken, before_oldest + 1, newest);
	return taken;
}

static int take_kernel_record(struct pfr_intake *intake, struct source *source,
			      const struct pfr_stored_record *stored, struct perfring_error *error)
{
	struct perfring_record record;

	if (!intake->is_past_preamble) {
		apply_header(intake, source->input);
		intake->is_past_preamble = true;
	}

	struct perf_event_header *copy =
		pfr_order_reserve(intake->recording.order, stored->header.size + PFR_REPAIR_GROWTH);

	if (!copy)
		return PFR_NO_MEMORY(error);

	const int ret =
		pfr_repair_kernel_record(intake->recording.events, stored, copy, &record, error);

	if (ret < 0)
		return ret;
	keep(intake, source, copy->size, record.time, record.time);
	return 0;
}

static int take_tool_record(struct pfr_intake *intake, struct source *source,
			    const struct pfr_stored_record *stored, struct perfring_error *error)
{
	struct pfr_order *order = intake->recording.order;

	if (intake->delivers_tool_records) {
		struct perf_event_header *copy =
			pfr_order_reserve(order, stored->header.size + PFR_REPAIR_GROWTH);

		if (!copy)
			return PFR_NO_MEMORY(error);
		pfr_repair_tool_record(stored, copy);
		keep(intake, source, copy->size, 0, 0);
	}
	if (stored->header.type != PFR_TOOL_FINISHED_ROUND)
		return pfr_tool_read(intake->tool_reader, source->input, stored, error);
	if (can_trust_rounds(intake))
		pfr_order_end_round(order);
	return 0;
}

/* Fails only in a way that ends the input. */
static int take_record(struct pfr_intake *intake, struct source *source,
		       const struct pfr_stored_record *stored, struct perfring_error *error)
{
	const int ret = stored->header.type < PFR_RECORD_TOOL_TYPES
				? take_kernel_record(intake, source, stored, error)
				: take_tool_record(intake, source, stored, error);

	if (ret != -EBADMSG)
		return ret;
	/* Its size was sound, so the records after it can still be found. */
	pfr_damage_add_record(intake->recording.damage, source->input, stored->offset, error);
	return 0;
}

/*
 * Takes one turn's worth of the records that the input has read. Returns 1, or 0 if it had none.
 * After a failure, `*offset` is that of the record at fault.
 */
static int take_records(struct pfr_intake *intake, struct source *source, uint64_t *offset,
			struct perfring_error *error)
{
	const size_t turn_size =
		source == intake->sources.items ? MAIN_TURN_SIZE : FOLDER_TURN_SIZE;
	size_t taken = 0;

	while (taken < turn_size) {
		struct pfr_stored_record stored;

		if (intake->is_past_preamble)
			taken += take_sound_records(intake, source);

		int ret = pfr_input_next(source->input, &stored, error);

		*offset = stored.offset;
		if (ret < 0)
			return ret;
		if (ret == 0)
			break;
		ret = take_record(intake, source, &stored, error);
		if (ret < 0)
			return ret;
		taken += stored.header.size;
	}
	if (!pfr_order_commit(intake->recording.order))
		return PFR_NO_MEMORY(error);
	return taken > 0;
}

static int read_source(struct pfr_intake *intake, struct source *source, int timeout_ms)
{
	struct perfring_error cause;
	uint64_t offset = 0;
	int ret = take_records(intake, source, &offset, &cause);

	if (ret == 0) {
		ret = pfr_input_fill(source->input, timeout_ms, &cause);
		if ((ret == -EAGAIN || ret == -EINTR) && !pfr_input_can_seek(source->input))
			return ret;
		offset = pfr_input_position(source->input);
	}
	if (ret > 0)
		return 0;
	if (ret < 0)
		pfr_damage_add(intake->recording.damage, source->input, offset, &cause);
	source->has_ended = true;
	intake->ended_count++;
	return 0;
}

void pfr_intake_read_preamble(struct pfr_intake *intake)
{
	struct source *main_source = &intake->sources.items[0];

	while (!intake->is_past_preamble && !main_source->has_ended &&
	       !pfr_order_is_half_full(intake->recording.order))
		read_source(intake, main_source, -1);
	apply_header(intake, main_source->input);
}

int pfr_intake_read(struct pfr_intake *intake, int timeout_ms)
{
	struct source *furthest_behind = NULL;

	/* Reading the one that is furthest behind keeps the files of a folder side by side. */
	PFR_FOR_EACH(source, &intake->sources)
		if (!source->has_ended &&
		    (!furthest_behind || source->newest < furthest_behind->newest))
			furthest_behind = source;
	return furthest_behind ? read_source(intake, furthest_behind, timeout_ms) : 0;
}
