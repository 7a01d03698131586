// SPDX-License-Identifier: MIT
#include "image/cfi.h"

#include "image/cfi_run.h"
#include "image/ranges.h"

/* .eh_frame_hdr starts with these fields, and goes on with a table of pairs. */
enum {
	VERSION_AT,
	FRAMES_ENCODING_AT,
	COUNT_ENCODING_AT,
	TABLE_ENCODING_AT,
	FRAMES_AT,
	COUNT_AT = 8,
	TABLE_AT = 12,
};

/* A pair is where a function starts and where its entry is, both from the header's address. */
#define PAIR_SIZE 8U
#define NO_ENTRY UINT64_MAX

struct pfr_cfi {
	struct pfr_section frames;
	bool is_debug_frame;
	bool has_search_table; /* in `header`; without one there is `index` */
	struct pfr_section header;
	pfr_ranges index; /* the `value` of each is the offset of its entry */
};

static int build_index(struct pfr_cfi *cfi)
{
	if (!cfi->frames.bytes)
		return 0;

	struct pfr_cursor cursor = pfr_section_cursor(&cfi->frames, 0);

	while (pfr_cursor_left(&cursor) > 0) {
		struct pfr_range range = { .value = (uint32_t)(cursor.at - cfi->frames.bytes) };
		struct pfr_cfi_entry entry;

		if (!pfr_cfi_read_entry(&entry, &cursor, &cfi->frames, cfi->is_debug_frame))
			continue;
		/* The linker leaves entries for the functions that it discards, at address 0. */
		if (entry.start == 0)
			continue;
		range.start = entry.start;
		range.size = (uint32_t)PFR_MIN(entry.size, UINT32_MAX);
		if (!PFR_VECTOR_PUSH(&cfi->index, range))
			return -ENOMEM;
	}
	return pfr_ranges_sort(&cfi->index) ? 0 : -ENOMEM;
}

/* Only the encodings that linkers use are taken, since they put each field at a fixed offset. */
static bool has_search_table(const struct pfr_section *header)
{
	const uint8_t *bytes = header->bytes;

	return header->size >= TABLE_AT && bytes[VERSION_AT] == 1 &&
	       (bytes[FRAMES_ENCODING_AT] & PFR_ENCODING_SIZE_MASK) == PFR_ENCODING_UDATA4 &&
	       bytes[COUNT_ENCODING_AT] == PFR_ENCODING_UDATA4 &&
	       bytes[TABLE_ENCODING_AT] == (PFR_ENCODING_DATA_RELATIVE | PFR_ENCODING_SDATA4);
}

/* For a file without section headers. */
static int load_frames_by_address(struct pfr_cfi *cfi, const struct pfr_elf *elf)
{
	struct pfr_cursor cursor = pfr_section_cursor(&cfi->header, FRAMES_AT);
	const uint64_t address =
		pfr_cfi_read_pointer(&cursor, &cfi->header, cfi->header.bytes[FRAMES_ENCODING_AT]);

	return pfr_elf_copy(elf, pfr_elf_extent(elf, address), &cfi->frames);
}

static int load_eh_frame(struct pfr_cfi *cfi, const struct pfr_elf *elf)
{
	int ret = pfr_elf_section(elf, ".eh_frame", &cfi->frames);

	if (ret < 0)
		return ret;
	ret = pfr_elf_copy(elf, pfr_elf_headers(elf)->eh_frame_header, &cfi->header);
	if (ret < 0)
		return ret;
	cfi->has_search_table = has_search_table(&cfi->header);
	if (!cfi->has_search_table)
		return build_index(cfi);
	return cfi->frames.bytes ? 0 : load_frames_by_address(cfi, elf);
}

static int load_debug_frame(struct pfr_cfi *cfi, const struct pfr_elf *elf)
{
	const int ret = pfr_elf_section(elf, ".debug_frame", &cfi->frames);

	return ret < 0 ? ret : build_index(cfi);
}

static int new_cfi(struct pfr_cfi **cfi, const struct pfr_elf *elf, bool is_debug_frame)
{
	struct pfr_cfi *made = calloc(1, sizeof(*made));
	int ret = 0;

	if (!made)
		return -ENOMEM;
	made->is_debug_frame = is_debug_frame;
	if (pfr_elf_headers(elf)->machine != EM_NONE)
		ret = is_debug_frame ? load_debug_frame(made, elf) : load_eh_frame(made, elf);
	if (ret < 0) {
		pfr_cfi_free(made);
		return ret;
	}
	*cfi = made;
	return 0;
}

int pfr_cfi_new_eh_frame(struct pfr_cfi **cfi, const struct pfr_elf *elf)
{
	return new_cfi(cfi, elf, false);
}

int pfr_cfi_new_debug_frame(struct pfr_cfi **cfi, const struct pfr_elf *elf)
{
	return new_cfi(cfi, elf, true);
}

void pfr_cfi_free(struct pfr_cfi *cfi)
{
	if (!cfi)
		return;
	free(cfi->frames.bytes);
	free(cfi->header.bytes);
	free(cfi->index.items);
	free(cfi);
}

const struct pfr_section *pfr_cfi_frames(const struct pfr_cfi *cfi)
{
	return &cfi->frames;
}

const struct pfr_section *pfr_cfi_header(const struct pfr_cfi *cfi)
{
	return cfi->has_search_table ? &cfi->header : NULL;
}

/* The caller has checked that the header has four bytes at `offset`. */
static uint64_t header_word(const struct pfr_section *header, size_t offset)
{
	uint32_t word;

	memcpy(&word, header->bytes + offset, sizeof(word));
	return (uint64_t)(int64_t)(int32_t)le32toh(word);
}

/* The offset of the last entry that starts at or before `address`. */
static uint64_t search_table(const struct pfr_cfi *cfi, uint64_t address)
{
	const struct pfr_section *header = &cfi->header;
	const size_t most = (header->size - TABLE_AT) / PAIR_SIZE;
	size_t count = (size_t)PFR_MIN(header_word(header, COUNT_AT), most);
	size_t at = TABLE_AT;

	if (count == 0)
		return NO_ENTRY;
	/* Which half is next is as good as random, so this fetches both and does not branch. */
	for (; count > 1; count -= count / 2) {
		const size_t middle = at + count / 2 * PAIR_SIZE;

		__builtin_prefetch(header->bytes + at + count / 4 * PAIR_SIZE);
		__builtin_prefetch(header->bytes + middle + count / 4 * PAIR_SIZE);
		at = header->address + header_word(header, middle) <= address ? middle : at;
	}
	return header->address + header_word(header, at + 4) - cfi->frames.address;
}

static uint64_t search_index(const struct pfr_cfi *cfi, uint64_t address)
{
	const struct pfr_range *range = pfr_ranges_find(&cfi->index, address, NULL);

	return range ? range->value : NO_ENTRY;
}

bool pfr_cfi_find_row(const struct pfr_cfi *cfi, uint64_t address, struct pfr_row *row)
{
	struct pfr_cfi_entry entry;

	if (!cfi->frames.bytes)
		return false;

	const uint64_t offset =
		cfi->has_search_table ? search_table(cfi, address) : search_index(cfi, address);
	struct pfr_cursor cursor = pfr_section_cursor(&cfi->frames, offset);

	if (!pfr_cfi_read_entry(&entry, &cursor, &cfi->frames, cfi->is_debug_frame))
		return false;
	return address - entry.start < entry.size && pfr_cfi_run(&entry, address, row);
}
