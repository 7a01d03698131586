// SPDX-License-Identifier: MIT
#include "file/input.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef PFR_HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

#include "base/error.h"
#include "base/host.h"
#include "file/io.h"

/* Moves the unused bytes to the front. A window grows only when real bytes have filled it. */
static bool make_room(struct pfr_window *window, size_t first_capacity)
{
	window->size -= window->at;
	if (window->at > 0)
		memmove(window->bytes, window->bytes + window->at, window->size);
	window->at = 0;
	if (window->size < window->capacity)
		return true;

	const size_t capacity = PFR_MAX(window->capacity * 2, first_capacity);
	unsigned char *bytes = realloc(window->bytes, capacity);

	if (!bytes)
		return false;
	window->bytes = bytes;
	window->capacity = capacity;
	return true;
}

/* Returns 1 and steps over the next record, or 0 if the window does not hold all of it. */
static int cut(struct pfr_input *input, struct pfr_window *window, struct pfr_frame *frame,
	       struct perfring_error *error)
{
	if (window->size - window->at < sizeof(frame->header))
		return 0;

	struct pfr_cursor rest = { window->bytes + window->at, window->size - window->at,
				   input->swapped };

	frame->header = pfr_cursor_header(&rest);
	if (frame->header.size < sizeof(frame->header))
		return PFR_FAIL(error, EBADMSG, "a record claims a size of %u bytes",
				frame->header.size);

	size_t size = frame->header.size - sizeof(frame->header);

	/* perf's record holds only the size of what follows it; simpleperf's holds the data. */
	if (frame->header.type == PFR_TOOL_TRACING_DATA && size >= 4 && size <= 8) {
		struct pfr_cursor peek = rest;
		const uint32_t following = pfr_cursor_u32(&peek);

		if (following > PFR_FILE_FEATURE_LIMIT)
			return PFR_FAIL(error, EFBIG, "tracing data is over the limit of %zu MiB",
					PFR_FILE_FEATURE_LIMIT / PFR_MIB);
		size += following;
	}
	frame->body = pfr_cursor_take(&rest, size);
	if (rest.overrun)
		return 0;
	window->at += sizeof(frame->header) + size;
	return 1;
}

#ifdef PFR_HAVE_ZSTD

/* All the compressed records of an input are one zstd stream, cut anywhere. */
static int unpack(struct pfr_input *input, struct perfring_error *error)
{
	struct pfr_window *window = &input->unpacked;

	if (!input->zstd) {
		input->zstd = ZSTD_createDCtx();
		input->unpack_budget += PFR_FILE_UNPACK_ALLOWANCE;
	}
	if (!input->zstd || !make_room(window, input->read_size))
		return PFR_NO_MEMORY(error);

	ZSTD_inBuffer in = { input->packed.next, input->packed.left, 0 };
	ZSTD_outBuffer out = { window->bytes + window->size, window->capacity - window->size, 0 };
	const size_t result = ZSTD_decompressStream(input->zstd, &out, &in);

	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return PFR_NO_MEMORY(error);
	if (ZSTD_isError(result))
		return PFR_FAIL(error, EBADMSG, "cannot decompress: %s", ZSTD_getErrorName(result));
	if (out.pos > input->unpack_budget)
		return PFR_FAIL(error, EFBIG, "compressed data grows past the limit of %u times",
				PFR_FILE_UNPACK_RATIO);
	input->unpack_budget -= out.pos;
	pfr_cursor_take(&input->packed, in.pos);
	window->size += out.pos;
	input->unpacking = input->packed.left > 0 || out.pos == out.size;
	return 0;
}

#else

static int unpack(struct pfr_input *input, struct perfring_error *error)
{
	(void)input;
	return PFR_NOT_BUILT(error, "a compressed recording", "zstd");
}

#endif

static bool is_compressed(const struct pfr_frame *frame)
{
	return frame->header.type == PFR_TOOL_COMPRESSED ||
	       frame->header.type == PFR_TOOL_COMPRESSED2;
}

static int frame_unpacked(struct pfr_input *input, struct pfr_frame *frame,
			  struct perfring_error *error)
{
	int ret;

	while ((ret = cut(input, &input->unpacked, frame, error)) == 0 && input->unpacking) {
		ret = unpack(input, error);
		if (ret < 0)
			return ret;
	}
	if (ret > 0 && is_compressed(frame))
		return PFR_FAIL_FIXED(error, EBADMSG, "a compressed record holds another");
	return ret;
}

/* Prepares for what a record holds, or for what follows it. */
static int enter(struct pfr_input *input, const struct pfr_frame *frame,
		 struct perfring_error *error)
{
	struct pfr_cursor body = frame->body;

