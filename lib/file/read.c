// SPDX-License-Identifier: MIT
/* From stored records to a stream: each is aligned, put in our byte order, checked and queued. */
#include <inttypes.h>

#include "base/error.h"
#include "base/host.h"
#include "file/reader.h"

/* A wait for a pipe looks this often for a stop from another thread. */
#define STOP_CHECK_MS 100
/* A record that is mended may gain padding and a trailer. */
#define MOST_GROWTH 56U
#define OLD_TYPE_OF_FEATURE_0 66U

static const char *const tool_type_names[] = {
	"ATTR",		  "EVENT_TYPE",	   "TRACING_DATA",     "BUILD_ID",
	"FINISHED_ROUND", "ID_INDEX",	   "AUXTRACE_INFO",    "AUXTRACE",
	"AUXTRACE_ERROR", "THREAD_MAP",	   "CPU_MAP",	       "STAT_CONFIG",
	"STAT",		  "STAT_ROUND",	   "EVENT_UPDATE",     "TIME_CONV",
	"FEATURE",	  "COMPRESSED",	   "FINISHED_INIT",    "COMPRESSED2",
	"BPF_METADATA",	  "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN",
};

const char *perfring_file_type_name(const struct perfring_file *file, uint32_t type)
{
	if (type < PFR_RECORD_TOOL_TYPES)
		return perfring_record_type_name(type);
	if (type - PFR_RECORD_TOOL_TYPES >= PFR_COUNT(tool_type_names) ||
	    (file->inputs.items[0].old_types && type > PFR_TOOL_FINISHED_ROUND))
		return NULL;
	return tool_type_names[type - PFR_RECORD_TOOL_TYPES];
}

void pfr_file_fault(struct perfring_file *file, const struct pfr_input *input, uint64_t offset,
		    const struct perfring_error *cause)
{
	file->header.view.incomplete |= cause->code == ENODATA;
	if (file->fault.code)
		return;
	file->fault = *cause;
	if (input->part)
		pfr_error_prefix(&file->fault, "at offset %" PRIu64 " of data.%u", offset,
				 input->part - 1);
	else
		pfr_error_prefix(&file->fault, "at offset %" PRIu64, offset);
}

static void keep(struct perfring_file *file, struct pfr_input *input, size_t size, uint64_t oldest,
		 uint64_t newest)
{
	input->latest_time = PFR_MAX(input->latest_time, newest);
	pfr_order_keep(&file->order, size, file->stream.merge.keeps_order ? 0 : oldest, newest);
}

static const struct perfring_layout *layout_before_swap(const struct perfring_file *file,
							const struct perf_event_header *copy,
							struct perf_event_header header)
{
	const struct pfr_events *events = &file->stream.events;
	const size_t at = header.type == PERF_RECORD_SAMPLE
				  ? events->sample_id_at
				  : (size_t)header.size - events->trailer_id_back;

	if (at < 8 || at > header.size - 8U)
		return events->first;

	const struct perfring_layout *const *found =
		pfr_table_find(&events->by_id, bswap_64(pfr_load64(copy, at)));

	return found ? *found : events->first;
}

/* Puts zeros in front of the last `tail` bytes, up to a size that keeps the next record aligned. */
static void pad(struct perf_event_header *record, size_t tail, size_t size)
{
	unsigned char *gap = (unsigned char *)record + record->size - tail;

	memmove(gap + size - record->size, gap, tail);
	memset(gap, 0, size - record->size);
	record->size = (uint16_t)size;
}

static bool is_made_up_by_tools(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM;
}

/* Makes `copy` a whole number of words in our byte order, and decodes it. */
static int mend(const struct perfring_file *file, const struct pfr_frame *frame,
		struct perf_event_header *copy, struct perfring_record *record,
		struct perfring_error *error)
{
	const struct perfring_layout *layout = file->stream.events.first;
	const size_t aligned = PFR_ROUND_UP(frame->header.size, 8U);

	if (!layout)
		return PFR_FAIL_FIXED(error, EBADMSG, "it comes before any event is declared");
	if (aligned > PERFRING_RECORD_SIZE_MAX)
		return PFR_FAIL_FIXED(error, EBADMSG, "it is larger than the kernel writes");
	if (frame->body.swapped &&
	    perfring_record_swap(copy, &layout_before_swap(file, copy, frame->header)->attr,
				 PERFRING_SWAP_TO_NATIVE, error) < 0)
		return -EBADMSG;
	layout = pfr_events_find(&file->stream.events, copy);
	if (!layout)
		return PFR_FAIL_FIXED(error, EBADMSG, "its id belongs to no event");

	const size_t trailer = copy->type == PERF_RECORD_SAMPLE ? 0 : pfr_trailer_size(layout);
	const int ret = pfr_decode(record, layout, copy, error);

