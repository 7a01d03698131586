// SPDX-License-Identifier: MIT
#include "image/x86_decode.h"

#include "image/row.h"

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

static unsigned int next_byte(struct pfr_cursor *code)
{
	return (unsigned int)pfr_unsigned(code, 1);
}

static void read_operands(struct pfr_x86_instruction *instruction, struct pfr_cursor *code,
			  unsigned int rex)
{
	const unsigned int modrm = next_byte(code), mode = modrm >> 6;
	unsigned int base = modrm & 7;
	bool indexed = false;

	instruction->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
	instruction->memory = mode != 3;
	if (instruction->memory && base == PFR_RSP) {
		const unsigned int sib = next_byte(code);

		base = sib & 7;
		indexed =
			(sib >> 3 & 7) != PFR_RSP || rex & REX_X || (mode == 0 && base == PFR_RBP);
	}

	const bool absolute = mode == 0 && base == PFR_RBP;

	instruction->rm = indexed    ? PFR_NO_REGISTER
			  : absolute ? PFR_RIP
				     : base | (rex & REX_B) << 3;
	if (absolute || mode == 1 || mode == 2)
		instruction->displacement = (int64_t)pfr_signed(code, mode == 1 ? 1 : 4);
}

/* Reads the rest of an opcode whose first byte is `first`. */
static unsigned int read_opcode(struct pfr_cursor *code, unsigned int first)
{
	unsigned int map = 1;

	if (first == 0x0f) {
		first = next_byte(code);
		if (first != 0x38 && first != 0x3a)
			return 0x100 | first;
		map = first == 0x38 ? 2 : 3;
	} else if (first == 0xc5) { /* the short VEX prefix */
		pfr_take(code, 1);
	} else if (first == 0xc4 || first == 0x62) { /* the long one, and EVEX */
		map = next_byte(code) & 7;
		pfr_take(code, first == 0xc4 ? 1 : 2);
	} else {
		return first;
	}
	return map << 8 | next_byte(code);
}

bool pfr_x86_decode(struct pfr_x86_instruction *instruction, struct pfr_cursor code)
{
	const uint8_t *start = code.at;
	unsigned int byte, rex = 0, word = 4, size = 0;

	while (one_byte[byte = next_byte(&code)] == 'p') {
		rex = byte >> 4 == 4 ? byte : 0;
		if (byte == 0x66)
			word = 2;
	}

	const unsigned int opcode = read_opcode(&code, byte), map = opcode >> 8;
	const int form = map == 0   ? one_byte[opcode]
			 : map == 1 ? two_byte[opcode & 0xff]
			 : map == 3 ? 'B'
				    : 'm';

	*instruction = (struct pfr_x86_instruction){ .opcode = opcode,
						     .reg = (opcode & 7) | (rex & REX_B) << 3,
						     .rm = PFR_NO_REGISTER,
						     .wide = rex & REX_W };
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'T')
		read_operands(instruction, &code, rex);

	const bool is_test = (instruction->reg & 7) < 2;

	if (form == 'b' || form == 'B' || (form == 't' && is_test))
		size = 1;
	else if (form == 'z' || form == 'Z' || (form == 'T' && is_test))
		size = instruction->wide ? 4 : word;
	else if (form == 'v')
		size = instruction->wide ? 8 : word;
	else
		size = form == 'w' ? 2 : form == 'e' ? 3 : form == 'd' ? 4 : form == 'a' ? 8 : 0;
	if (size > 0)
		instruction->immediate = (int64_t)pfr_signed(&code, size);
	instruction->length = (unsigned int)(code.at - start);
	return form != 'x' && !code.failed && instruction->length <= PFR_X86_LONGEST;
}

bool pfr_x86_ends_in_call(const uint8_t code[8], uint64_t address, uint64_t *target)
{
	struct pfr_x86_instruction call;

	/* A direct call, of five bytes, is the likeliest. */
	for (const char *length = "\5\2\3\4\6\7"; *length; length++) {
		if (!pfr_x86_decode(&call,
				    (struct pfr_cursor){ code + 8 - *length, code + 8, false }) ||
		    call.length != (unsigned int)*length)
			continue;
		*target = call.opcode == 0xe8 ? address + (uint64_t)call.immediate : 0;
		if (call.opcode == 0xe8 || (call.opcode == 0xff && call.reg == 2))
			return true;
	}
	return false;
}

size_t pfr_x86_stub(const struct pfr_section *code, size_t at, uint64_t *slot)
{
	const uint8_t *end = code->bytes + code->size;
	struct pfr_x86_instruction step;

	for (size_t into = 0; into < 16; into += step.length) {
		if (!pfr_x86_decode(&step,
				    (struct pfr_cursor){ code->bytes + at + into, end, false }))
			break;
		if (step.opcode == 0xff && step.reg == 4 && step.rm == PFR_RIP) {
			const size_t after = at + into + step.length;

			*slot = code->address + after + (uint64_t)step.displacement;
			/* Eight bytes, unless it starts with more or has a lazy half, a push. */
			return into == 0 && (after == code->size || code->bytes[after] != 0x68)
				       ? 8
				       : 16;
		}
	}
	return 16;
}
