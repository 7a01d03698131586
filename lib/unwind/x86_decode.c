// SPDX-License-Identifier: MIT
#include "unwind/x86_decode.h"

/*
 * What follows each opcode, from the opcode maps in volume 2 of Intel's manual.
 *   . nothing   m ModRM   b, w, d an immediate of 1, 2 or 4 bytes   z one of 2 or 4   v up to 8
 *   B, Z ModRM and b or z   t, T the same, for `test` only   a an address   e `enter`'s 3 bytes
 *   p it is a prefix   x it is invalid
 */
static const char one_byte[] = "mmmmbzxxmmmmbzx."
			       "mmmmbzxxmmmmbzxx"
			       "mmmmbzpxmmmmbzpx"
			       "mmmmbzpxmmmmbzpx"
			       "pppppppppppppppp"
			       "................"
			       "xx.mppppzZbB...."
			       "bbbbbbbbbbbbbbbb"
			       "BZxBmmmmmmmmmmmm"
			       "..........x....."
			       "aaaa....bz......"
			       "bbbbbbbbvvvvvvvv"
			       "BBw...BZe.w..bx."
			       "mmmmxxx.mmmmmmmm"
			       "bbbbbbbbddxb...."
			       "p.pp..tT......mm";
static const char two_byte[] = "mmmmx.....x.xm.B"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmxxxxmmmmmmmm"
			       "......x..x.xxxxx"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "BBBBmmm.mmmmmmmm"
			       "dddddddddddddddd"
			       "mmmmmmmmmmmmmmmm"
			       "...mBmmm...mBmmm"
			       "mmmmmmmmmmBmmmmm"
			       "mmBmBBBm........"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmm";

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
};

/* The top two bits of a ModRM byte. */
enum mode {
	MODE_MEMORY,
	MODE_MEMORY_PLUS_BYTE,
	MODE_MEMORY_PLUS_WORD,
	MODE_REGISTER,
};

static unsigned int next_byte(struct pfr_cursor *code)
{
	return (unsigned int)pfr_cursor_unsigned(code, 1);
}

/* A REX bit makes a register number of three bits one of r8 to r15. */
static unsigned int extended(unsigned int number, unsigned int rex, unsigned int bit)
{
	return (number & 7) | (rex & bit ? 8 : 0);
}

static void read_operands(struct pfr_x86_instruction *instruction, struct pfr_cursor *code,
			  unsigned int rex)
{
	const unsigned int modrm = next_byte(code);
	const enum mode mode = (enum mode)(modrm >> 6);
	/* Where rsp would be the base, another byte follows with a base and an index. */
	const bool has_sib = mode != MODE_REGISTER && (modrm & 7) == PFR_RSP;
	const unsigned int sib = has_sib ? next_byte(code) : 0;
	const unsigned int base = (has_sib ? sib : modrm) & 7;
	/* Where rbp would be the base with nothing added, there is only a displacement. */
	const bool has_no_base = mode == MODE_MEMORY && base == PFR_RBP;
	const bool has_index = has_sib && extended(sib >> 3, rex, REX_X) != PFR_RSP;

	instruction->reg = extended(modrm >> 3, rex, REX_R);
	instruction->memory = mode != MODE_REGISTER;
	if (has_index || (has_sib && has_no_base))
		instruction->rm = PFR_NO_REGISTER;
	else
		instruction->rm = has_no_base ? PFR_RIP : extended(base, rex, REX_B);
	if (mode == MODE_MEMORY_PLUS_BYTE)
		instruction->displacement = (int64_t)pfr_cursor_signed(code, 1);
	else if (mode == MODE_MEMORY_PLUS_WORD || has_no_base)
		instruction->displacement = (int64_t)pfr_cursor_signed(code, 4);
}

