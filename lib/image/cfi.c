// SPDX-License-Identifier: MIT
/*
 * Call frame information, as in section 6.4 of DWARF 5 and the LSB's .eh_frame. It is interpreted
 * here because the first sight of each address sets the speed of unwinding, and because libdw
 * reads all of a file's debug information to reach .debug_frame. Tests compare the rows with
 * libdw's.
 */
#include <string.h>

#include "image/elf.h"
#include "image/row.h"

#define SAVED_ROWS 8

enum encoding {
	ENCODING_FORMAT = 0x0f,
	ENCODING_SIGNED = 0x08,
	ENCODING_BASE = 0x70,
	ENCODING_PC_RELATIVE = 0x10,
	ENCODING_UDATA4 = 0x03,
	ENCODING_TABLE = 0x3b, /* signed 4 bytes, from the start of the header */
};

enum instruction {
	CFA_NOP,
	CFA_SET_LOC,
	CFA_ADVANCE_LOC1,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_VAL_OFFSET,
	CFA_VAL_OFFSET_SF,
	CFA_VAL_EXPRESSION,
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFA_NEGATE_RA_STATE,
	CFA_GNU_ARGS_SIZE,
	/* These hold an operand in their low six bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

/* A frame description entry, with what it takes from its common information entry. */
struct entry {
	const struct pfr_section *section;
	uint64_t start, size;
	uint64_t code_factor, data_factor, return_register;
	uint8_t encoding;
	bool augmented, signal;
	struct pfr_cursor initial, instructions;
};

static struct pfr_cursor cursor_at(const struct pfr_section *section, uint64_t offset)
{
	struct pfr_cursor cursor = { section->bytes, section->bytes + section->size, false };

	pfr_cursor_take(&cursor, offset);
	return cursor;
}

static PFR_ALWAYS_INLINE uint64_t read_pointer(struct pfr_cursor *cursor,
					       const struct pfr_section *section, uint8_t encoding)
{
	static const uint8_t sizes[] = { 8, 0, 2, 4, 8, 8, 8, 8 };
	const uint64_t here = section->address + (uint64_t)(cursor->at - section->bytes);
	const unsigned int size = sizes[encoding & 7];
	const bool is_signed = encoding & ENCODING_SIGNED;
	const uint64_t value = size == 4 && is_signed
				       ? pfr_cursor_signed(cursor, 4) /* nearly always */
			       : size == 0 ? pfr_cursor_leb(cursor, is_signed)
			       : is_signed ? pfr_cursor_signed(cursor, size)
					   : pfr_cursor_unsigned(cursor, size);

	if ((encoding & ENCODING_BASE) > ENCODING_PC_RELATIVE)
		cursor->failed = true;
	return encoding & ENCODING_BASE ? here + value : value;
}

/* Splits off an entry's body, and gives the offset of its common entry, or -1 if it is one. */
static PFR_ALWAYS_INLINE struct pfr_cursor read_body(struct pfr_cursor *cursor,
						     const struct pfr_section *section, bool debug,
						     uint64_t *common)
{
	const uint64_t length = pfr_cursor_unsigned(cursor, 4);
	const bool wide = length == UINT32_MAX;
	struct pfr_cursor body =
		pfr_cursor_take(cursor, wide ? pfr_cursor_unsigned(cursor, 8) : length);
	const uint64_t here = (uint64_t)(body.at - section->bytes);
	const uint64_t id =
		wide && debug ? pfr_cursor_signed(&body, 8) : pfr_cursor_signed(&body, 4);

	*common = debug ? id : id == 0 ? UINT64_MAX : here - id;
	return body;
}

static bool read_common(struct entry *entry, bool debug, uint64_t offset)
{
	struct pfr_cursor cursor = cursor_at(entry->section, offset);
	struct pfr_cursor body = read_body(&cursor, entry->section, debug, &offset);
	const uint64_t version = pfr_cursor_unsigned(&body, 1);
	const char *letters = (const char *)body.at;

	pfr_cursor_take(&body, strnlen(letters, PFR_MIN((size_t)(body.end - body.at), 16U)));
	if (offset != UINT64_MAX || pfr_cursor_unsigned(&body, 1) != 0 || body.failed ||
	    (version >= 4 && pfr_cursor_unsigned(&body, 2) != 8))
		return false;
	entry->code_factor = pfr_cursor_leb(&body, false);
	entry->data_factor = pfr_cursor_leb(&body, true);
	entry->return_register =
		version == 1 ? pfr_cursor_unsigned(&body, 1) : pfr_cursor_leb(&body, false);
	entry->augmented = *letters == 'z';

	struct pfr_cursor data =
		pfr_cursor_take(&body, entry->augmented ? pfr_cursor_leb(&body, false) : 0);

	for (letters += entry->augmented; *letters; letters++) {
		if (*letters == 'R')
			entry->encoding = (uint8_t)pfr_cursor_unsigned(&data, 1);
		else if (*letters == 'L')
			pfr_cursor_unsigned(&data, 1);
		else if (*letters == 'P')
			read_pointer(&data, entry->section,
				     pfr_cursor_unsigned(&data, 1) & ENCODING_FORMAT);
		else if (*letters == 'S')
			entry->signal = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's signing key, and tagging */
			return false;
	}
	entry->initial = body;
	return !body.failed && !data.failed && entry->return_register < PFR_REGISTERS;
}

/* Steps `cursor` over one entry. False unless that describes a function. */
static bool read_entry(struct entry *entry, const struct pfr_section *section, bool debug,
		       struct pfr_cursor *cursor)
{
	uint64_t common;
	struct pfr_cursor body = read_body(cursor, section, debug, &common);

