// SPDX-License-Identifier: MIT
/* The DWARF expressions of uncommon rows: PLT stubs, signal frames, realigned frames. */
#include "stack/unwind.h"

#define STACK_LIMIT 32
#define STEP_LIMIT 256

/* Section 7.7.1 of DWARF 5. */
enum operation {
	OP_DEREF = 0x06,
	OP_CONST1U = 0x08,
	OP_CONST8S = 0x0f,
	OP_CONSTU,
	OP_CONSTS,
	OP_DUP,
	OP_DROP,
	OP_OVER,
	OP_PICK,
	OP_SWAP,
	OP_AND = 0x1a,
	OP_MINUS = 0x1c,
	OP_MUL = 0x1e,
	OP_NEG,
	OP_NOT,
	OP_OR,
	OP_PLUS,
	OP_PLUS_UCONST,
	OP_SHL,
	OP_SHR,
	OP_XOR = 0x27,
	OP_BRA,
	OP_EQ,
	OP_GE,
	OP_GT,
	OP_LE,
	OP_LT,
	OP_NE,
	OP_SKIP,
	OP_LIT0,
	OP_LIT31 = 0x4f,
	OP_BREG0 = 0x70,
	OP_BREG31 = 0x8f,
	OP_BREGX = 0x92,
	OP_DEREF_SIZE = 0x94,
	OP_NOP = 0x96,
};

struct evaluation {
	struct pfr_cursor code; /* running out of stack fails it too */
	const uint8_t *start;
	uint64_t stack[STACK_LIMIT];
	size_t count;
};

static void push(struct evaluation *state, uint64_t value)
{
	if (state->count < STACK_LIMIT)
		state->stack[state->count++] = value;
	else
		state->code.failed = true;
}

static uint64_t peek(struct evaluation *state, uint64_t below)
{
	state->code.failed |= below >= state->count;
	return below < state->count ? state->stack[state->count - 1 - below] : 0;
}

static uint64_t pop(struct evaluation *state)
{
	const uint64_t value = peek(state, 0);

	state->count -= state->count > 0;
	return value;
}

static uint64_t combine(struct evaluation *state, unsigned int operation)
{
	const uint64_t right = pop(state), left = pop(state);

	switch (operation) {
	case OP_SWAP:
		push(state, right);
		return left;
	case OP_AND:
		return left & right;
	case OP_MINUS:
		return left - right;
	case OP_MUL:
		return left * right;
	case OP_OR:
		return left | right;
	case OP_PLUS:
		return left + right;
	case OP_SHL:
		return right < 64 ? left << right : 0;
	case OP_SHR:
		return right < 64 ? left >> right : 0;
	case OP_XOR:
		return left ^ right;
	case OP_EQ:
	case OP_NE:
		return (left == right) == (operation == OP_EQ);
	case OP_GE:
	case OP_LT:
		return ((int64_t)left >= (int64_t)right) == (operation == OP_GE);
	case OP_GT:
	case OP_LE:
		return ((int64_t)left > (int64_t)right) == (operation == OP_GT);
	default:
		state->code.failed = true;
		return 0;
	}
}

static void jump(struct evaluation *state, bool taken)
{
	const int64_t distance = (int64_t)pfr_signed(&state->code, 2);

	if (distance < state->start - state->code.at || distance > state->code.end - state->code.at)
		state->code.failed = true;
	else if (taken)
		state->code.at += distance;
}

/* The operations that touch neither registers nor memory. */
static void compute(struct evaluation *state, unsigned int operation)
{
	struct pfr_cursor *code = &state->code;

	if (operation >= OP_LIT0 && operation <= OP_LIT31)
		push(state, operation - OP_LIT0);
	else if (operation >= OP_CONST1U && operation <= OP_CONST8S)
		push(state, (operation & 1 ? pfr_signed : pfr_unsigned)(
				    code, 1U << (operation - OP_CONST1U) / 2));
	else if (operation == OP_CONSTU || operation == OP_CONSTS)
		push(state, pfr_leb(code, operation == OP_CONSTS));
	else if (operation == OP_DUP || operation == OP_OVER)
		push(state, peek(state, operation == OP_OVER));
	else if (operation == OP_PICK)
		push(state, peek(state, pfr_unsigned(code, 1)));
	else if (operation == OP_DROP)
		pop(state);
	else if (operation == OP_NEG || operation == OP_NOT)
		push(state, ~pop(state) + (operation == OP_NEG));
	else if (operation == OP_PLUS_UCONST)
		push(state, pop(state) + pfr_leb(code, false));
	else if (operation == OP_SKIP || operation == OP_BRA)
		jump(state, operation == OP_SKIP || pop(state) != 0);
	else if (operation != OP_NOP)
		push(state, combine(state, operation));
}

enum perfring_stop pfr_evaluate(uint64_t *value, struct pfr_unwind *unwind,
				const struct pfr_registers *registers,
				const struct pfr_section *expressions, int32_t offset,
				const uint64_t *cfa)
{
	struct pfr_cursor rest = { expressions->bytes, expressions->bytes + expressions->size,
				   false };
	struct evaluation state;
	struct pfr_cursor *code = &state.code;

	pfr_take(&rest, (uint64_t)offset);
	state.code = pfr_take(&rest, pfr_leb(&rest, false));
	state.start = code->at;
	state.count = 0;
	if (cfa)
		push(&state, *cfa);
	for (int steps = 0; code->at < code->end && !code->failed; steps++) {
		const unsigned int operation = (unsigned int)pfr_unsigned(code, 1);

		if ((operation >= OP_BREG0 && operation <= OP_BREG31) || operation == OP_BREGX) {
			const uint64_t number =
				operation == OP_BREGX ? pfr_leb(code, false) : operation - OP_BREG0;

			if (!pfr_register_known(registers, number))
				return PERFRING_STOP_REGISTER;
			push(&state, registers->values[number] + pfr_leb(code, true));
		} else if (operation == OP_DEREF || operation == OP_DEREF_SIZE) {
			const uint64_t size = operation == OP_DEREF ? 8 : pfr_unsigned(code, 1);

			if (!pfr_unwind_read(unwind, pop(&state), value))
				return PERFRING_STOP_MEMORY;
			push(&state, size < 8 ? *value & ((1ULL << 8 * size) - 1) : *value);
		} else {
			compute(&state, operation);
		}
		code->failed |= steps == STEP_LIMIT;
	}
	*value = pop(&state);
	return code->failed ? PERFRING_STOP_NO_RULE : PFR_GO_ON;
}
