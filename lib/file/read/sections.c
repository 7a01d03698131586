// SPDX-License-Identifier: MIT
#include "file/read/sections.h"

#include <inttypes.h>

#include "file/read/fields.h"
#include "file/read/limits.h"

#define FIRST_MAGIC "PERFFILE"
#define EVENT_TYPE_SIZE 72U
#define FEATURE_WORDS (PFR_FEATURE_COUNT / 64)
/* Offsets below this can be added without overflow, and the sum is still an off_t. */
#define OFFSET_LIMIT (INT64_MAX / 2)

/* A section in memory. */
struct loaded {
	void *memory; /* for the caller to free, even after a failure */
	struct pfr_cursor bytes;
};

static int at_offset(uint64_t offset, int result, struct perfring_error *error)
{
	pfr_error_prefix(error, "at offset %" PRIu64, offset);
	return result;
}

static int check_section(const struct pfr_input *input, struct pfr_disk_section section,
			 const char *what, struct perfring_error *error)
{
	const uint64_t size = pfr_input_size(input);

	if (section.size == 0 || (section.offset <= size && section.size <= size - section.offset))
		return 0;
	return PFR_FAIL(error, ENODATA,
			"the recording is cut short or damaged: %s needs more than its %" PRIu64
			" bytes",
			what, size);
}

/* Allocates only if the file is long enough to hold the section. */
static int load(struct loaded *loaded, struct pfr_input *input, struct pfr_disk_section section,
		const char *what, struct perfring_error *error)
{
	*loaded = (struct loaded){ 0 };

	int ret = check_section(input, section, what, error);

	if (ret < 0)
		return ret;
	ret = pfr_check_feature_size(section.size, what, error);
	if (ret < 0)
		return ret;
	loaded->memory = malloc((size_t)section.size + 1);
	if (!loaded->memory)
		return PFR_NO_MEMORY(error);

	const ssize_t got =
		pfr_input_read(input, section.offset, loaded->memory, (size_t)section.size, error);

	if (got < 0)
		return (int)got;
	loaded->bytes = pfr_stored_bytes(loaded->memory, (size_t)got, pfr_input_is_swapped(input));
	return 0;
}

static int read_ids(struct pfr_catalog *catalog, struct pfr_input *input, size_t event,
		    struct pfr_disk_section section, struct perfring_error *error)
{
	struct loaded ids;
	int ret = pfr_catalog_check_ids(catalog, section.size / sizeof(uint64_t), error);

	if (ret < 0)
		return ret;
	ret = load(&ids, input, section, "an event's ids", error);
	if (ret >= 0)
		ret = pfr_catalog_add_ids(catalog, event, ids.bytes, error);
	free(ids.memory);
	return ret;
}

/* An entry is an attr, then the section of its ids. */
static int read_event(struct pfr_catalog *catalog, struct pfr_input *input,
		      struct pfr_disk_section section, struct perfring_error *error)
{
	struct loaded entry;
	int ret = load(&entry, input, section, "an attr", error);

	if (ret < 0)
		goto out;

	const struct pfr_cursor attr =
		pfr_cursor_take(&entry.bytes, section.size - sizeof(struct pfr_disk_section));

	ret = pfr_catalog_add_attr(catalog, attr, error);
	if (ret < 0)
		goto out;
	ret = read_ids(catalog, input, (size_t)ret, pfr_take_section(&entry.bytes), error);
out:
	free(entry.memory);
	return ret;
}

static int read_events(struct pfr_catalog *catalog, struct pfr_input *input,
		       const struct pfr_disk_header *disk, struct perfring_error *error)
{
	const uint64_t entry_size = disk->attr_size;

	if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct pfr_disk_section) ||
	    entry_size > PFR_FILE_ATTR_LIMIT + sizeof(struct pfr_disk_section))
		return PFR_FAIL(error, EBADMSG,
				"at offset 16: an attr cannot have %" PRIu64 " bytes", entry_size);
	for (uint64_t i = 0; i < disk->attrs.size / entry_size; i++) {
		const struct pfr_disk_section entry = { disk->attrs.offset + i * entry_size,
							entry_size };
		const int ret = read_event(catalog, input, entry, error);

		if (ret < 0)
			return at_offset(entry.offset, ret, error);
	}
	return 0;
}

