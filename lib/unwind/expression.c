// SPDX-License-Identifier: MIT
#include "unwind/expression.h"

#define STACK_LIMIT 32
#define STEP_LIMIT 256

/* Section 7.7.1 of DWARF 5. */
enum operation {
	OP_DEREF = 0x06,
	OP_CONST1U = 0x08,
	OP_CONST1S,
	OP_CONST2U,
	OP_CONST2S,
	OP_CONST4U,
	OP_CONST4S,
	OP_CONST8U,
	OP_CONST8S,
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
	struct pfr_cursor code; /* any other mistake in the expression fails this too */
	const uint8_t *start;
	uint64_t stack[STACK_LIMIT];
	size_t count;
};

static void push(struct evaluation *state, uint64_t value)
{
	if (state->count < STACK_LIMIT)
		state->stack[state->count++] = value;
	else
		pfr_cursor_fail(&state->code);
}

static uint64_t peek(struct evaluation *state, uint64_t below)
{
	if (below < state->count)
		return state->stack[state->count - 1 - below];
	pfr_cursor_fail(&state->code);
	return 0;
}

static uint64_t pop(struct evaluation *state)
{
	const uint64_t value = peek(state, 0);

	if (state->count > 0)
		state->count--;
	return value;
}

/* Returns the result of an operation that takes the top two values. */
static uint64_t combine(struct evaluation *state, unsigned int operation)
{
	const uint64_t right = pop(state);
	const uint64_t left = pop(state);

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
		return left == right;
	case OP_NE:
		return left != right;
	case OP_GE:
		return (int64_t)left >= (int64_t)right;
	case OP_LT:
		return (int64_t)left < (int64_t)right;
	case OP_GT:
		return (int64_t)left > (int64_t)right;
	case OP_LE:
		return (int64_t)left <= (int64_t)right;
	default:
		pfr_cursor_fail(&state->code);
		return 0;
	}
}

static void jump(struct evaluation *state, bool is_taken)
{
	struct pfr_cursor *code = &state->code;
	const int64_t distance = (int64_t)pfr_cursor_signed(code, 2);

	if (code->failed || distance < state->start - code->at || distance > code->end - code->at)
		pfr_cursor_fail(code);
	else if (is_taken)
		code->at += distance;
}

/* The constants come in pairs of unsigned and signed, of 1, 2, 4 and 8 bytes. */
static uint64_t read_constant(struct pfr_cursor *code, unsigned int operation)
{
	const unsigned int rank = operation - OP_CONST1U;
	const unsigned int size = 1U << rank / 2;

	return rank % 2 ? pfr_cursor_signed(code, size) : pfr_cursor_unsigned(code, size);
}

/* The operations that touch neither registers nor memory. */
static void compute(struct evaluation *state, unsigned int operation)
{
	struct pfr_cursor *code = &state->code;

	switch (operation) {
	case OP_CONSTU:
	case OP_CONSTS:
		push(state, pfr_cursor_leb(code, operation == OP_CONSTS));
		break;
	case OP_DUP:
		push(state, peek(state, 0));
		break;
	case OP_OVER:
		push(state, peek(state, 1));
		break;
	case OP_PICK:
		push(state, peek(state, pfr_cursor_unsigned(code, 1)));
		break;
	case OP_DROP:
		pop(state);
		break;
	case OP_NEG:
		push(state, 0 - pop(state));
		break;
	case OP_NOT:
		push(state, ~pop(state));
		break;
	case OP_PLUS_UCONST:
		push(state, pop(state) + pfr_cursor_leb(code, false));
		break;
	case OP_SKIP:
		jump(state, true);
		break;
	case OP_BRA:
		jump(state, pop(state) != 0);
		break;
	case OP_NOP:
		break;
	default:
		if (operation >= OP_LIT0 && operation <= OP_LIT31)
			push(state, operation - OP_LIT0);
		else if (operation >= OP_CONST1U && operation <= OP_CONST8S)
			push(state, read_constant(code, operation));
		else
			push(state, combine(state, operation));
	}
}

static int push_register(struct evaluation *state, const struct pfr_thread_state *thread,
			 const struct pfr_registers *registers, uint64_t number)
{
	const uint64_t offset = pfr_cursor_leb(&state->code, true);

	if (number == PFR_ARM64_VG && thread->vg != 0)
		push(state, thread->vg + offset);
	else if (pfr_register_is_known(registers, number))
		push(state, registers->values[number] + offset);
	else
		return PERFRING_STOP_REGISTER;
	return PFR_GO_ON;
}

static int dereference(struct evaluation *state, struct pfr_memory *memory, uint64_t size)
{
	uint64_t word;

	if (!pfr_memory_read(memory, pop(state), &word))
		return PERFRING_STOP_MEMORY;
	push(state, size < 8 ? word & ((1ULL << 8 * size) - 1) : word);
	return PFR_GO_ON;
}

static int execute(struct evaluation *state, struct pfr_thread_state *thread,
		   const struct pfr_registers *registers)
{
	struct pfr_cursor *code = &state->code;
	const unsigned int operation = (unsigned int)pfr_cursor_unsigned(code, 1);

	if (operation >= OP_BREG0 && operation <= OP_BREG31)
		return push_register(state, thread, registers, operation - OP_BREG0);
	if (operation == OP_BREGX)
		return push_register(state, thread, registers, pfr_cursor_leb(code, false));
	if (operation == OP_DEREF)
		return dereference(state, &thread->memory, 8);
	if (operation == OP_DEREF_SIZE)
		return dereference(state, &thread->memory, pfr_cursor_unsigned(code, 1));
	compute(state, operation);
	return PFR_GO_ON;
}

int pfr_evaluate(struct pfr_thread_state *thread, const struct pfr_registers *registers,
		 const struct pfr_section *section, int32_t offset, const uint64_t *cfa,
		 uint64_t *value)
{
	struct pfr_cursor rest = pfr_cursor_over(section->bytes, section->size);
	struct evaluation state;

	pfr_cursor_take(&rest, (uint64_t)offset);
	state.code = pfr_cursor_take(&rest, pfr_cursor_leb(&rest, false));
	state.start = state.code.at;
	state.count = 0;
	if (cfa)
		push(&state, *cfa);
	for (int steps = 0; pfr_cursor_left(&state.code) > 0; steps++) {
		if (steps == STEP_LIMIT)
			return PERFRING_STOP_NO_RULE;

		const int stop = execute(&state, thread, registers);

		if (stop != PFR_GO_ON)
			return stop;
	}
	*value = pop(&state);
	return state.code.failed ? PERFRING_STOP_NO_RULE : PFR_GO_ON;
}
