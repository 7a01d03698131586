// SPDX-License-Identifier: MIT
/* Opens a recording: the fixed header, the sections that it points to, and a folder's files. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "file/reader.h"

#define READ_SIZE ((size_t)128 << 10)
#define PART_READ_SIZE ((size_t)16 << 10)
#define EVENT_TYPE_SIZE 72U

/* Takes `fd`, which may be -1 with errno set. */
static int add_input(struct perfring_file *file, int fd, unsigned int part,
		     struct perfring_error *error)
{
	struct pfr_input input = { .fd = fd,
				   .part = part,
				   .swapped = file->header.view.swapped,
				   .read_size = part ? PART_READ_SIZE : READ_SIZE,
				   .end = PFR_INPUT_UNTIL_EOF };
	struct stat status;
	off_t base = 0;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (S_ISREG(status.st_mode) && (base = lseek(fd, 0, SEEK_CUR)) < 0)) {
		pfr_close(fd);
		return part ? PFR_FAIL_ERRNO(error, "cannot open data.%u", part - 1)
			    : PFR_FAIL_ERRNO(error, "cannot open the recording");
	}
	input.seekable = S_ISREG(status.st_mode);
	input.base = (uint64_t)base;
	input.size =
		input.seekable && status.st_size > base ? (uint64_t)(status.st_size - base) : 0;
	if (PFR_VECTOR_PUSH(&file->inputs, input))
		return 0;
	pfr_close(fd);
	return PFR_NO_MEMORY(error);
}

static int check_section(const struct perfring_file *file, struct pfr_disk_section section,
			 const char *what, struct perfring_error *error)
{
	const uint64_t size = file->inputs.items[0].size;

	if (section.size > 0 && (section.offset > size || section.size > size - section.offset))
		return PFR_FAIL(
			error, ENODATA,
			"the recording is cut short or damaged: %s needs more than its %" PRIu64
			" bytes",
			what, size);
	return 0;
}

/* Reads a section into new memory, but only if the file is long enough to hold it. */
static int load(struct perfring_file *file, struct pfr_disk_section section, const char *what,
		struct pfr_cursor *bytes, struct perfring_error *error)
{
	struct pfr_input *input = &file->inputs.items[0];

	*bytes = (struct pfr_cursor){ .swapped = input->swapped };
	if (check_section(file, section, what, error) < 0)
		return -ENODATA;
	if (section.size > PFR_FILE_FEATURE_LIMIT)
		return PFR_FAIL(error, EFBIG, "%s is over the limit of %zu MiB", what,
				PFR_FILE_FEATURE_LIMIT / PFR_MIB);

	unsigned char *memory = malloc((size_t)section.size + 1);

	if (!memory)
		return PFR_NO_MEMORY(error);

	const ssize_t got =
		pfr_input_read(input, section.offset, memory, (size_t)section.size, error);

	if (got < 0) {
		free(memory);
		return (int)got;
	}
	bytes->next = memory;
	bytes->left = (size_t)got;
	return 0;
}

static void unload(struct pfr_cursor bytes)
{
	free((void *)bytes.next);
}

static struct pfr_disk_section read_section(struct pfr_cursor *bytes)
{
	const uint64_t offset = pfr_cursor_u64(bytes);

	return (struct pfr_disk_section){ offset, pfr_cursor_u64(bytes) };
}

static int at_offset(uint64_t offset, int result, struct perfring_error *error)
{
	if (result < 0)
		pfr_error_prefix(error, "at offset %" PRIu64, offset);
	return result;
}

static int read_event(struct perfring_file *file, struct pfr_cursor entry,
		      struct perfring_error *error)
{
	const struct pfr_cursor attr = pfr_cursor_take(&entry, entry.left - 16);
	const struct pfr_disk_section section = read_section(&entry);
	const int event = pfr_header_attr(&file->header, attr, error);
	int ret = event < 0 ? event : pfr_header_check_ids(&file->header, section.size / 8, error);
	struct pfr_cursor ids;

