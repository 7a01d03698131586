// SPDX-License-Identifier: MIT
#include "unwind/row_step.h"

#include "unwind/arch.h"
#include "unwind/expression.h"

struct step {
	struct pfr_thread_state *thread;
	const struct pfr_row *row;
	const struct pfr_registers *registers;
	uint64_t cfa;
};

static int read_register(const struct step *step, unsigned int number, int32_t offset,
			 uint64_t *value)
{
	if (!pfr_register_is_known(step->registers, number))
		return PERFRING_STOP_REGISTER;
	*value = step->registers->values[number] + (uint64_t)offset;
	return PFR_GO_ON;
}

static int find_cfa(struct step *step)
{
	const struct pfr_place place = step->row->cfa;

	if (place.kind == PFR_PLACE_IN_REGISTER)
		return read_register(step, place.base, place.value, &step->cfa);
	if (place.kind == PFR_PLACE_IS_EXPRESSION)
		return pfr_evaluate(step->thread, step->registers, step->row->expressions,
				    place.value, NULL, &step->cfa);
	return PERFRING_STOP_NO_RULE;
}

/*
 * In an epilogue, rows still say where a register was saved after it has been restored. Then the
 * slot is below the stack pointer, or, if found through a restored frame pointer, in the caller.
 */
static bool is_restored(const struct step *step, unsigned int number, uint64_t slot)
{
	const struct pfr_arch *arch = step->thread->arch;

	if (step->registers->in_call || step->row->signal || number == arch->pc)
		return false;
	if (slot < step->registers->values[arch->sp])
		return true;
	return step->row->registers[number].kind == PFR_PLACE_AT_EXPRESSION && slot >= step->cfa;
}

static int read_saved(const struct step *step, unsigned int number, uint64_t slot, uint64_t *value)
{
	if (is_restored(step, number, slot))
		return read_register(step, number, 0, value);
	if (!pfr_memory_read(&step->thread->memory, slot, value))
		return PERFRING_STOP_MEMORY;
	return PFR_GO_ON;
}

/* Finds the caller's value of a register. */
static PFR_ALWAYS_INLINE int recover(const struct step *step, unsigned int number, uint64_t *value)
{
	const struct pfr_place place = step->row->registers[number];
	int stop;

	switch (place.kind) {
	case PFR_PLACE_SAME:
		return read_register(step, number, 0, value);
	case PFR_PLACE_IN_REGISTER:
		return read_register(step, place.base, place.value, value);
	case PFR_PLACE_IS_OFFSET:
		*value = step->cfa + (uint64_t)place.value;
		return PFR_GO_ON;
	case PFR_PLACE_AT_OFFSET:
		return read_saved(step, number, step->cfa + (uint64_t)place.value, value);
	case PFR_PLACE_IS_EXPRESSION:
	case PFR_PLACE_AT_EXPRESSION:
		stop = pfr_evaluate(step->thread, step->registers, step->row->expressions,
				    place.value, &step->cfa, value);
		if (stop != PFR_GO_ON || place.kind == PFR_PLACE_IS_EXPRESSION)
			return stop;
		return read_saved(step, number, *value, value);
	default:
		return PERFRING_STOP_NO_RULE;
	}
}

int pfr_step_by_row(struct pfr_thread_state *thread, const struct pfr_row *row,
		    const struct pfr_registers *registers, struct pfr_registers *caller)
{
	const struct pfr_arch *arch = thread->arch;
	struct step step = { thread, row, registers, 0 };
	struct pfr_registers found = { .in_call = !row->signal };
	uint64_t value;
	int stop = find_cfa(&step);

	if (stop != PFR_GO_ON)
		return stop;
	stop = recover(&step, row->return_register, &value);
	if (stop != PFR_GO_ON)
		return stop;
	pfr_register_set(&found, arch->pc, value & thread->code_mask);
	for (unsigned int number = 0; number < arch->pc; number++)
		if (recover(&step, number, &value) == PFR_GO_ON)
			pfr_register_set(&found, number, value);
	if (row->registers[arch->sp].kind == PFR_PLACE_SAME)
		pfr_register_set(&found, arch->sp, step.cfa);
	if (!pfr_register_is_known(&found, arch->sp))
		return PERFRING_STOP_REGISTER;
	/* Only a leaf can do without a frame. Anything else would go round for ever. */
	if (registers->in_call && found.values[arch->sp] == registers->values[arch->sp])
		return PERFRING_STOP_NO_RULE;
	*caller = found;
	return PFR_GO_ON;
}
