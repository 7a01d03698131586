// SPDX-License-Identifier: MIT
#include "image/cfi_run.h"

#define SAVED_ROWS 8
#define OPERAND_MASK 0x3fU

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

struct machine {
	const struct pfr_cfi_entry *entry;
	struct pfr_row *row;
	uint64_t location;	       /* the address from which `row` holds */
	const struct pfr_row *initial; /* as the CIE's instructions left it */
	size_t saved_count;
	struct pfr_row saved[SAVED_ROWS];
};

static bool fits_32_bits(uint64_t signed_value)
{
	return (int64_t)signed_value >= INT32_MIN && (int64_t)signed_value <= INT32_MAX;
}

/* A rule that a row cannot hold leaves its register undefined. */
static struct pfr_place place(enum pfr_place_kind kind, uint64_t base, uint64_t value)
{
	if (base >= PFR_REGISTERS || !fits_32_bits(value))
		return (struct pfr_place){ .kind = PFR_PLACE_UNDEFINED };
	return (struct pfr_place){ (int32_t)value, (uint8_t)kind, (uint8_t)base };
}

/* Steps over an expression, and returns its offset in the section. */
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

/* Runs an instruction that gives the rule for register `number`. False for any other. */
static PFR_ALWAYS_INLINE bool set_register(struct machine *machine, struct pfr_cursor *code,
					   unsigned int instruction, uint64_t number)
{
	struct pfr_place found = { .kind = PFR_PLACE_SAME };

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
	const struct pfr_cfi_entry *entry = machine->entry;
	const unsigned int byte = (unsigned int)pfr_cursor_unsigned(code, 1);
	const unsigned int operand = byte & OPERAND_MASK;
	struct pfr_place *cfa = &machine->row->cfa;
	uint64_t base = cfa->base;

	switch (byte > OPERAND_MASK ? byte & ~OPERAND_MASK : byte) {
	case CFA_ADVANCE_LOC:
		machine->location += operand * entry->code_factor;
		return true;
	case CFA_ADVANCE_LOC1:
		machine->location += pfr_cursor_unsigned(code, 1) * entry->code_factor;
		return true;
	case CFA_ADVANCE_LOC2:
		machine->location += pfr_cursor_unsigned(code, 2) * entry->code_factor;
		return true;
	case CFA_ADVANCE_LOC4:
		machine->location += pfr_cursor_unsigned(code, 4) * entry->code_factor;
		return true;
	case CFA_SET_LOC:
		machine->location = pfr_cfi_read_pointer(code, entry->section, entry->encoding);
		return true;
	case CFA_OFFSET:
		return set_register(machine, code, CFA_OFFSET_EXTENDED, operand);
	case CFA_RESTORE:
		return set_register(machine, code, CFA_RESTORE_EXTENDED, operand);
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
		/* It keeps the offset, which only a rule with a register has. */
		if (cfa->kind == PFR_PLACE_IN_REGISTER)
			*cfa = place(PFR_PLACE_IN_REGISTER, base, (uint64_t)cfa->value);
		else
			*cfa = place(PFR_PLACE_UNDEFINED, base, (uint64_t)cfa->value);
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

bool pfr_cfi_run(const struct pfr_cfi_entry *entry, uint64_t address, struct pfr_row *row)
{
	struct machine machine; /* set member by member, since clearing `saved` would be slow */

	*row = (struct pfr_row){ .cfa.kind = PFR_PLACE_UNDEFINED,
				 .return_register = (uint8_t)entry->return_register,
				 .signal = entry->is_signal_frame,
				 .function = entry->start,
				 .function_end = entry->start + entry->size,
				 .expressions = entry->section };
	machine.entry = entry;
	machine.row = row;
	machine.location = entry->start;
	machine.saved_count = 0;
	machine.initial = row;
	if (!run(&machine, entry->initial_instructions, address))
		return false;

	const struct pfr_row initial = *row;

	machine.initial = &initial;
	return run(&machine, entry->instructions, address);
}