/*
 * The records are worth reading without a damaged section, so that fault waits for their end, and
 * this returns 0. Any other failure, such as a lack of memory, is passed on.
 */
static int put_off_damage(const struct pfr_recording *recording, const struct pfr_input *input,
			  uint64_t offset, const struct perfring_error *cause,
			  struct perfring_error *error)
{
	if (cause->code != EBADMSG && cause->code != ENODATA)
		return at_offset(offset, PFR_FAIL_FIXED(error, cause->code, cause->message), error);
	pfr_damage_add(recording->damage, input, offset, cause);
	return 0;
}

static int read_feature(const struct pfr_recording *recording, struct pfr_input *input,
			unsigned int feature, struct pfr_disk_section section,
			struct perfring_error *error)
{
	struct loaded contents;

	if (!pfr_header_wants_feature(feature))
		return check_section(input, section, "a feature", error);

	int ret = load(&contents, input, section, "a feature", error);

	if (ret >= 0)
		ret = pfr_header_add_feature(recording->header, recording->catalog, feature,
					     contents.bytes, error);
	free(contents.memory);
	return ret;
}

static bool has_bit(const uint64_t *words, unsigned int bit)
{
	return words[bit / 64] >> bit % 64 & 1;
}

/* The list has a section for each feature whose bit is set. */
static uint64_t list_size(const uint64_t features[static FEATURE_WORDS])
{
	uint64_t count = 0;

	for (size_t i = 0; i < FEATURE_WORDS; i++)
		count += (unsigned int)__builtin_popcountll(features[i]);
	return count * sizeof(struct pfr_disk_section);
}

static int read_features(const struct pfr_recording *recording, struct pfr_input *input,
			 const uint64_t features[static FEATURE_WORDS], uint64_t list_at,
			 struct perfring_error *error)
{
	const struct pfr_disk_section list_section = { list_at, list_size(features) };
	struct perfring_error cause;
	struct loaded list;
	int ret = 0;

	if (load(&list, input, list_section, "the list of features", &cause) < 0) {
		free(list.memory);
		return put_off_damage(recording, input, list_at, &cause, error);
	}
	for (unsigned int feature = 0; feature < PFR_FEATURE_COUNT; feature++) {
		if (!has_bit(features, feature))
			continue;

		const struct pfr_disk_section section = pfr_take_section(&list.bytes);

		if (read_feature(recording, input, feature, section, &cause) < 0)
			ret = put_off_damage(recording, input, section.offset, &cause, error);
		if (ret < 0)
			break;
	}
	free(list.memory);
	return ret;
}

/* Our files have a second list before their data, which survives a cut and is never rewritten. */
static int read_early_features(const struct pfr_recording *recording, struct pfr_input *input,
			       uint64_t data_at, struct perfring_error *error)
{
	uint8_t bytes[16]; /* the first word of bits, and the magic number */
	const uint64_t list_end = data_at - sizeof(bytes);
	const ssize_t got = pfr_input_read(input, list_end, bytes, sizeof(bytes), error);

	if (got < 0)
		return (int)got;

	struct pfr_cursor mark = pfr_stored_bytes(bytes, (size_t)got, pfr_input_is_swapped(input));
	const uint64_t features[FEATURE_WORDS] = { pfr_cursor_u64(&mark) };

	if (!pfr_cursor_starts_with(&mark, PFR_EARLY_LIST_MAGIC))
		return 0;
	return read_features(recording, input, features, list_end - list_size(features), error);
}

static int read_event_types(const struct pfr_recording *recording, struct pfr_input *input,
			    struct pfr_disk_section section, struct perfring_error *error)
{
	struct perfring_error cause;
	struct loaded list;
	int ret = 0;