	*entry = (struct entry){ .section = section };
	if (body.failed || common == UINT64_MAX || !read_common(entry, debug, common))
		return false;
	entry->start = read_pointer(&body, section, entry->encoding);
	entry->size = read_pointer(&body, section, entry->encoding & ENCODING_FORMAT);
	if (entry->augmented)
		pfr_cursor_take(&body, pfr_cursor_leb(&body, false));
	entry->instructions = body;
	return !body.failed;
}

struct machine {
	const struct entry *entry;
	struct pfr_row *row;
	uint64_t location;
	size_t saved_count;
	const struct pfr_row *initial;
	struct pfr_row saved[SAVED_ROWS];
};

static struct pfr_place place(enum pfr_place_kind kind, uint64_t base, uint64_t value)
{
	if (base >= PFR_REGISTERS || value + (1ULL << 31) > UINT32_MAX)
		return (struct pfr_place){ .kind = PFR_PLACE_UNDEFINED };
	return (struct pfr_place){ (int32_t)value, (uint8_t)kind, (uint8_t)base };
}

static PFR_ALWAYS_INLINE uint64_t read_expression(const struct machine *machine,
						  struct pfr_cursor *code)
{
	const uint64_t offset = (uint64_t)(code->at - machine->entry->section->bytes);

	pfr_cursor_take(code, pfr_cursor_leb(code, false));
	return offset;
}

static PFR_ALWAYS_INLINE uint64_t read_factored(const struct machine *machine,
						struct pfr_cursor *code, bool is_signed)
{
	return pfr_cursor_leb(code, is_signed) * machine->entry->data_factor;
}

static PFR_ALWAYS_INLINE bool set_register(struct machine *machine, struct pfr_cursor *code,
					   unsigned int instruction, uint64_t number)
{
	struct pfr_place found = { 0 };

	switch (instruction) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		found = place(PFR_PLACE_AT_OFFSET, 0,
			      read_factored(machine, code, instruction == CFA_OFFSET_EXTENDED_SF));
		break;
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF:
		found = place(PFR_PLACE_IS_OFFSET, 0,
			      read_factored(machine, code, instruction == CFA_VAL_OFFSET_SF));
		break;
	case CFA_RESTORE_EXTENDED:
		if (number < PFR_REGISTERS)
			found = machine->initial->registers[number];
		break;
	case CFA_UNDEFINED:
		found.kind = PFR_PLACE_UNDEFINED;
		break;
	case CFA_SAME_VALUE:
		break;
	case CFA_REGISTER:
		found = place(PFR_PLACE_IN_REGISTER, pfr_cursor_leb(code, false), 0);
		break;
	case CFA_EXPRESSION:
		found = place(PFR_PLACE_AT_EXPRESSION, 0, read_expression(machine, code));
		break;
	case CFA_VAL_EXPRESSION:
		found = place(PFR_PLACE_IS_EXPRESSION, 0, read_expression(machine, code));
		break;
	default:
		return false;
	}
	if (number < PFR_REGISTERS)
		machine->row->registers[number] = found;
	return true;
}

