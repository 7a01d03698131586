/* SPDX-License-Identifier: MIT */
/* The entries of .eh_frame and .debug_frame, as in section 6.4 of DWARF 5 and in the LSB. */
#ifndef PFR_IMAGE_CFI_ENTRY_H
#define PFR_IMAGE_CFI_ENTRY_H

#include "base/cursor.h"
#include "image/elf.h"

/* How a pointer is stored: DW_EH_PE_*. */
enum pfr_encoding {
	PFR_ENCODING_SIZE_MASK = 0x07,
	PFR_ENCODING_UDATA4 = 0x03,
	PFR_ENCODING_SIGNED = 0x08,
	PFR_ENCODING_SDATA4 = 0x0b,
	PFR_ENCODING_FORMAT_MASK = 0x0f,
	PFR_ENCODING_PC_RELATIVE = 0x10,
	PFR_ENCODING_DATA_RELATIVE = 0x30,
	PFR_ENCODING_BASE_MASK = 0x70,
};

/* A frame description entry (FDE), with what it takes from its common information entry (CIE). */
struct pfr_cfi_entry {
	const struct pfr_section *section;
	uint64_t start, size; /* of the code that it describes */
	uint64_t code_factor, data_factor, return_register;
	uint8_t encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
	struct pfr_cursor initial_instructions, instructions;
};

/* A cursor over the rest of a section, which must have bytes. */
static inline struct pfr_cursor pfr_section_cursor(const struct pfr_section *section,
						   uint64_t offset)
{
	struct pfr_cursor cursor = pfr_cursor_over(section->bytes, section->size);

	pfr_cursor_take(&cursor, offset);
	return cursor;
}

/* `cursor` is within `section`. */
uint64_t pfr_cfi_read_pointer(struct pfr_cursor *cursor, const struct pfr_section *section,
			      uint8_t encoding);

/* Steps `cursor` over one entry. False unless that describes a function. */
bool pfr_cfi_read_entry(struct pfr_cfi_entry *entry, struct pfr_cursor *cursor,
			const struct pfr_section *section, bool is_debug_frame);

#endif
