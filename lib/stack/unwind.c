// SPDX-License-Identifier: MIT
/*
 * The unwinder. An ordinary frame is a hash probe and two loads, and follows only the pc, sp and
 * fp. If a later frame needs any other register, the unwind starts again and follows them all.
 */
#include "stack/unwind.h"

#define SAMPLED_ARM64_SP 31

static const struct pfr_arch x86_64 = {
	.machine = EM_X86_64,
	.sp = PFR_X86_SP,
	.fp = PFR_X86_FP,
	.pc = PFR_X86_PC,
	.link = PFR_X86_PC,
	.sampled = { 0, 3,  2,	1,  4,	5,  6,	7,  16, 17, 17, 17, 17, 17, 17, 17, 8,
		     9, 10, 11, 12, 13, 14, 15, 17, 17, 17, 17, 17, 17, 17, 17, 17 },
	.arguments = { 5, 4, 1, 10, 8, 9 },
	.row = pfr_x86_row,
	.frame_size = pfr_x86_frame_size,
	.ends_in_call = pfr_x86_ends_in_call,
};

static const struct pfr_arch arm64 = {
	.machine = EM_AARCH64,
	.sp = PFR_ARM64_SP,
	.fp = PFR_ARM64_FP,
	.pc = PFR_ARM64_PC,
	.link = PFR_ARM64_LR,
	.sampled = { 0,	 1,  2,	 3,  4,	 5,  6,	 7,  8,	 9,  10, 11, 12, 13, 14, 15, 16,
		     17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
	.arguments = { 0, 1, 2, 3, 4, 5 },
	.row = pfr_arm64_row,
	.frame_size = pfr_arm64_frame_size,
	.ends_in_call = pfr_arm64_ends_in_call,
};

const struct pfr_arch *pfr_arch(uint16_t machine)
{
	return machine == EM_X86_64 ? &x86_64 : machine == EM_AARCH64 ? &arm64 : NULL;
}

void pfr_unwind_set_arch(struct pfr_unwind *unwind, const struct pfr_arch *arch)
{
	const size_t count = unwind->process->mappings.count;

	unwind->arch = arch;
	unwind->code_mask = UINT64_MAX;
	/* A signature fills the bits that addresses do not use, and libraries are at the very top.
	 */
	if (arch == &arm64 && count > 0)
		unwind->code_mask >>= __builtin_clzll(
			(unwind->process->mappings.items[count - 1].end - 1) | 1ULL << 38);
}

void pfr_unwind_set_memory(struct pfr_unwind *unwind, uint64_t address, const void *bytes,
			   size_t size)
{
	unwind->memory = bytes;
	unwind->memory_address = address;
	unwind->memory_words = size < 8 ? 0 : size - 7;
}

enum perfring_stop pfr_unwind_begin(struct pfr_unwind *unwind, struct pfr_registers *registers,
				    const struct perfring_detail *detail)
{
	const struct perfring_regs *sampled = &detail->regs_user;
	uint16_t machine = unwind->system->trust.machine;
	uint64_t known = 0;

	if (sampled->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return 0;
	if (machine == EM_NUM)
		machine = sampled->mask >> SAMPLED_ARM64_SP & 1 ? EM_AARCH64 : EM_X86_64;

	const struct pfr_arch *arch = pfr_arch(machine);
	const uint64_t *next = sampled->values;

	if (!arch || !(sampled->abi & PERF_SAMPLE_REGS_ABI_64))
		return PERFRING_STOP_ARCHITECTURE;
	registers->values[arch->fp] = 0;
	registers->in_call = false;
	for (uint64_t left = sampled->mask & ((1ULL << PFR_REGISTERS) - 1); left;
	     left &= left - 1) {
		const unsigned int number = arch->sampled[__builtin_ctzll(left)];

		registers->values[number] = *next++;
		known |= 1ULL << number;
	}
	registers->known = known & ((2ULL << arch->pc) - 1);
	if (!pfr_register_known(registers, arch->pc) || !pfr_register_known(registers, arch->sp))
		return PERFRING_STOP_REGISTER;
	pfr_unwind_set_arch(unwind, arch);
	pfr_unwind_set_memory(unwind, registers->values[arch->sp], detail->stack_user.data,
			      detail->stack_user.size);
	return 0;
}

/*
 * In an epilogue, rows still say where a register was saved after it has been restored. Then the
 * slot is below the stack pointer, or, if found through a restored frame pointer, in the caller.
 */
static bool is_restored(const struct pfr_unwind *unwind, const struct pfr_registers *registers,
			struct pfr_place place, uint64_t slot, uint64_t cfa)
{
	return !registers->in_call && (slot < registers->values[unwind->arch->sp] ||
				       (place.kind == PFR_PLACE_AT_EXPRESSION && slot >= cfa));
}

/* Finds the caller's value of a register, or with no `cfa` yet, the CFA itself. */
static enum perfring_stop recover(uint64_t *value, struct pfr_unwind *unwind,
				  const struct pfr_registers *registers, const struct pfr_row *row,
				  unsigned int number, const uint64_t *cfa)
{
	const struct pfr_place place = cfa ? row->registers[number] : row->cfa;
	uint64_t offset = (uint64_t)place.value;

	if (place.kind == PFR_PLACE_UNDEFINED)
		return PERFRING_STOP_NO_RULE;
	if (place.kind == PFR_PLACE_IN_REGISTER) {
		number = place.base;
	} else if (place.kind != PFR_PLACE_SAME) {
		if (place.kind == PFR_PLACE_AT_EXPRESSION ||
		    place.kind == PFR_PLACE_IS_EXPRESSION) {
			const enum perfring_stop stop = pfr_evaluate(
				value, unwind, registers, row->expressions, place.value, cfa);

			if (stop != PFR_GO_ON)
				return stop;
		} else {
			*value = (cfa ? *cfa : 0) + offset;
		}
		if (place.kind == PFR_PLACE_IS_OFFSET || place.kind == PFR_PLACE_IS_EXPRESSION)
			return PFR_GO_ON;
		if (!cfa || number == unwind->arch->pc || row->signal ||
		    !is_restored(unwind, registers, place, *value, *cfa))
			return pfr_unwind_read(unwind, *value, value) ? PFR_GO_ON
								      : PERFRING_STOP_MEMORY;
		offset = 0;
	}
	if (!pfr_register_known(registers, number))
		return PERFRING_STOP_REGISTER;
	*value = registers->values[number] + offset;
	return PFR_GO_ON;
}

/* Works out the caller's registers by a whole row, into `unwind->last`. */
static enum perfring_stop step_by_row(struct pfr_unwind *unwind,
				      const struct pfr_registers *registers,
				      const struct pfr_row *row)
{
	const struct pfr_arch *arch = unwind->arch;
	struct pfr_registers caller = { .in_call = !row->signal };
	uint64_t cfa, value;
	enum perfring_stop stop = recover(&cfa, unwind, registers, row, 0, NULL);

	if (stop == PFR_GO_ON)
		stop = recover(&value, unwind, registers, row, row->return_register, &cfa);
	if (stop != PFR_GO_ON)
		return stop;
	pfr_register_set(&caller, arch->pc, value & unwind->code_mask);
	for (unsigned int number = 0; number < arch->pc; number++)
		if (recover(&value, unwind, registers, row, number, &cfa) == PFR_GO_ON)
			pfr_register_set(&caller, number, value);
	if (row->registers[arch->sp].kind == PFR_PLACE_SAME)
		pfr_register_set(&caller, arch->sp, cfa);
	if (!pfr_register_known(&caller, arch->sp))
		return PERFRING_STOP_REGISTER;
	if (caller.values[arch->sp] == registers->values[arch->sp] && registers->in_call)
		return PERFRING_STOP_NO_RULE;
	unwind->last = caller;
	return PFR_GO_ON;
}

/* The few registers that ordinary frames need. */
struct position {
	uint64_t pc, sp, fp;
	bool fp_known, in_call;
	bool sp_low; /* the true sp is at or above `sp` */
};

static PFR_ALWAYS_INLINE enum perfring_stop step_by_rule(struct pfr_unwind *unwind,
							 struct position *at, struct pfr_rule rule,
							 const struct pfr_registers *registers)
{
	const unsigned int link = unwind->arch->link;
	uint64_t cfa = at->sp + (uint64_t)rule.cfa, pc, fp = at->fp;

	if (rule.kind != PFR_RULE_FROM_SP) {
		if (!at->fp_known)
			return PERFRING_STOP_REGISTER;
		/* The ABIs end a chain of frame pointers with 0. */
		if (rule.kind == PFR_RULE_CHAIN && (fp < at->sp || fp % 8 != 0))
			return fp == 0 && at->in_call ? PERFRING_STOP_ROOT : PERFRING_STOP_NO_RULE;
		cfa = fp + (uint64_t)rule.cfa;
	} else if (PFR_UNLIKELY(at->sp_low)) {
		/* The frame pointer points at this frame's record, whose place the rule knows. */
		if (rule.fp == 0 || rule.pc != rule.fp + 8)
			return PERFRING_STOP_REGISTER;
		cfa = fp - (uint64_t)rule.fp;
	}
	if (PFR_UNLIKELY(cfa < at->sp + at->in_call))
		return PERFRING_STOP_NO_RULE;

	const uint64_t pc_slot = cfa + (uint64_t)rule.pc, fp_slot = cfa + (uint64_t)rule.fp;
	/* In an epilogue, rules still point at the slots that have been popped. */
	const bool fp_saved = rule.fp != 0 && fp_slot >= at->sp;

	if (PFR_UNLIKELY(rule.pc == 0 || pc_slot < at->sp)) {
		if (at->in_call || link == unwind->arch->pc)
			return PERFRING_STOP_NO_RULE;
		if (!pfr_register_known(registers, link))
			return PERFRING_STOP_REGISTER;
		pc = registers->values[link];
	} else if (!pfr_unwind_read(unwind, pc_slot, &pc)) {
		return PERFRING_STOP_MEMORY;
	}
	if (fp_saved && !pfr_unwind_read(unwind, fp_slot, &fp))
		return PERFRING_STOP_MEMORY;
	/* On arm64 a frame's record can be anywhere in the frame. */
	*at = (struct position){ pc & unwind->code_mask,
				 cfa,
				 fp,
				 at->fp_known || fp_saved,
				 true,
				 rule.kind == PFR_RULE_CHAIN && link != unwind->arch->pc };
	return PFR_GO_ON;
}

static struct position position_of(const struct pfr_arch *arch,
				   const struct pfr_registers *registers)
{
	return (struct position){
		registers->values[arch->pc], registers->values[arch->sp],
		registers->values[arch->fp], pfr_register_known(registers, arch->fp),
		registers->in_call,	     false
	};
}

/* The registers after steps that followed only a position. */
static const struct pfr_registers *catch_up(struct pfr_unwind *unwind, struct position at)
{
	const struct pfr_arch *arch = unwind->arch;
	struct pfr_registers *registers = &unwind->last;

	registers->known = 0;
	registers->in_call = at.in_call;
	pfr_register_set(registers, arch->pc, at.pc);
	pfr_register_set(registers, arch->sp, at.sp);
	if (at.fp_known)
		pfr_register_set(registers, arch->fp, at.fp);
	return registers;
}

/*
 * The frame and rule of `address`, or NULL. Outer frames change slowly, so what was last seen at
 * this stack pointer is usually right. The CPU can then go on to the next frame before this one's
 * return address has even arrived from memory.
 */
static PFR_ALWAYS_INLINE const struct pfr_seen *look_up(struct pfr_unwind *unwind, uint64_t layout,
							uint64_t address, uint64_t sp, bool in_call)
{
	struct pfr_seen *seen = &unwind->system->seen[sp / 16 % PFR_SEEN_COUNT];

	if (PFR_LIKELY(seen->address == address && seen->layout == layout))
		return seen;

	const perfring_frame frame = pfr_locate(unwind->system, unwind->process, address);

	if (frame == PFR_UNKNOWN_FRAME)
		return NULL;

	const struct pfr_rule rule = pfr_rule_of(unwind, frame, in_call);

	*seen = (struct pfr_seen){ unwind->system->shortage ? 0 : layout, address, frame, rule };
	return seen;
}

static PFR_ALWAYS_INLINE enum perfring_stop
run(struct pfr_unwind *unwind, const struct pfr_registers *registers, bool all_registers)
{
	const uint64_t layout = unwind->process->layout;
	struct position at = position_of(unwind->arch, registers);
	enum perfring_stop stop = PFR_GO_ON;
	size_t depth = unwind->depth;
	bool behind = false;

	while (stop == PFR_GO_ON) {
		const struct pfr_seen *seen =
			look_up(unwind, layout, at.pc - at.in_call, at.sp, at.in_call);

		if (PFR_UNLIKELY(!seen || depth == PFR_DEPTH_LIMIT)) {
			if (depth == 0)
				unwind->frames[depth++] = PFR_UNKNOWN_FRAME;
			stop = seen			  ? PERFRING_STOP_DEPTH
			       : at.pc == 0 && at.in_call ? PERFRING_STOP_ROOT
							  : PERFRING_STOP_UNMAPPED;
			break;
		}

		const perfring_frame frame = seen->frame;
		const struct pfr_rule rule = seen->rule;

		unwind->frames[depth++] = frame;
		if (PFR_LIKELY(rule.kind <= PFR_RULE_CHAIN) &&
		    (!all_registers || rule.kind == PFR_RULE_CHAIN || at.sp_low)) {
			stop = step_by_rule(unwind, &at, rule, registers);
			behind |= stop == PFR_GO_ON;
			continue;
		}
		if (rule.kind == PFR_RULE_STOP) {
			stop = (enum perfring_stop)rule.cfa;
			break;
		}
		/* No call came before a trampoline: the handler returns to its first instruction.
		 */
		unwind->frames[depth - 1] += rule.kind == PFR_RULE_SIGNAL && at.in_call;
		if (behind)
			registers = catch_up(unwind, at);
		behind = false;

		const struct pfr_row *row =
			at.sp_low ? NULL : pfr_row_of(unwind, frame, at.in_call);

		stop = row ? step_by_row(unwind, registers, row) : PERFRING_STOP_NO_RULE;
		if (stop == PFR_GO_ON) {
			registers = &unwind->last;
			at = position_of(unwind->arch, registers);
		}
	}
	if (stop == PERFRING_STOP_REGISTER && behind)
		catch_up(unwind, at);
	else if (stop == PERFRING_STOP_REGISTER)
		unwind->last = *registers;
	unwind->depth = depth;
	return stop;
}

enum perfring_stop pfr_unwind(struct pfr_unwind *unwind, const struct pfr_registers *registers)
{
	const size_t depth = unwind->depth;
	const enum perfring_stop stop = run(unwind, registers, false);

	if (stop != PERFRING_STOP_REGISTER)
		return stop;

	/* No other register helps a frame that needs the frame pointer. */
	const struct pfr_rule *last =
		pfr_table_find(&unwind->system->rules, unwind->frames[unwind->depth - 1]);

	if (last && last->kind <= PFR_RULE_CHAIN)
		return stop;
	unwind->depth = depth;
	return run(unwind, registers, true);
}