	if (ret == 0)
		pad(copy, trailer, aligned);
	else if (is_made_up_by_tools(copy->type) && aligned + trailer <= PERFRING_RECORD_SIZE_MAX)
		pad(copy, 0, aligned + trailer); /* hiperf leaves the trailer out of those */
	else
		return ret;
	layout = pfr_events_find(&file->stream.events, copy);
	return pfr_decode(record, layout, copy, error);
}

static int take_kernel_record(struct perfring_file *file, struct pfr_input *input,
			      const struct pfr_frame *frame, struct perfring_error *error)
{
	const size_t size = frame->header.size;
	struct perf_event_header *copy = pfr_order_room(&file->order, size + MOST_GROWTH);
	struct perfring_record record;

	if (!copy)
		return PFR_NO_MEMORY(error);
	memcpy(copy, frame->body.next - sizeof(*copy), size);
	if (mend(file, frame, copy, &record, error) < 0) {
		const char *name = perfring_record_type_name(frame->header.type);

		pfr_error_prefix(error, "a%s%s record of %zu bytes is damaged", name ? " " : "",
				 name ? name : "", size);
		return -EBADMSG;
	}
	keep(file, input, copy->size, record.time, record.time);
	return 0;
}

static int take_tool_record(struct perfring_file *file, struct pfr_input *input,
			    const struct pfr_frame *frame, struct perfring_error *error)
{
	const uint32_t type = frame->header.type;
	struct pfr_cursor rest = frame->body;

	if (file->tool_records) {
		const size_t aligned =
			PFR_MIN(PFR_ROUND_UP(frame->header.size, 8U), PERFRING_RECORD_SIZE_MAX);
		struct perf_event_header *copy = pfr_order_room(&file->order, aligned);

		if (!copy)
			return PFR_NO_MEMORY(error);
		*copy = frame->header;
		copy->size = (uint16_t)PFR_MIN(copy->size, aligned);
		memcpy(copy + 1, frame->body.next, copy->size - sizeof(*copy));
		pad(copy, 0, aligned);
		keep(file, input, aligned, 0, 0);
	}
	if (type == PFR_TOOL_FINISHED_ROUND && file->inputs.count == 1)
		pfr_order_end_round(&file->order);
	/* No index of ids has the shape of a string, so such a record is a host name. */
	if (type == PFR_TOOL_ID_INDEX && pfr_cursor_string(&rest).left > 0 && rest.left < 8)
		input->old_types = true;
	if (input->old_types && type > PFR_TOOL_FINISHED_ROUND)
		return pfr_header_feature(&file->header, type - OLD_TYPE_OF_FEATURE_0, frame->body,
					  error);
	return pfr_header_record(&file->header, frame->header, frame->body, error);
}

static void end_input(struct perfring_file *file, struct pfr_input *input, uint64_t offset,
		      int result, const struct perfring_error *cause)
{
	input->ended = true;
	if (result < 0)
		pfr_file_fault(file, input, offset, cause);
}

static void settle(struct perfring_file *file, const struct pfr_input *input)
{
	struct perfring_error cause;

	if (pfr_header_settle(&file->header, &cause) < 0)
		pfr_file_fault(file, input, pfr_input_position(input), &cause);
	pfr_order_expect(&file->order,
			 PFR_MAX(file->header.view.cpus_available, file->inputs.count));
	/* perf has written rounds since 3.16. simpleperf and hiperf, which do not, give no version.
	 */
	file->order.may_spill |= *file->header.view.tool_version && file->inputs.count == 1;
}

/* Nearly all records are good as they are. Those are checked in place, and copied all at once. */
static size_t take_plain_records(struct perfring_file *file, struct pfr_input *input)
{
	struct pfr_window *window = pfr_input_window(input);
	struct pfr_order *order = &file->order;

	if (!window || window->at % 8 != 0 || input->swapped || !file->started)
		return 0;

	const size_t most = PFR_MIN(window->size - window->at, order->capacity - order->used);
	const uint64_t *const words = (const void *)window->bytes;
	uint64_t oldest = UINT64_MAX, newest = 0;
	size_t taken = 0;

	while (most - taken >= sizeof(struct perf_event_header)) {
		const struct perf_event_header *header =
			(const void *)&words[(window->at + taken) / 8];
		const struct perfring_layout *layout;
		struct perfring_record record;

		if (header->type >= PFR_RECORD_TOOL_TYPES || header->size % 8 != 0 ||
		    header->size - 1U >= most - taken ||
		    !(layout = pfr_events_find(&file->stream.events, header)) ||
		    pfr_decode(&record, layout, header, NULL) < 0)
			break;
		oldest = PFR_MIN(oldest, record.time - 1); /* 0 is no time, and wraps */
		newest = PFR_MAX(newest, record.time);
		taken += header->size;
	}
	if (taken == 0)
		return 0;
	memcpy(pfr_order_room(order, taken), window->bytes + window->at, taken);
	window->at += taken;
	keep(file, input, taken, oldest + 1, newest);
	return taken;
}

