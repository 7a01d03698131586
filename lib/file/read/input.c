// SPDX-License-Identifier: MIT
#include "file/read/input.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "file/io.h"
#include "file/read/decompress.h"
#include "file/read/fields.h"
#include "file/read/limits.h"

#define MAIN_READ_SIZE ((size_t)128 << 10)
/* A folder may have thousands of files. */
#define FOLDER_READ_SIZE ((size_t)16 << 10)

/* Bytes that have been read. Those from `at` up to `size` are still to be used. */
struct buffer {
	uint8_t *bytes;
	size_t at, size, capacity;
};

struct pfr_input {
	int fd;
	char name[16];
	bool can_seek;
	bool swapped;
	bool has_vendor_types;
	uint64_t base;	    /* where the recording starts in the file */
	uint64_t size;	    /* from there */
	uint64_t offset;    /* of the next byte to read */
	uint64_t end;	    /* of the records */
	uint64_t aux_bytes; /* what is left of the trace that follows an AUXTRACE record */
	struct buffer stored;

	struct pfr_decompressor *decompressor;
	struct pfr_cursor compressed; /* what is left of a compressed record, inside `stored` */
	uint64_t compressed_offset;
	bool is_decompressing; /* that record may give more, so `stored` must not move */
	struct buffer decompressed;
};

static size_t unused(const struct buffer *buffer)
{
	return buffer->size - buffer->at;
}

/* Moves the unused bytes to the front. A buffer grows only when real bytes have filled it. */
static bool make_room(const struct pfr_input *input, struct buffer *buffer)
{
	const size_t first_capacity = *input->name ? FOLDER_READ_SIZE : MAIN_READ_SIZE;

	if (buffer->at > 0)
		memmove(buffer->bytes, buffer->bytes + buffer->at, unused(buffer));
	buffer->size -= buffer->at;
	buffer->at = 0;
	if (buffer->size < buffer->capacity)
		return true;

	const size_t capacity = PFR_MAX(buffer->capacity * 2, first_capacity);
	uint8_t *bytes = realloc(buffer->bytes, capacity);

	if (!bytes)
		return false;
	buffer->bytes = bytes;
	buffer->capacity = capacity;
	return true;
}

/* Returns -1 with errno set if it fails. */
static int measure(struct pfr_input *input)
{
	struct stat status;

	if (fstat(input->fd, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode))
		return 0;

	const off_t base = lseek(input->fd, 0, SEEK_CUR);

	if (base < 0)
		return -1;
	input->can_seek = true;
	input->base = (uint64_t)base;
	input->size = status.st_size > base ? (uint64_t)(status.st_size - base) : 0;
	return 0;
}

int pfr_input_new(struct pfr_input **input, int fd, const char *name, struct perfring_error *error)
{
	struct pfr_input *made = calloc(1, sizeof(*made));

	*input = NULL;
	if (!made) {
		pfr_close(fd);
		return PFR_NO_MEMORY(error);
	}
	made->fd = fd;
	made->end = PFR_INPUT_UNTIL_EOF;
	snprintf(made->name, sizeof(made->name), "%s", name);
	if (measure(made) < 0) {
		const int ret =
			PFR_FAIL_ERRNO(error, "cannot open %s", *name ? name : "the recording");

		pfr_input_free(made);
		return ret;
	}
	*input = made;
	return 0;
}

int pfr_input_new_twin(struct pfr_input **twin, const struct pfr_input *original,
		       struct perfring_error *error)
{
	const int fd = fcntl(original->fd, F_DUPFD_CLOEXEC, 0);

	*twin = NULL;
	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot open the recording");

	const int ret = pfr_input_new(twin, fd, original->name, error);

	if (ret < 0)
		return ret;
	(*twin)->base = original->base;
	(*twin)->swapped = original->swapped;
	pfr_input_set_range(*twin, pfr_input_position(original), original->end);
	return 0;
}

void pfr_input_free(struct pfr_input *input)
{
	if (!input)
		return;
	pfr_decompressor_free(input->decompressor);
	free(input->stored.bytes);
	free(input->decompressed.bytes);
	pfr_close(input->fd);
	free(input);
}

const char *pfr_input_name(const struct pfr_input *input)
{
	return input->name;
}

bool pfr_input_can_seek(const struct pfr_input *input)
{
	return input->can_seek;
}

uint64_t pfr_input_size(const struct pfr_input *input)
{
	return input->size;
}

uint64_t pfr_input_position(const struct pfr_input *input)
{
	return input->offset - unused(&input->stored);
}

struct perfring_progress pfr_input_progress(const struct pfr_input *input)
{
	return (struct perfring_progress){ input->offset, PFR_MIN(input->end, input->size) };
}

void pfr_input_set_swapped(struct pfr_input *input, bool swapped)
{
	input->swapped = swapped;
}

bool pfr_input_is_swapped(const struct pfr_input *input)
{
	return input->swapped;
}

