// SPDX-License-Identifier: MIT
#include "image/cfi_entry.h"

#include "image/row.h"

/* A length that says that a 64-bit one follows. */
#define WIDE_LENGTH UINT32_MAX
/* In place of the offset of an entry's CIE, if it is a CIE itself. */
#define IS_CIE UINT64_MAX
#define AUGMENTATION_LIMIT 16U

static PFR_ALWAYS_INLINE uint64_t read_encoded(struct pfr_cursor *cursor, uint8_t encoding)
{
	static const uint8_t sizes[] = { 8, 0, 2, 4, 8, 8, 8, 8 }; /* 0 is LEB128 */
	const unsigned int size = sizes[encoding & PFR_ENCODING_SIZE_MASK];
	const bool is_signed = encoding & PFR_ENCODING_SIGNED;

	/* Nearly all are like this, and a constant size is much faster to read. */
	if ((encoding & PFR_ENCODING_FORMAT_MASK) == PFR_ENCODING_SDATA4)
		return pfr_cursor_signed(cursor, 4);
	if (size == 0)
		return pfr_cursor_leb(cursor, is_signed);
	return is_signed ? pfr_cursor_signed(cursor, size) : pfr_cursor_unsigned(cursor, size);
}

static PFR_ALWAYS_INLINE uint64_t read_pointer(struct pfr_cursor *cursor,
					       const struct pfr_section *section, uint8_t encoding)
{
	const uint64_t here = section->address + (uint64_t)(cursor->at - section->bytes);
	const uint64_t value = read_encoded(cursor, encoding);
	const unsigned int base = encoding & PFR_ENCODING_BASE_MASK;

	if (base == PFR_ENCODING_PC_RELATIVE)
		return here + value;
	/* The other bases are not used on x86-64 and arm64. */
	if (base != 0)
		pfr_cursor_fail(cursor);
	return value;
}

uint64_t pfr_cfi_read_pointer(struct pfr_cursor *cursor, const struct pfr_section *section,
			      uint8_t encoding)
{
	return read_pointer(cursor, section, encoding);
}

/* Splits off an entry's body, and gives the offset of its CIE, or IS_CIE. */
static PFR_ALWAYS_INLINE struct pfr_cursor read_body(struct pfr_cursor *cursor,
						     const struct pfr_section *section,
						     bool is_debug_frame, uint64_t *cie_offset)
{
	const uint64_t length = pfr_cursor_unsigned(cursor, 4);
	const bool is_wide = length == WIDE_LENGTH;
	struct pfr_cursor body =
		pfr_cursor_take(cursor, is_wide ? pfr_cursor_unsigned(cursor, 8) : length);

	/* .debug_frame has the offset itself, with all ones for a CIE. */
	if (is_debug_frame) {
		*cie_offset = is_wide ? pfr_cursor_signed(&body, 8) : pfr_cursor_signed(&body, 4);
		return body;
	}

	/* .eh_frame has the distance back to it, with 0 for a CIE. */
	const uint64_t here = (uint64_t)(body.at - section->bytes);
	const uint64_t distance = pfr_cursor_signed(&body, 4);

	*cie_offset = distance == 0 ? IS_CIE : here - distance;
	return body;
}

/* Each letter of a CIE's augmentation string says what comes next in `data`. */
static bool read_augmentation(struct pfr_cfi_entry *entry, const char *letters,
			      struct pfr_cursor data)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			entry->encoding = (uint8_t)pfr_cursor_unsigned(&data, 1);
			break;
		case 'L': /* how exception tables are pointed to */
			pfr_cursor_take(&data, 1);
			break;
		case 'P': /* the personality routine */
			read_encoded(&data, (uint8_t)pfr_cursor_unsigned(&data, 1));
			break;
		case 'S':
			entry->is_signal_frame = true;
			break;
		case 'B': /* arm64's key for signing return addresses */
		case 'G': /* arm64's memory tagging */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

static bool read_cie(struct pfr_cfi_entry *entry, uint64_t offset, bool is_debug_frame)
{
	struct pfr_cursor cursor = pfr_section_cursor(entry->section, offset);
	struct pfr_cursor body = read_body(&cursor, entry->section, is_debug_frame, &offset);
	const uint64_t version = pfr_cursor_unsigned(&body, 1);
	const char *letters = (const char *)body.at;

	if (offset != IS_CIE)
		return false;
	pfr_cursor_take(&body,
			strnlen(letters, PFR_MIN(pfr_cursor_left(&body), AUGMENTATION_LIMIT)));
	if (pfr_cursor_unsigned(&body, 1) != '\0' || body.failed)
		return false;
	/* From version 4 on, two bytes give the sizes of an address and of a segment selector. */
	if (version >= 4 && pfr_cursor_unsigned(&body, 2) != sizeof(uint64_t))
		return false;
	entry->code_factor = pfr_cursor_leb(&body, false);
	entry->data_factor = pfr_cursor_leb(&body, true);
	entry->return_register =
		version == 1 ? pfr_cursor_unsigned(&body, 1) : pfr_cursor_leb(&body, false);
	entry->has_augmentation_data = *letters == 'z';

	const uint64_t data_size = entry->has_augmentation_data ? pfr_cursor_leb(&body, false) : 0;
	const struct pfr_cursor data = pfr_cursor_take(&body, data_size);

	entry->initial_instructions = body;
	return read_augmentation(entry, entry->has_augmentation_data ? letters + 1 : letters,
				 data) &&
	       !body.failed && entry->return_register < PFR_REGISTERS;
}

bool pfr_cfi_read_entry(struct pfr_cfi_entry *entry, struct pfr_cursor *cursor,
			const struct pfr_section *section, bool is_debug_frame)
{
	uint64_t cie_offset;
	struct pfr_cursor body = read_body(cursor, section, is_debug_frame, &cie_offset);

	entry->section = section;
	entry->encoding = 0;
	entry->is_signal_frame = false;
	if (body.failed || cie_offset == IS_CIE || !read_cie(entry, cie_offset, is_debug_frame))
		return false;
	entry->start = read_pointer(&body, section, entry->encoding);
	entry->size = read_encoded(&body, entry->encoding);
	if (entry->has_augmentation_data)
		pfr_cursor_take(&body, pfr_cursor_leb(&body, false));
	entry->instructions = body;
	return !body.failed;
}