static PFR_ALWAYS_INLINE bool execute(struct machine *machine, struct pfr_cursor *code)
{
	const struct entry *entry = machine->entry;
	const unsigned int byte = (unsigned int)pfr_cursor_unsigned(code, 1);
	struct pfr_place *cfa = &machine->row->cfa;
	uint64_t base = cfa->base;

	switch (byte >= CFA_ADVANCE_LOC ? byte & 0xc0 : byte) {
	case CFA_ADVANCE_LOC:
		machine->location += (byte & 0x3f) * entry->code_factor;
		return true;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		machine->location += pfr_cursor_unsigned(code, 1U << (byte - CFA_ADVANCE_LOC1)) *
				     entry->code_factor;
		return true;
	case CFA_SET_LOC:
		machine->location = read_pointer(code, entry->section, entry->encoding);
		return true;
	case CFA_OFFSET:
		return set_register(machine, code, CFA_OFFSET_EXTENDED, byte & 0x3f);
	case CFA_RESTORE:
		return set_register(machine, code, CFA_RESTORE_EXTENDED, byte & 0x3f);
	case CFA_DEF_CFA:
		base = pfr_cursor_leb(code, false);
		__attribute__((fallthrough));
	case CFA_DEF_CFA_OFFSET:
		*cfa = place(PFR_PLACE_IN_REGISTER, base, pfr_cursor_leb(code, false));
		return true;
	case CFA_DEF_CFA_SF:
		base = pfr_cursor_leb(code, false);
		__attribute__((fallthrough));
	case CFA_DEF_CFA_OFFSET_SF:
		*cfa = place(PFR_PLACE_IN_REGISTER, base, read_factored(machine, code, true));
		return true;
	case CFA_DEF_CFA_REGISTER:
		base = pfr_cursor_leb(code, false);
		*cfa = place(cfa->kind == PFR_PLACE_IN_REGISTER ? PFR_PLACE_IN_REGISTER
								: PFR_PLACE_UNDEFINED,
			     base, (uint64_t)cfa->value);
		return true;
	case CFA_DEF_CFA_EXPRESSION:
		*cfa = place(PFR_PLACE_IS_EXPRESSION, base, read_expression(machine, code));
		return true;
	case CFA_REMEMBER_STATE:
		if (machine->saved_count == SAVED_ROWS)
			return false;
		machine->saved[machine->saved_count++] = *machine->row;
		return true;
	case CFA_RESTORE_STATE:
		if (machine->saved_count == 0)
			return false;
		*machine->row = machine->saved[--machine->saved_count];
		return true;
	case CFA_GNU_ARGS_SIZE:
		pfr_cursor_leb(code, false);
		return true;
	/* Signatures are stripped from every return address, so their state does not matter. */
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
	case CFA_NOP:
		return true;
	default:
		return set_register(machine, code, byte, pfr_cursor_leb(code, false));
	}
}

static bool run(struct machine *machine, struct pfr_cursor code, uint64_t address)
{
	while (code.at < code.end && machine->location <= address)
		if (!execute(machine, &code))
			return false;
	return !code.failed;
}

static bool find_row(const struct entry *entry, uint64_t address, struct pfr_row *row)
{
	struct machine machine;

	*row = (struct pfr_row){ .cfa.kind = PFR_PLACE_UNDEFINED,
				 .return_register = (uint8_t)entry->return_register,
				 .signal = entry->signal,
				 .function = entry->start,
				 .function_end = entry->start + entry->size,
				 .expressions = entry->section };
	machine.entry = entry;
	machine.row = row;
	machine.location = entry->start;
	machine.saved_count = 0;
	machine.initial = row;
	if (!run(&machine, entry->initial, address))
		return false;

	const struct pfr_row initial = *row;

	machine.initial = &initial;
	return run(&machine, entry->instructions, address);
}

static int build_index(struct pfr_cfi *cfi, bool debug)
{
	struct entry entry;

	if (!cfi->frames.bytes)
		return 0;
	for (struct pfr_cursor cursor = cursor_at(&cfi->frames, 0); cursor.at < cursor.end;) {
		struct pfr_range range = { .value = (uint32_t)(cursor.at - cfi->frames.bytes) };

		/* The linker leaves entries for the functions that it discards, at address 0. */
		if (!read_entry(&entry, &cfi->frames, debug, &cursor) || entry.start == 0)
			continue;
		range.start = entry.start;
		range.size = (uint32_t)PFR_MIN(entry.size, UINT32_MAX);
		if (!PFR_VECTOR_PUSH(&cfi->index, range))
			return -ENOMEM;
	}
	return pfr_ranges_sort(&cfi->index) ? 0 : -ENOMEM;
}

/* The header: a version, three encodings, .eh_frame's address, a count, then the sorted pairs. */
#define TABLE_START 12