void pfr_input_set_range(struct pfr_input *input, uint64_t start, uint64_t end)
{
	input->offset = start;
	input->end = end;
}

void pfr_input_set_vendor_types(struct pfr_input *input)
{
	input->has_vendor_types = true;
}

bool pfr_input_has_vendor_types(const struct pfr_input *input)
{
	return input->has_vendor_types;
}

static ssize_t read_pipe(int fd, void *bytes, size_t size, int timeout_ms)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	const int ready = poll(&readable, 1, timeout_ms);

	if (ready <= 0)
		return ready == 0 ? -EAGAIN : pfr_negative_errno();

	const ssize_t got = read(fd, bytes, size);

	return got < 0 ? pfr_negative_errno() : got;
}

static ssize_t read_some(const struct pfr_input *input, uint64_t offset, void *bytes, size_t size,
			 int timeout_ms, struct perfring_error *error)
{
	const ssize_t got = input->can_seek
				    ? pfr_read_at(input->fd, bytes, size, input->base + offset)
				    : read_pipe(input->fd, bytes, size, timeout_ms);

	if (got < 0)
		pfr_error_format(error, (int)-got, "cannot read: %s", strerror((int)-got));
	return got;
}

ssize_t pfr_input_read(struct pfr_input *input, uint64_t offset, void *bytes, size_t size,
		       struct perfring_error *error)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t got = read_some(input, offset + done, (char *)bytes + done,
					      size - done, -1, error);

		if (!input->can_seek && (got == -EINTR || got == -EAGAIN))
			continue;
		if (got < 0)
			return got;
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

/* The first `size` bytes of the input are in its buffer already. */
static int copy_pipe(struct pfr_input *input, int copy, size_t size, struct perfring_error *error)
{
	const struct buffer *buffer = &input->stored;

	while (size > 0) {
		const int ret = pfr_write_at(copy, buffer->bytes, size, input->size);

		if (ret < 0)
			return PFR_FAIL(error, -ret, "cannot copy the recording to TMPDIR: %s",
					strerror(-ret));
		input->size += size;

		const ssize_t got =
			pfr_input_read(input, 0, buffer->bytes, buffer->capacity, error);

		if (got < 0)
			return (int)got;
		size = (size_t)got;
	}
	return 0;
}

int pfr_input_spool(struct pfr_input *input, const void *start, size_t size,
		    struct perfring_error *error)
{
	if (!make_room(input, &input->stored))
		return PFR_NO_MEMORY(error);
	memcpy(input->stored.bytes, start, size);

	const int copy = pfr_scratch_file(error);

	if (copy < 0)
		return copy;

	const int ret = copy_pipe(input, copy, size, error);

	pfr_close(input->fd);
	input->fd = copy;
	input->can_seek = true;
	return ret;
}

/* There are no more bytes to read. Returns 0 if that is as it should be. */
static int check_end(const struct pfr_input *input, struct perfring_error *error)
{
	const bool is_inside_record = unused(&input->stored) > 0 || input->aux_bytes > 0 ||
				      unused(&input->decompressed) > 0;
	const bool is_at_stated_end = input->offset == input->end;

	if (is_inside_record && is_at_stated_end)
		return PFR_FAIL_FIXED(error, EBADMSG, "a record runs past the data's end");
	if (is_inside_record)
		return PFR_FAIL_FIXED(error, ENODATA, "the recording is cut short inside a record");
	if (!is_at_stated_end && input->end != PFR_INPUT_UNTIL_EOF)
		return PFR_FAIL_FIXED(error, ENODATA, "the recording is cut short");
	return 0;
}

int pfr_input_fill(struct pfr_input *input, int timeout_ms, struct perfring_error *error)
{
	struct buffer *buffer = &input->stored;

	if (!make_room(input, buffer))
		return PFR_NO_MEMORY(error);

	const size_t room =
		(size_t)PFR_MIN(buffer->capacity - buffer->size, input->end - input->offset);
	const ssize_t got = read_some(input, input->offset, buffer->bytes + buffer->size, room,
				      timeout_ms, error);

	if (got < 0)
		return (int)got;
	if (got == 0)
		return check_end(input, error);
	buffer->size += (size_t)got;
	input->offset += (size_t)got;
	return 1;
}

/* perf's record holds only the size of the data, which follows it. simpleperf's holds the data. */
static bool precedes_tracing_data(struct perf_event_header header)
{
	return header.type == PFR_TOOL_TRACING_DATA && header.size >= sizeof(header) + 4 &&
	       header.size <= sizeof(header) + 8;
}

/* Returns 1 and steps over the next record, or 0 if the buffer does not hold all of it. */
static int cut_record(const struct pfr_input *input, struct buffer *buffer,
		      struct pfr_stored_record *record, struct perfring_error *error)
{
	if (unused(buffer) < sizeof(record->header))
		return 0;

