// SPDX-License-Identifier: MIT
/*
 * An ordinary frame takes a cache hit and two loads, and follows only the pc, the stack pointer and
 * the frame pointer. If a later frame needs any other register, the walk starts again and follows
 * them all.
 */
#include "unwind/walk.h"

#include "unwind/row_step.h"

/* The few registers that ordinary frames need. */
struct position {
	uint64_t pc, sp, fp;
	bool fp_is_known, in_call;
	bool sp_is_a_bound; /* the true stack pointer is at or above `sp` */
};

static struct position position_of(const struct pfr_arch *arch,
				   const struct pfr_registers *registers)
{
	return (struct position){
		.pc = registers->values[arch->pc],
		.sp = registers->values[arch->sp],
		.fp = registers->values[arch->fp],
		.fp_is_known = pfr_register_is_known(registers, arch->fp),
		.in_call = registers->in_call,
	};
}

/* Returns the registers after steps that followed only a position. */
static const struct pfr_registers *registers_of(struct pfr_walk *walk, struct position at)
{
	const struct pfr_arch *arch = walk->thread.arch;
	struct pfr_registers *registers = &walk->last;

	registers->known = 0;
	registers->in_call = at.in_call;
	pfr_register_set(registers, arch->pc, at.pc);
	pfr_register_set(registers, arch->sp, at.sp);
	if (at.fp_is_known)
		pfr_register_set(registers, arch->fp, at.fp);
	return registers;
}

static PFR_ALWAYS_INLINE int find_cfa(const struct position *at, struct pfr_rule rule,
				      uint64_t *cfa)
{
	if (rule.kind == PFR_RULE_FROM_SP) {
		*cfa = at->sp + (uint64_t)rule.cfa;
		if (PFR_LIKELY(!at->sp_is_a_bound))
			return PFR_GO_ON;
		/* The frame pointer leads to this frame's record, whose place the rule knows. */
		if (rule.fp == 0 || rule.pc != rule.fp + 8)
			return PERFRING_STOP_REGISTER;
		*cfa = at->fp - (uint64_t)rule.fp;
		return PFR_GO_ON;
	}
	if (!at->fp_is_known)
		return PERFRING_STOP_REGISTER;
	if (rule.kind == PFR_RULE_CHAIN && (at->fp < at->sp || at->fp % 8 != 0)) {
		/* The ABIs end a chain of frame pointers with 0. */
		return at->fp == 0 && at->in_call ? PERFRING_STOP_ROOT : PERFRING_STOP_NO_RULE;
	}
	*cfa = at->fp + (uint64_t)rule.cfa;
	return PFR_GO_ON;
}

/* A function that has made no call may have its return address in the link register. */
static PFR_ALWAYS_INLINE int read_link(const struct pfr_arch *arch, const struct position *at,
				       const struct pfr_registers *registers, uint64_t *pc)
{
	if (at->in_call || arch->link == arch->pc)
		return PERFRING_STOP_NO_RULE;
	if (!pfr_register_is_known(registers, arch->link))
		return PERFRING_STOP_REGISTER;
	*pc = registers->values[arch->link];
	return PFR_GO_ON;
}

static PFR_ALWAYS_INLINE int step_by_rule(struct pfr_thread_state *thread, struct position *at,
					  struct pfr_rule rule,
					  const struct pfr_registers *registers)
{
	uint64_t cfa = 0, pc = 0, fp = at->fp;
	int stop = find_cfa(at, rule, &cfa);

	if (PFR_UNLIKELY(stop != PFR_GO_ON))
		return stop;
	/* The stack pointer has to rise, except out of a leaf. */
	if (PFR_UNLIKELY(cfa < at->sp + at->in_call))
		return PERFRING_STOP_NO_RULE;

	/* In an epilogue, rules still point at slots that have been popped. */
	const uint64_t pc_slot = cfa + (uint64_t)rule.pc, fp_slot = cfa + (uint64_t)rule.fp;
	const bool pc_is_saved = rule.pc != 0 && pc_slot >= at->sp;
	const bool fp_is_saved = rule.fp != 0 && fp_slot >= at->sp;

	if (PFR_UNLIKELY(!pc_is_saved)) {
		stop = read_link(thread->arch, at, registers, &pc);
		if (stop != PFR_GO_ON)
			return stop;
	} else if (!pfr_memory_read(&thread->memory, pc_slot, &pc)) {
		return PERFRING_STOP_MEMORY;
	}
	if (fp_is_saved && !pfr_memory_read(&thread->memory, fp_slot, &fp))
		return PERFRING_STOP_MEMORY;
	*at = (struct position){
		.pc = pc & thread->code_mask,
		.sp = cfa,
		.fp = fp,
		.fp_is_known = at->fp_is_known || fp_is_saved,
		.in_call = true,
		/* On arm64 a frame's record can be anywhere in the frame. */
		.sp_is_a_bound = rule.kind == PFR_RULE_CHAIN && thread->arch->machine == EM_AARCH64,
	};
	return PFR_GO_ON;
}