	if (ret < 0 || (ret = load(file, section, "an event's ids", &ids, error)) < 0)
		return ret;
	ret = pfr_header_ids(&file->header, (size_t)event, ids, error);
	unload(ids);
	return ret;
}

static int read_events(struct perfring_file *file, const struct pfr_disk_header *disk,
		       struct perfring_error *error)
{
	int ret = 0;

	if (disk->attr_size < PERF_ATTR_SIZE_VER0 + 16 ||
	    disk->attr_size > PFR_FILE_ATTR_LIMIT + 16)
		return PFR_FAIL(error, EBADMSG,
				"at offset 16: an attr cannot have %" PRIu64 " bytes",
				disk->attr_size);
	for (uint64_t i = 0; ret == 0 && i < disk->attrs.size / disk->attr_size; i++) {
		const struct pfr_disk_section section = { disk->attrs.offset + i * disk->attr_size,
							  disk->attr_size };
		struct pfr_cursor entry;

		ret = load(file, section, "an attr", &entry, error);
		if (ret == 0)
			ret = read_event(file, entry, error);
		unload(entry);
		at_offset(section.offset, ret, error);
	}
	return ret;
}

/* The records are worth reading without a damaged feature, so that fault waits for their end. */
static int defer(struct perfring_file *file, uint64_t offset, int result,
		 const struct perfring_error *cause, struct perfring_error *error)
{
	if (result == -EBADMSG || result == -ENODATA)
		pfr_file_fault(file, &file->inputs.items[0], offset, cause);
	else if (result < 0)
		return at_offset(offset, PFR_FAIL_FIXED(error, cause->code, cause->message), error);
	return 0;
}

static uint64_t list_size(const uint64_t features[static 4])
{
	uint64_t size = 0;

	for (size_t i = 0; i < 4; i++)
		size += sizeof(struct pfr_disk_section) *
			(unsigned int)__builtin_popcountll(features[i]);
	return size;
}

static int read_features(struct perfring_file *file, const uint64_t features[static 4],
			 uint64_t list_at, struct perfring_error *error)
{
	struct pfr_disk_section section = { list_at, list_size(features) };
	struct perfring_error cause;
	struct pfr_cursor table, bytes;
	int ret = load(file, section, "the list of features", &table, &cause);
	struct pfr_cursor rest = table;

	ret = defer(file, section.offset, ret, &cause, error);
	for (unsigned int feature = 0; ret == 0 && rest.left > 0 && feature < PFR_FEATURE_COUNT;
	     feature++) {
		if (!(features[feature / 64] >> feature % 64 & 1))
			continue;
		section = read_section(&rest);
		if (pfr_header_reads_feature(feature)) {
			ret = load(file, section, "a feature", &bytes, &cause);
			if (ret == 0)
				ret = pfr_header_feature(&file->header, feature, bytes, &cause);
			unload(bytes);
		} else {
			ret = check_section(file, section, "a feature", &cause);
		}
		ret = defer(file, section.offset, ret, &cause, error);
	}
	unload(table);
	return ret;
}

/* Our files have a second list before their data, which survives a cut and is never rewritten. */
static int read_early_features(struct perfring_file *file, uint64_t data_at,
			       struct perfring_error *error)
{
	struct pfr_input *input = &file->inputs.items[0];
	unsigned char bytes[16];
	const ssize_t got =
		pfr_input_read(input, data_at - sizeof(bytes), bytes, sizeof(bytes), error);

	if (got < 0)
		return (int)got;

	struct pfr_cursor mark = { bytes, (size_t)got, input->swapped };
	const uint64_t features[4] = { pfr_cursor_u64(&mark) };

	if (!pfr_cursor_starts(mark, PFR_EARLY_LIST_MAGIC))
		return 0;
	return read_features(file, features, data_at - sizeof(bytes) - list_size(features), error);
}