	struct pfr_cursor rest =
		pfr_stored_bytes(buffer->bytes + buffer->at, unused(buffer), input->swapped);

	record->header = pfr_take_record_header(&rest);
	if (record->header.size < sizeof(record->header))
		return PFR_FAIL(error, EBADMSG, "a record claims a size of %u bytes",
				record->header.size);

	size_t body_size = record->header.size - sizeof(record->header);

	if (precedes_tracing_data(record->header)) {
		struct pfr_cursor peek = rest;
		const uint32_t data_size = pfr_cursor_u32(&peek);
		const int ret = pfr_check_feature_size(data_size, "tracing data", error);

		if (ret < 0)
			return ret;
		body_size += data_size;
	}
	record->body = pfr_cursor_take(&rest, body_size);
	if (rest.failed)
		return 0;
	buffer->at += sizeof(record->header) + body_size;
	return 1;
}

static bool is_compressed(const struct pfr_stored_record *record)
{
	return record->header.type == PFR_TOOL_COMPRESSED ||
	       record->header.type == PFR_TOOL_COMPRESSED2;
}

static bool has_decompressed_bytes(const struct pfr_input *input)
{
	return input->is_decompressing || unused(&input->decompressed) > 0;
}

static int decompress_more(struct pfr_input *input, struct perfring_error *error)
{
	struct buffer *buffer = &input->decompressed;

	if (!input->decompressor) {
		const int ret = pfr_decompressor_new(&input->decompressor, error);

		if (ret < 0)
			return ret;
	}
	if (!make_room(input, buffer))
		return PFR_NO_MEMORY(error);

	const size_t room = buffer->capacity - buffer->size;
	const ssize_t got = pfr_decompress(input->decompressor, &input->compressed,
					   buffer->bytes + buffer->size, room, error);

	if (got < 0)
		return (int)got;
	buffer->size += (size_t)got;
	input->is_decompressing = pfr_cursor_left(&input->compressed) > 0 || (size_t)got == room;
	return 0;
}

/* Returns 0 if the next record goes on in a later compressed record. */
static int next_decompressed(struct pfr_input *input, struct pfr_stored_record *record,
			     struct perfring_error *error)
{
	record->offset = input->compressed_offset;
	for (;;) {
		int ret = cut_record(input, &input->decompressed, record, error);

		if (ret > 0 && is_compressed(record))
			return PFR_FAIL_FIXED(error, EBADMSG, "a compressed record holds another");
		if (ret != 0 || !input->is_decompressing)
			return ret;
		ret = decompress_more(input, error);
		if (ret < 0)
			return ret;
	}
}

/* Prepares for what a record holds, or for what follows it. */
static int enter_record(struct pfr_input *input, const struct pfr_stored_record *record,
			struct perfring_error *error)
{
	struct pfr_cursor body = record->body;

	if (record->header.type == PFR_TOOL_AUXTRACE && !input->has_vendor_types) {
		input->aux_bytes = pfr_cursor_u64(&body);
	} else if (is_compressed(record)) {
		const bool states_size = record->header.type == PFR_TOOL_COMPRESSED2;

		input->compressed =
			states_size ? pfr_cursor_take(&body, pfr_cursor_u64(&body)) : body;
		input->compressed_offset = record->offset;
		input->is_decompressing = true;
	}
	return pfr_check_body(&body, error);
}

static void skip_aux_bytes(struct pfr_input *input)
{
	const size_t skipped = (size_t)PFR_MIN(input->aux_bytes, unused(&input->stored));

	input->stored.at += skipped;
	input->aux_bytes -= skipped;
}

int pfr_input_next(struct pfr_input *input, struct pfr_stored_record *record,
		   struct perfring_error *error)
{
	int ret;

	if (has_decompressed_bytes(input)) {
		ret = next_decompressed(input, record, error);
		if (ret != 0)
			return ret;
	}
	if (PFR_UNLIKELY(input->aux_bytes))
		skip_aux_bytes(input);
	record->offset = pfr_input_position(input);
	ret = cut_record(input, &input->stored, record, error);
	if (ret <= 0 || record->header.type < PFR_TOOL_AUXTRACE)
		return ret;
	ret = enter_record(input, record, error);
	return ret < 0 ? ret : 1;
}

static struct buffer *current_buffer(struct pfr_input *input)
{
	return has_decompressed_bytes(input) ? &input->decompressed : &input->stored;
}

struct pfr_cursor pfr_input_peek(struct pfr_input *input)
{
	const struct buffer *buffer = current_buffer(input);

	if (input->swapped || input->aux_bytes || buffer->at % 8 != 0 || unused(buffer) == 0)
		return (struct pfr_cursor){ 0 };
	return pfr_cursor_over(buffer->bytes + buffer->at, unused(buffer));
}

void pfr_input_consume(struct pfr_input *input, size_t size)
{
	current_buffer(input)->at += size;
}