static bool has_table(const struct pfr_section *header)
{
	return header->size >= TABLE_START && header->bytes[0] == 1 &&
	       (header->bytes[1] & 7) == ENCODING_UDATA4 && header->bytes[2] == ENCODING_UDATA4 &&
	       header->bytes[3] == ENCODING_TABLE;
}

static uint64_t table_word(const struct pfr_section *header, size_t offset)
{
	struct pfr_cursor cursor = { header->bytes + offset, header->bytes + offset + 4, false };

	return pfr_cursor_signed(&cursor, 4);
}

/* The offset of the last entry that starts at or before `address`. */
static uint64_t search_table(const struct pfr_cfi *cfi, uint64_t address)
{
	const struct pfr_section *header = &cfi->header;
	size_t count = (size_t)PFR_MIN(table_word(header, 8), (header->size - TABLE_START) / 8);
	size_t at = TABLE_START;

	if (count == 0)
		return UINT64_MAX;
	for (; count > 1; count -= count / 2) {
		const size_t middle = at + count / 2 * 8;

		__builtin_prefetch(header->bytes + at + count / 4 * 8);
		__builtin_prefetch(header->bytes + middle + count / 4 * 8);
		at = header->address + table_word(header, middle) <= address ? middle : at;
	}
	return header->address + table_word(header, at + 4) - cfi->frames.address;
}

void pfr_cfi_free(struct pfr_cfi *cfi)
{
	free(cfi->frames.bytes);
	free(cfi->header.bytes);
	free(cfi->index.items);
	*cfi = (struct pfr_cfi){ 0 };
}

static int load_eh_frame(struct pfr_image *image, struct pfr_cfi *cfi)
{
	int result = pfr_elf_section(image, ".eh_frame", &cfi->frames);

	if (result == 0)
		result = pfr_image_copy(image, image->eh_frame_header, &cfi->header);
	if (result < 0 || !has_table(&cfi->header))
		return result < 0 ? result : build_index(cfi, false);
	if (cfi->frames.bytes)
		return 0;

	/* The file has no section headers. */
	struct pfr_cursor cursor = cursor_at(&cfi->header, 4);
	const uint64_t address = read_pointer(&cursor, &cfi->header, cfi->header.bytes[1]);

	return pfr_image_copy(image, pfr_image_extent(image, address), &cfi->frames);
}

static int load_debug_frame(struct pfr_image *image, struct pfr_cfi *cfi)
{
	struct pfr_image *debug = NULL;
	int result = pfr_elf_section(image, ".debug_frame", &cfi->frames);

	if (result == 0 && !cfi->frames.bytes)
		result = pfr_image_debug_file(&debug, image);
	if (debug)
		result = pfr_elf_section(debug, ".debug_frame", &cfi->frames);
	pfr_image_free(debug);
	return result < 0 ? result : build_index(cfi, true);
}

static int load(struct pfr_image *image, struct pfr_cfi *cfi)
{
	if (cfi->loaded || image->machine == EM_NONE)
		return 0;

	const int result =
		cfi == &image->eh_frame ? load_eh_frame(image, cfi) : load_debug_frame(image, cfi);

	if (result < 0)
		pfr_cfi_free(cfi);
	cfi->loaded = result == 0;
	return result;
}

int pfr_image_load_cfi(struct pfr_image *image)
{
	const int result = load(image, &image->eh_frame);

	return result < 0 ? result : load(image, &image->debug_frame);
}

static int row_from(struct pfr_image *image, struct pfr_cfi *cfi, uint64_t address,
		    struct pfr_row *row)
{
	const int result = load(image, cfi);
	const struct pfr_range *indexed = pfr_ranges_find(&cfi->index, address, NULL);
	struct entry entry;

	if (!cfi->frames.bytes || (!indexed && !has_table(&cfi->header)))
		return result;

	struct pfr_cursor cursor =
		cursor_at(&cfi->frames, indexed ? indexed->value : search_table(cfi, address));

	return read_entry(&entry, &cfi->frames, cfi == &image->debug_frame, &cursor) &&
	       address - entry.start < entry.size && find_row(&entry, address, row);
}

int pfr_cfi_row(struct pfr_image *image, uint64_t address, struct pfr_row *row)
{
	const int result = row_from(image, &image->eh_frame, address, row);

	return result != 0 ? result : row_from(image, &image->debug_frame, address, row);
}

int pfr_image_eh_frame(struct pfr_image *image, const struct pfr_section **frames,
		       const struct pfr_section **header)
{
	const int ret = load(image, &image->eh_frame);

	*frames = &image->eh_frame.frames;
	*header = has_table(&image->eh_frame.header) ? &image->eh_frame.header : NULL;
	return ret;
}