static int read_event_types(struct perfring_file *file, struct pfr_disk_section section,
			    struct perfring_error *error)
{
	struct perfring_error cause;
	struct pfr_cursor table;
	const int ret = load(file, section, "the event names", &table, &cause);

	for (struct pfr_cursor rest = table; rest.left >= EVENT_TYPE_SIZE;)
		pfr_header_event_type(&file->header, pfr_cursor_take(&rest, EVENT_TYPE_SIZE));
	unload(table);
	return defer(file, section.offset, ret, &cause, error);
}

static void parse_disk_header(struct pfr_disk_header *disk, struct pfr_cursor bytes)
{
	disk->attr_size = pfr_cursor_u64(&bytes);
	disk->attrs = read_section(&bytes);
	disk->data = read_section(&bytes);
	disk->event_types = read_section(&bytes);
	for (size_t i = 0; i < PFR_COUNT(disk->features); i++)
		disk->features[i] = pfr_cursor_u64(&bytes);
	/* The bits are kept in longs, and a big-endian 32-bit machine has the halves exchanged. */
	if (!(disk->features[0] >> PFR_FEATURE_HOSTNAME & 1) &&
	    disk->features[0] >> (32 + PFR_FEATURE_HOSTNAME) & 1)
		for (size_t i = 0; i < PFR_COUNT(disk->features); i++)
			disk->features[i] = disk->features[i] << 32 | disk->features[i] >> 32;
}

/*
 * perf writes the size of the data, and the features, only as it ends. So a size of 0 is true only
 * if the list of features stands where the records would: its first offset then lies in the file.
 */
static bool was_killed(struct pfr_input *input, const struct pfr_disk_header *disk)
{
	unsigned char bytes[8];
	struct pfr_cursor first = { bytes, sizeof(bytes), input->swapped };

	if (disk->data.size != 0)
		return false;
	if (pfr_input_read(input, disk->data.offset, bytes, sizeof(bytes), NULL) != sizeof(bytes))
		return disk->features[0] != 0;

	const uint64_t offset = pfr_cursor_u64(&first);

	return offset == 0 || offset > input->size;
}

static int read_file_header(struct perfring_file *file, uint64_t size, struct perfring_error *error)
{
	struct pfr_input *input = &file->inputs.items[0];
	struct pfr_disk_header disk;
	struct pfr_cursor bytes;

	size = PFR_MIN(size, sizeof(disk));

	int ret =
		load(file,
		     (struct pfr_disk_section){ PFR_PIPE_HEADER_SIZE, size - PFR_PIPE_HEADER_SIZE },
		     "its header", &bytes, error);

	if (ret < 0)
		return at_offset(input->size, ret, error);
	parse_disk_header(&disk, bytes);
	unload(bytes);
	if (disk.data.offset < size || disk.data.offset > INT64_MAX / 2 ||
	    disk.data.size > INT64_MAX / 2)
		return PFR_FAIL_FIXED(error, EBADMSG, "at offset 40: the data cannot be there");
	if ((ret = read_events(file, &disk, error)) < 0 ||
	    (ret = read_early_features(file, disk.data.offset, error)) < 0)
		return ret;

	input->offset = disk.data.offset;
	if (was_killed(input, &disk)) {
		file->header.unfinished = true;
		return 0;
	}
	input->end = disk.data.offset + disk.data.size;
	/* If the data is cut, the place to report is where its records end. */
	if (input->end > input->size)
		file->header.view.incomplete = true;
	else if (!file->header.unfinished)
		ret = read_features(file, disk.features, input->end, error);
	/* The names in that older list are shorter, and not always right. */
	if (ret < 0 || file->header.names.left > 0)
		return ret;
	return read_event_types(file, disk.event_types, error);
}