/* Leaves the caller's registers in `walk->last`. */
static int step_by_row(struct pfr_walk *walk, perfring_frame frame,
		       const struct pfr_registers *registers)
{
	const struct pfr_row *row;
	const int ret =
		pfr_rules_row(walk->rules, walk->thread.arch, frame, registers->in_call, &row);

	if (ret < 0)
		return ret;
	if (!row)
		return PERFRING_STOP_NO_RULE;
	return pfr_step_by_row(&walk->thread, row, registers, &walk->last);
}

/* Puts the frame and the rule of `address` into `seen`. */
static PFR_ALWAYS_INLINE int look_up(struct pfr_walk *walk, uint64_t address, bool in_call,
				     struct pfr_seen *seen)
{
	const struct pfr_rule *rule;
	perfring_frame frame;
	int ret = pfr_locate(walk->rules->locator, walk->space, address, &frame);

	if (ret < 0)
		return ret;
	if (frame == PFR_UNKNOWN_FRAME)
		return PERFRING_STOP_UNMAPPED;
	ret = pfr_rules_get(walk->rules, walk->thread.arch, frame, in_call, &rule);
	if (ret < 0)
		return ret;
	*seen = (struct pfr_seen){ walk->space->layout, address, frame, *rule };
	return PFR_GO_ON;
}

static PFR_ALWAYS_INLINE bool steps_by_rule(struct pfr_rule rule, const struct position *at,
					    bool all_registers)
{
	if (PFR_UNLIKELY(rule.kind > PFR_RULE_CHAIN))
		return false;
	/* In these two cases a row would be of no use. */
	return !all_registers || rule.kind == PFR_RULE_CHAIN || at->sp_is_a_bound;
}

static PFR_ALWAYS_INLINE int run(struct pfr_walk *walk, const struct pfr_registers *registers,
				 bool all_registers)
{
	struct pfr_rules *const rules = walk->rules;
	const uint64_t layout = walk->space->layout;
	struct position at = position_of(walk->thread.arch, registers);
	size_t depth = walk->depth;
	bool registers_are_stale = false; /* `at` has moved on without them */
	int stop;

	for (;;) {
		const uint64_t address = at.pc - at.in_call;
		struct pfr_seen *seen = pfr_rules_seen_at(rules, at.sp);

		if (PFR_UNLIKELY(seen->address != address || seen->layout != layout)) {
			stop = look_up(walk, address, at.in_call, seen);
			if (stop != PFR_GO_ON)
				break;
		}
		if (PFR_UNLIKELY(depth == PFR_DEPTH_LIMIT)) {
			stop = PERFRING_STOP_DEPTH;
			break;
		}

		const perfring_frame frame = seen->frame;
		const struct pfr_rule rule = seen->rule;

		walk->frames[depth++] = frame;
		if (steps_by_rule(rule, &at, all_registers)) {
			stop = step_by_rule(&walk->thread, &at, rule, registers);
			if (PFR_UNLIKELY(stop != PFR_GO_ON))
				break;
			registers_are_stale = true;
			continue;
		}
		if (rule.kind == PFR_RULE_STOP) {
			stop = rule.cfa;
			break;
		}
		/* No call comes before a trampoline: a handler returns to its first instruction. */
		if (rule.kind == PFR_RULE_SIGNAL && at.in_call)
			walk->frames[depth - 1]++;
		if (registers_are_stale)
			registers = registers_of(walk, at);
		registers_are_stale = false;
		stop = at.sp_is_a_bound ? PERFRING_STOP_NO_RULE
					: step_by_row(walk, frame, registers);
		if (stop != PFR_GO_ON)
			break;
		registers = &walk->last;
		at = position_of(walk->thread.arch, registers);
	}
	if (stop == PERFRING_STOP_UNMAPPED && depth == 0)
		walk->frames[depth++] = PFR_UNKNOWN_FRAME;
	/* Some runtimes start a thread with a return address of 0. */
	if (stop == PERFRING_STOP_UNMAPPED && at.pc == 0 && at.in_call)
		stop = PERFRING_STOP_ROOT;
	if (stop == PERFRING_STOP_REGISTER)
		walk->last = registers_are_stale ? *registers_of(walk, at) : *registers;
	walk->depth = depth;
	return stop;
}

static PFR_NOINLINE int run_again(struct pfr_walk *walk, const struct pfr_registers *registers,
				  size_t first)
{
	const struct pfr_rule *rule;
	const int ret = pfr_rules_get(walk->rules, walk->thread.arch, walk->frames[walk->depth - 1],
				      walk->last.in_call, &rule);

	if (ret < 0)
		return ret;
	/* No other register helps a frame that needs the frame pointer. */
	if (rule->kind <= PFR_RULE_CHAIN)
		return PERFRING_STOP_REGISTER;
	walk->depth = first;
	return run(walk, registers, true);
}

int pfr_walk(struct pfr_walk *walk, const struct pfr_registers *registers)
{
	const size_t first = walk->depth;
	const int stop = run(walk, registers, false);

	return stop == PERFRING_STOP_REGISTER ? run_again(walk, registers, first) : stop;
}