	if (frame->header.type == PFR_TOOL_AUXTRACE && !input->old_types) {
		input->skip = pfr_cursor_u64(&body);
	} else if (is_compressed(frame)) {
		input->packed = frame->header.type == PFR_TOOL_COMPRESSED2
					? pfr_cursor_take(&body, pfr_cursor_u64(&body))
					: body;
		input->packed_offset = frame->offset;
		input->unpack_budget += (uint64_t)input->packed.left * PFR_FILE_UNPACK_RATIO;
		input->unpacking = true;
	}
	if (body.overrun)
		return PFR_FAIL_FIXED(error, EBADMSG, "a record is shorter than its contents");
	return 1;
}

uint64_t pfr_input_position(const struct pfr_input *input)
{
	return input->offset - (input->stored.size - input->stored.at);
}

int pfr_input_frame(struct pfr_input *input, struct pfr_frame *frame, struct perfring_error *error)
{
	struct pfr_window *window = &input->stored;
	int ret;

	if (input->unpacking || input->unpacked.at < input->unpacked.size) {
		frame->offset = input->packed_offset;
		ret = frame_unpacked(input, frame, error);
		if (ret != 0)
			return ret;
	}
	if (PFR_UNLIKELY(input->skip)) {
		const size_t skipped = (size_t)PFR_MIN(input->skip, window->size - window->at);

		window->at += skipped;
		input->skip -= skipped;
	}
	frame->offset = pfr_input_position(input);
	ret = cut(input, window, frame, error);
	if (ret > 0 && PFR_UNLIKELY(frame->header.type >= PFR_TOOL_AUXTRACE))
		return enter(input, frame, error);
	return ret;
}

static ssize_t read_some(struct pfr_input *input, uint64_t offset, void *bytes, size_t size,
			 int timeout_ms, struct perfring_error *error)
{
	struct pollfd ready = { .fd = input->fd, .events = POLLIN };
	ssize_t got;

	if (input->seekable) {
		got = pfr_read_at(input->fd, bytes, size, input->base + offset);
	} else {
		got = poll(&ready, 1, timeout_ms);
		if (got == 0)
			return -EAGAIN;
		if (got < 0 || (got = read(input->fd, bytes, size)) < 0)
			got = pfr_negative_errno();
	}
	if (got < 0)
		pfr_error_format(error, (int)-got, "cannot read: %s", strerror((int)-got));
	return got;
}

static int check_end(const struct pfr_input *input, struct perfring_error *error)
{
	const bool inside = input->stored.size > 0 || input->skip > 0 ||
			    input->unpacked.at < input->unpacked.size;

	if (input->offset == input->end)
		return inside ? PFR_FAIL_FIXED(error, EBADMSG, "a record runs past the data's end")
			      : 0;
	if (inside)
		return PFR_FAIL_FIXED(error, ENODATA, "the recording is cut short inside a record");
	if (input->end != PFR_INPUT_UNTIL_EOF)
		return PFR_FAIL_FIXED(error, ENODATA, "the recording is cut short");
	return 0;
}

int pfr_input_fill(struct pfr_input *input, int timeout_ms, struct perfring_error *error)
{
	struct pfr_window *window = &input->stored;

	if (!make_room(window, input->read_size))
		return PFR_NO_MEMORY(error);

	const size_t room =
		(size_t)PFR_MIN(window->capacity - window->size, input->end - input->offset);
	const ssize_t got = read_some(input, input->offset, window->bytes + window->size, room,
				      timeout_ms, error);

	if (got <= 0)
		return got < 0 ? (int)got : check_end(input, error);
	window->size += (size_t)got;
	input->offset += (size_t)got;
	return 1;
}

ssize_t pfr_input_read(struct pfr_input *input, uint64_t offset, void *bytes, size_t size,
		       struct perfring_error *error)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t got = read_some(input, offset + done, (char *)bytes + done,
					      size - done, -1, error);

		if (got == 0)
			break;
		if (got > 0)
			done += (size_t)got;
		else if (input->seekable || (got != -EINTR && got != -EAGAIN))
			return got;
	}
	return (ssize_t)done;
}

int pfr_input_spool(struct pfr_input *input, const void *start, size_t size,
		    struct perfring_error *error)
{
	struct pfr_window *window = &input->stored;

	if (!make_room(window, input->read_size))
		return PFR_NO_MEMORY(error);

	const int copy = pfr_scratch_file(error);
	ssize_t got = copy < 0 ? copy : (ssize_t)size;

	memcpy(window->bytes, start, size);
	while (got > 0) {
		const int ret = pfr_write_at(copy, window->bytes, (size_t)got, input->size);

		input->size += (size_t)got;
		if (ret < 0)
			got = PFR_FAIL(error, -ret, "cannot copy the recording to TMPDIR: %s",
				       strerror(-ret));
		else
			got = pfr_input_read(input, 0, window->bytes, window->capacity, error);
	}
	pfr_close(input->fd);
	input->fd = copy;
	input->seekable = true;
	return (int)got;
}

void pfr_input_close(struct pfr_input *input)
{
#ifdef PFR_HAVE_ZSTD
	ZSTD_freeDCtx(input->zstd);
#endif
	free(input->stored.bytes);
	free(input->unpacked.bytes);
	pfr_close(input->fd);
}