static int refuse(struct pfr_cursor start, struct perfring_error *error)
{
	static const struct {
		const char *magic, *what;
	} others[] = {
		{ "\x1f\x8b", "gzip" },
		{ "\x28\xb5\x2f\xfd", "zstd" },
		{ "\xfd"
		  "7zXZ",
		  "xz" },
		{ "BZh", "bzip2" },
		{ "PK\3\4", "zip" },
	};

	if (start.left == 0)
		return PFR_FAIL_FIXED(error, ENODATA,
				      "at offset 0: it is empty, so it is not a perf recording");
	if (pfr_cursor_starts(start, "PERFILE2") && start.left < PFR_PIPE_HEADER_SIZE)
		return PFR_FAIL(error, ENODATA, "at offset %zu: the recording is cut short",
				start.left);
	for (size_t i = 0; i < PFR_COUNT(others); i++)
		if (pfr_cursor_starts(start, others[i].magic))
			return PFR_FAIL(
				error, EBADMSG,
				"at offset 0: it is %s data, not a perf recording; unpack it",
				others[i].what);
	return PFR_FAIL_FIXED(
		error, EBADMSG,
		"at offset 0: it is not a perf recording, which starts with PERFILE2");
}

static int read_header(struct perfring_file *file, struct perfring_error *error)
{
	struct pfr_input *input = &file->inputs.items[0];
	unsigned char bytes[PFR_PIPE_HEADER_SIZE];
	const ssize_t got = pfr_input_read(input, 0, bytes, sizeof(bytes), error);

	if (got < 0)
		return (int)got;

	const struct pfr_cursor start = { bytes, (size_t)got };
	struct pfr_cursor rest = start;
	const uint64_t magic = pfr_cursor_u64(&rest);
	uint64_t size = pfr_cursor_u64(&rest);

	if (rest.overrun || (magic != PFR_FILE_MAGIC && magic != bswap_64(PFR_FILE_MAGIC) &&
			     !pfr_cursor_starts(start, "PERFFILE")))
		return refuse(start, error);
	/* The first magic was text, the same in both byte orders. */
	input->swapped = bytes[4] == 'F' ? size > UINT32_MAX : magic != PFR_FILE_MAGIC;
	size = input->swapped ? bswap_64(size) : size;
	file->header.view.swapped = input->swapped;
	file->header.view.pipe = size == PFR_PIPE_HEADER_SIZE;
	input->offset = PFR_PIPE_HEADER_SIZE;
	if (file->header.view.pipe)
		return 0;
	if (size < offsetof(struct pfr_disk_header, event_types) || size > PFR_FILE_ATTR_LIMIT)
		return PFR_FAIL(error, EBADMSG,
				"at offset 8: a header cannot have %" PRIu64 " bytes", size);

	const int ret = input->seekable ? 0 : pfr_input_spool(input, bytes, sizeof(bytes), error);

	return ret < 0 ? ret : read_file_header(file, size, error);
}