/* Reads the rest of an opcode whose first byte is `first`. */
static unsigned int read_opcode(struct pfr_cursor *code, unsigned int first)
{
	unsigned int map = 1;

	if (first == 0x0f) {
		const unsigned int second = next_byte(code);

		if (second != 0x38 && second != 0x3a)
			return 0x100 | second;
		map = second == 0x38 ? 2 : 3;
	} else if (first == 0xc5) { /* the short VEX prefix */
		pfr_cursor_take(code, 1);
	} else if (first == 0xc4 || first == 0x62) { /* the long one, and EVEX */
		map = next_byte(code) & 7;
		pfr_cursor_take(code, first == 0xc4 ? 1 : 2);
	} else {
		return first;
	}
	return map << 8 | next_byte(code);
}

/* Returns the opcode's letter in the tables above. */
static char form_of(unsigned int opcode)
{
	switch (opcode >> 8) {
	case 0:
		return one_byte[opcode];
	case 1:
		return two_byte[opcode & 0xff];
	case 3:
		return 'B';
	default:
		return 'm';
	}
}

/* `word` is 2 after an operand-size prefix, and otherwise 4. */
static unsigned int immediate_size(const struct pfr_x86_instruction *instruction, char form,
				   unsigned int word)
{
	const bool is_test = (instruction->reg & 7) < 2;

	if ((form == 't' || form == 'T') && !is_test)
		return 0;
	switch (form) {
	case 'b':
	case 'B':
	case 't':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'a':
		return 8;
	case 'z':
	case 'Z':
	case 'T':
		return instruction->wide ? 4 : word;
	case 'v':
		return instruction->wide ? 8 : word;
	default:
		return 0;
	}
}

static enum pfr_x86_flow flow_of(unsigned int opcode, unsigned int extension)
{
	if (opcode >> 4 == 0x07 || opcode >> 4 == 0x18)
		return PFR_X86_BRANCH;
	switch (opcode) {
	case 0xe8:
		return PFR_X86_CALL;
	case 0xe9:
	case 0xeb:
		return PFR_X86_JUMP;
	case 0xc2:
	case 0xc3:
		return PFR_X86_RETURN;
	case 0xf4:
		return PFR_X86_HALT;
	case 0xcc:  /* int3 */
	case 0x10b: /* ud2 */
		return PFR_X86_TRAP;
	case 0xff:
		if (extension == 2)
			return PFR_X86_INDIRECT_CALL;
		return extension == 4 ? PFR_X86_INDIRECT_JUMP : PFR_X86_NEXT;
	default:
		return PFR_X86_NEXT;
	}
}

bool pfr_x86_decode(struct pfr_x86_instruction *instruction, struct pfr_cursor code)
{
	const uint8_t *start = code.at;
	unsigned int byte = next_byte(&code), rex = 0, word = 4;

	for (; one_byte[byte] == 'p'; byte = next_byte(&code)) {
		/* REX counts only as the last prefix. */
		rex = byte >> 4 == 4 ? byte : 0;
		if (byte == 0x66)
			word = 2;
	}

	const unsigned int opcode = read_opcode(&code, byte);
	const char form = form_of(opcode);

	*instruction = (struct pfr_x86_instruction){ .opcode = opcode,
						     .reg = extended(opcode, rex, REX_B),
						     .rm = PFR_NO_REGISTER,
						     .wide = rex & REX_W };
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'T')
		read_operands(instruction, &code, rex);

	const unsigned int size = immediate_size(instruction, form, word);

	if (size > 0)
		instruction->immediate = (int64_t)pfr_cursor_signed(&code, size);
	instruction->flow = flow_of(opcode, instruction->reg & 7);
	instruction->length = (unsigned int)(code.at - start);
	return form != 'x' && !code.failed && instruction->length <= PFR_X86_LONGEST;
}

bool pfr_x86_read(struct pfr_x86_reader *reader, uint64_t address,
		  struct pfr_x86_instruction *instruction)
{
	uint64_t into = address - reader->address;

	if (into >= reader->size || reader->size - into < PFR_X86_LONGEST) {
		reader->address = address;
		reader->size = pfr_image_read(reader->image, address, reader->bytes,
					      sizeof(reader->bytes));
		into = 0;
	}
	return pfr_x86_decode(instruction,
			      pfr_cursor_over(reader->bytes + into, reader->size - (size_t)into));
}