	if (load(&list, input, section, "the event names", &cause) < 0)
		ret = put_off_damage(recording, input, section.offset, &cause, error);
	while (pfr_cursor_left(&list.bytes) >= EVENT_TYPE_SIZE)
		pfr_catalog_add_event_type(recording->catalog,
					   pfr_cursor_take(&list.bytes, EVENT_TYPE_SIZE));
	free(list.memory);
	return ret;
}

/*
 * perf keeps the bits in longs, so a big-endian 32-bit machine has the halves of each word
 * exchanged. The host name shows that, since every recording with features has it.
 */
static void repair_feature_bits(uint64_t features[static FEATURE_WORDS])
{
	if (has_bit(features, PFR_FEATURE_HOSTNAME) ||
	    !has_bit(features, PFR_FEATURE_HOSTNAME + 32))
		return;
	for (size_t i = 0; i < FEATURE_WORDS; i++)
		features[i] = features[i] << 32 | features[i] >> 32;
}

/* An older header is shorter. What it lacks becomes zero. */
static int read_disk_header(struct pfr_disk_header *disk, struct pfr_input *input,
			    uint64_t stated_size, struct perfring_error *error)
{
	const uint64_t size = PFR_MIN(stated_size, sizeof(*disk));
	const struct pfr_disk_section rest = { PFR_PIPE_HEADER_SIZE, size - PFR_PIPE_HEADER_SIZE };
	struct loaded header;
	const int ret = load(&header, input, rest, "its header", error);

	if (ret < 0) {
		free(header.memory);
		return at_offset(pfr_input_size(input), ret, error);
	}
	disk->attr_size = pfr_cursor_u64(&header.bytes);
	disk->attrs = pfr_take_section(&header.bytes);
	disk->data = pfr_take_section(&header.bytes);
	disk->event_types = pfr_take_section(&header.bytes);
	for (size_t i = 0; i < FEATURE_WORDS; i++)
		disk->features[i] = pfr_cursor_u64(&header.bytes);
	free(header.memory);
	repair_feature_bits(disk->features);
	if (disk->data.offset < size || disk->data.offset > OFFSET_LIMIT ||
	    disk->data.size > OFFSET_LIMIT)
		return PFR_FAIL_FIXED(error, EBADMSG, "at offset 40: the data cannot be there");
	return 0;
}

/*
 * perf writes the size of the data, and the features, only as it ends. So a size of 0 is true only
 * if the list of features stands where the records would: its first offset then lies in the file.
 */
static bool writer_was_killed(struct pfr_input *input, const struct pfr_disk_header *disk)
{
	uint8_t bytes[8];

	if (disk->data.size != 0)
		return false;
	if (pfr_input_read(input, disk->data.offset, bytes, sizeof(bytes), NULL) != sizeof(bytes))
		return disk->features[0] != 0;

	struct pfr_cursor word =
		pfr_stored_bytes(bytes, sizeof(bytes), pfr_input_is_swapped(input));
	const uint64_t first_offset = pfr_cursor_u64(&word);

	return first_offset == 0 || first_offset > pfr_input_size(input);
}

static int read_file_mode(const struct pfr_recording *recording, struct pfr_input *input,
			  uint64_t header_size, struct perfring_error *error)
{
	struct pfr_disk_header disk = { 0 };
	int ret = read_disk_header(&disk, input, header_size, error);

	if (ret < 0)
		return ret;
	ret = read_events(recording->catalog, input, &disk, error);
	if (ret < 0)
		return ret;
	ret = read_early_features(recording, input, disk.data.offset, error);
	if (ret < 0)
		return ret;
	if (writer_was_killed(input, &disk)) {
		pfr_input_set_range(input, disk.data.offset, PFR_INPUT_UNTIL_EOF);
		pfr_header_set_unfinished(recording->header);
		return 0;
	}

	const uint64_t data_end = disk.data.offset + disk.data.size;

	pfr_input_set_range(input, disk.data.offset, data_end);
	if (data_end > pfr_input_size(input)) {
		/* The fault is reported later, at the place where the records end. */
		pfr_header_set_incomplete(recording->header);
	} else if (!pfr_header_is_unfinished(recording->header)) {
		ret = read_features(recording, input, disk.features, data_end, error);
		if (ret < 0)
			return ret;
	}
	/* The names in the older list are shorter, and not always right. */
	if (pfr_catalog_has_descriptions(recording->catalog))
		return 0;
	return read_event_types(recording, input, disk.event_types, error);
}