/* Takes up to a block's worth of records. Returns false if there were none to take. */
static bool take_records(struct perfring_file *file, struct pfr_input *input)
{
	struct perfring_error cause;
	struct pfr_frame frame = { 0 };
	size_t taken = 0;
	int ret = 0;

	for (; taken < input->read_size; taken += frame.header.size) {
		taken += take_plain_records(file, input);
		ret = pfr_input_frame(input, &frame, &cause);
		if (ret <= 0)
			break;
		if (frame.header.type >= PFR_RECORD_TOOL_TYPES) {
			ret = take_tool_record(file, input, &frame, &cause);
		} else {
			if (!file->started)
				settle(file, input);
			file->started = true;
			ret = take_kernel_record(file, input, &frame, &cause);
		}
		if (ret < 0) {
			if (ret != -EBADMSG)
				break;
			/* Its size was sound, so the records after it can be. */
			pfr_file_fault(file, input, frame.offset, &cause);
			file->skipped++;
			ret = 0;
		}
	}
	if (ret >= 0 && !pfr_order_commit(&file->order))
		ret = PFR_NO_MEMORY(&cause);
	if (ret < 0)
		end_input(file, input, frame.offset, ret, &cause);
	return taken > 0 || ret < 0;
}

/* Returns 0 after any progress, or else -EAGAIN or -EINTR. */
static int read_more(struct perfring_file *file, struct pfr_input *input, int timeout_ms)
{
	struct perfring_error cause;

	if (take_records(file, input))
		return 0;

	const int ret = pfr_input_fill(input, timeout_ms, &cause);

	if (!input->seekable && (ret == -EAGAIN || ret == -EINTR))
		return ret;
	if (ret <= 0)
		end_input(file, input, pfr_input_position(input), ret, &cause);
	return 0;
}

/* The files of a folder are read side by side: always the one that is furthest behind. */
static struct pfr_input *next_input(struct perfring_file *file)
{
	struct pfr_input *chosen = NULL;

	PFR_FOR_EACH(input, &file->inputs)
		if (!input->ended && (!chosen || input->latest_time < chosen->latest_time))
			chosen = input;
	return chosen;
}

void pfr_file_read_preamble(struct perfring_file *file)
{
	struct pfr_input *input = &file->inputs.items[0];

	while (!file->started && !input->ended &&
	       file->order.blocks.count < file->order.memory / PFR_ORDER_BLOCK_SIZE / 2)
		read_more(file, input, -1);
	settle(file, input);
}

static int wait_ms(uint64_t deadline)
{
	const uint64_t now = deadline ? pfr_now() : 0;

	if (deadline <= now)
		return 0;
	return (int)PFR_MIN((deadline - now - 1) / PFR_MILLISECOND + 1, STOP_CHECK_MS);
}

static int fill(struct perfring_stream *stream, uint64_t deadline, struct perfring_error *error)
{
	struct perfring_file *file = (struct perfring_file *)stream;

	for (;;) {
		struct pfr_input *input = pfr_stream_stopping(stream) ? NULL : next_input(file);

		if (!pfr_order_commit(&file->order))
			return PFR_NO_MEMORY(error);

		int ret = pfr_order_advance(&file->order, !input, error);

		if (ret != 0 || !input)
			return ret;

		const int timeout_ms = input->seekable ? 0 : wait_ms(deadline);

		ret = read_more(file, input, timeout_ms);
		if (ret == -EINTR)
			return PFR_FAIL_FIXED(error, EINTR, "a signal came");
		if (ret == -EAGAIN && timeout_ms == 0)
			return PFR_FAIL_FIXED(error, EAGAIN, "no record came in time");
	}
}

static int end(struct perfring_stream *stream, struct perfring_error *error)
{
	struct perfring_file *file = (struct perfring_file *)stream;
	const struct pfr_input *input = &file->inputs.items[0];
	struct perfring_error cause;

	if (file->header.unfinished && !next_input(file)) {
		pfr_error_set(&cause, ENODATA,
			      "the recording is incomplete: its writer was killed, failed, or is "
			      "still running");
		pfr_file_fault(file, input, pfr_input_position(input), &cause);
	}
	if (file->fault.code == 0)
		return 0;
	if (file->skipped > 1)
		return PFR_FAIL(error, file->fault.code, "%s; %" PRIu64 " records were left out",
				file->fault.message, file->skipped);
	return PFR_FAIL_FIXED(error, file->fault.code, file->fault.message);
}

const struct pfr_source pfr_file_source = { .fill = fill, .end = end };

struct perfring_progress perfring_file_progress(const struct perfring_file *file)
{
	struct perfring_progress progress = { 0 };

	PFR_FOR_EACH(input, &file->inputs) {
		progress.done += input->offset;
		progress.total += PFR_MIN(input->end, input->size);
	}
	return progress;
}