static int open_in(int folder, const char *name)
{
	/* Someone else's folder may hold a FIFO, and opening that must not block. */
	return (int)PFR_RETRY(openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

/* Returns 1 + the highest N of the files data.N. */
static int count_parts(int folder, struct perfring_error *error)
{
	const int fd = open_in(folder, ".");
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	unsigned long count = 0;

	if (!listing) {
		pfr_close(fd);
		return PFR_FAIL_ERRNO(error, "cannot list the folder");
	}
	for (const struct dirent *entry; (entry = readdir(listing));) {
		const char *digits = entry->d_name + strlen("data.");

		if (strncmp(entry->d_name, "data.", strlen("data.")) == 0 && *digits &&
		    !digits[strspn(digits, "0123456789")])
			count = PFR_MAX(
				count, PFR_MIN(strtoul(digits, NULL, 10), PFR_FILE_PART_LIMIT) + 1);
	}
	closedir(listing);
	if (count > PFR_FILE_PART_LIMIT)
		return PFR_FAIL(error, EFBIG, "the folder has more files than the limit of %u",
				PFR_FILE_PART_LIMIT);
	return (int)count;
}

static int add_parts(struct perfring_file *file, int folder, struct perfring_error *error)
{
	const int count = count_parts(folder, error);

	if (count < 0)
		return count;
	for (int part = 0; part < PFR_MAX(count, file->header.in_folder); part++) {
		struct perfring_error cause;
		char name[32];

		snprintf(name, sizeof(name), "data.%d", part);

		const int ret =
			add_input(file, open_in(folder, name), (unsigned int)part + 1, &cause);

		if (ret == -ENOENT) {
			pfr_error_format(&cause, ENODATA, "the file %s is missing", name);
			pfr_file_fault(file, &file->inputs.items[0], 0, &cause);
		} else if (ret < 0) {
			return PFR_FAIL_FIXED(error, cause.code, cause.message);
		}
	}
	return 0;
}

static int open_recording(struct perfring_file *file, int fd, struct perfring_error *error)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return PFR_FAIL_ERRNO(error, "cannot open the recording");

	const bool folder = S_ISDIR(status.st_mode);
	int ret = add_input(file, folder ? open_in(fd, "data") : fcntl(fd, F_DUPFD_CLOEXEC, 0), 0,
			    error);

	if (ret == -ENOENT)
		return PFR_FAIL_FIXED(
			error, EISDIR,
			"it is a folder with no file named data, so not a perf recording");
	if (ret < 0 || (ret = read_header(file, error)) < 0)
		return ret;
	if (folder && (ret = add_parts(file, fd, error)) < 0)
		return ret;
	if (!folder && file->header.in_folder)
		return PFR_FAIL_FIXED(error, EINVAL,
				      "its records are in the files beside it: name their folder");
#ifndef PFR_HAVE_ZSTD
	if (file->header.view.compressed)
		return PFR_NOT_BUILT(error, "a compressed recording", "zstd");
#endif
	pfr_file_read_preamble(file);
	file->header.view.incomplete |= file->header.unfinished && !file->header.view.pipe;
	return 0;
}

int perfring_file_new_fd(struct perfring_file **file, int fd,
			 const struct perfring_file_options *options, struct perfring_error *error)
{
	struct perfring_file_options chosen;
	int ret = PFR_OPTIONS_LOAD(&chosen, options, error);

	*file = NULL;
	if (ret < 0)
		return ret;

	struct perfring_file *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	pfr_header_init(&made->header, &made->stream.events);
	pfr_order_init(&made->order, &made->stream, chosen.order_memory);
	ret = pfr_stream_init(&made->stream, &pfr_file_source, &made->header.origin, error);
	made->stream.merge.keeps_order = chosen.file_order;
	made->tool_records = chosen.tool_records;
	if (ret == 0)
		ret = open_recording(made, fd, error);
	if (ret < 0)
		perfring_file_free(made);
	else
		*file = made;
	return ret;
}

int perfring_file_new(struct perfring_file **file, const char *path,
		      const struct perfring_file_options *options, struct perfring_error *error)
{
	const int fd = pfr_open(O_RDONLY | O_NOCTTY, "%s", path);

	*file = NULL;
	if (fd < 0)
		return PFR_FAIL(error, -fd, "cannot open %s: %s", path, strerror(-fd));

	const int ret = perfring_file_new_fd(file, fd, options, error);

	pfr_close(fd);
	if (ret < 0)
		pfr_error_prefix(error, "%s", path);
	return ret;
}

void perfring_file_free(struct perfring_file *file)
{
	if (!file)
		return;
	PFR_FOR_EACH(input, &file->inputs)
		pfr_input_close(input);
	free(file->inputs.items);
	pfr_stream_release(&file->stream);
	pfr_order_free(&file->order);
	pfr_header_free(&file->header);
	free(file);
}

struct perfring_stream *perfring_file_stream(struct perfring_file *file)
{
	return &file->stream;
}

const struct perfring_header *perfring_file_header(const struct perfring_file *file)
{
	return &file->header.view;
}