/* Says what a file is instead. */
static int refuse(struct pfr_cursor start, struct perfring_error *error)
{
	static const struct {
		const char *magic, *name;
	} archives[] = {
		{ "\x1f\x8b", "gzip" }, { "\x28\xb5\x2f\xfd", "zstd" }, { "\xfd\x37zXZ", "xz" },
		{ "BZh", "bzip2" },	{ "PK\x03\x04", "zip" },
	};
	const size_t size = pfr_cursor_left(&start);

	if (size == 0)
		return PFR_FAIL_FIXED(error, ENODATA,
				      "at offset 0: it is empty, so it is not a perf recording");
	if (pfr_cursor_starts_with(&start, "PERFILE2") && size < PFR_PIPE_HEADER_SIZE)
		return PFR_FAIL(error, ENODATA, "at offset %zu: the recording is cut short", size);
	for (size_t i = 0; i < PFR_COUNT(archives); i++)
		if (pfr_cursor_starts_with(&start, archives[i].magic))
			return PFR_FAIL(
				error, EBADMSG,
				"at offset 0: it is %s data, not a perf recording; unpack it",
				archives[i].name);
	return PFR_FAIL_FIXED(
		error, EBADMSG,
		"at offset 0: it is not a perf recording, which starts with PERFILE2");
}

/* Every recording starts with a magic number and its header's size. False if `start` does not. */
static bool parse_start(struct pfr_cursor start, bool *swapped, uint64_t *header_size)
{
	const bool has_first_magic = pfr_cursor_starts_with(&start, FIRST_MAGIC);
	const uint64_t magic = pfr_cursor_u64(&start);
	const uint64_t size = pfr_cursor_u64(&start);

	if (start.failed)
		return false;
	/* The first magic number was text, the same in both byte orders, so only the size tells. */
	if (has_first_magic)
		*swapped = size > UINT32_MAX;
	else if (magic == PFR_FILE_MAGIC || magic == bswap_64(PFR_FILE_MAGIC))
		*swapped = magic != PFR_FILE_MAGIC;
	else
		return false;
	*header_size = *swapped ? bswap_64(size) : size;
	return true;
}

int pfr_sections_read(const struct pfr_recording *recording, struct pfr_input *input,
		      struct perfring_error *error)
{
	uint8_t bytes[PFR_PIPE_HEADER_SIZE];
	const ssize_t got = pfr_input_read(input, 0, bytes, sizeof(bytes), error);
	uint64_t header_size;
	bool swapped;

	if (got < 0)
		return (int)got;

	const struct pfr_cursor start = pfr_cursor_over(bytes, (size_t)got);

	if (!parse_start(start, &swapped, &header_size))
		return refuse(start, error);

	const bool is_pipe_mode = header_size == PFR_PIPE_HEADER_SIZE;

	pfr_input_set_swapped(input, swapped);
	pfr_header_set_mode(recording->header, is_pipe_mode, swapped);
	if (is_pipe_mode) {
		pfr_input_set_range(input, PFR_PIPE_HEADER_SIZE, PFR_INPUT_UNTIL_EOF);
		return 0;
	}
	if (header_size < offsetof(struct pfr_disk_header, event_types) ||
	    header_size > PFR_FILE_ATTR_LIMIT)
		return PFR_FAIL(error, EBADMSG,
				"at offset 8: a header cannot have %" PRIu64 " bytes", header_size);
	/* The features come last, and the records cannot be read without them. */
	if (!pfr_input_can_seek(input)) {
		const int ret = pfr_input_spool(input, bytes, sizeof(bytes), error);

		if (ret < 0)
			return ret;
	}
	return read_file_mode(recording, input, header_size, error);
}
