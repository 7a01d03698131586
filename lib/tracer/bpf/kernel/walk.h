/* SPDX-License-Identifier: MIT */
/*
 * Walks the current task's user stack by the rules that user space has installed. It knows nothing
 * of unwind tables, and gives up at the first step that is not plain.
 */
#ifndef PFR_TRACER_BPF_KERNEL_WALK_H
#define PFR_TRACER_BPF_KERNEL_WALK_H

#include "tracer/bpf/kernel/memory.h"

#define SMALLEST_PAGE 4096U

/*
 * Rules are kept by a digest of the address space, not by process. A forked child so starts with
 * its parent's rules, while an exec, a dlopen or a dlclose leaves them behind at once.
 */
static __always_inline uint64_t space_of(const struct mm_struct *mm)
{
	return pfr_bpf_mix(pfr_bpf_mix(mm->mmap_base + mm->exec_vm, mm->start_code), mm->end_code);
}

static __always_inline union pfr_bpf_rule find_far_rule(uint64_t key)
{
	const volatile struct pfr_bpf_rule_entry *set = shared.rules.sets[pfr_bpf_rule_set(key)];

#pragma unroll
	for (uint32_t way = 0; way < PFR_BPF_RULE_WAYS; way++) {
		const uint64_t word = set[way].rule.word;

		if ((set[way].check ^ word) == key)
			return (union pfr_bpf_rule){ .word = word };
	}
	return (union pfr_bpf_rule){ .word = 0 };
}

static __always_inline union pfr_bpf_rule find_rule(struct walk *walk, uint64_t address)
{
	const uint64_t key = pfr_bpf_rule_key(walk->space, address);
	struct pfr_bpf_rule_entry *near = &walk->near_rules[pfr_bpf_rule_set(key) % NEAR_RULES];

	if (near->check == key + walk->revision)
		return near->rule;

	const union pfr_bpf_rule rule = find_far_rule(key);

	if (rule.word != 0)
		*near = (struct pfr_bpf_rule_entry){ key + walk->revision, rule };
	return rule;
}

/* A copy costs nearly the same whatever its size, so the words above come along. */
static __always_inline bool read_stack(struct walk *walk, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - walk->window_address;

	if (offset >= walk->window_size) {
		const uint64_t size = at_most(SMALLEST_PAGE - address % SMALLEST_PAGE, WINDOW_SIZE);

		if (bpf_probe_read_user(walk->window, (uint32_t)size, (const void *)address) < 0)
			return false;
		walk->window_address = address;
		walk->window_size = size;
		offset = 0;
	}
	*word = *(const uint64_t *)((const uint8_t *)walk->window + (offset & (WINDOW_SIZE - 8)));
	return true;
}

/* Moves to the caller, and returns 0, or else why the walk ends. */
static __always_inline enum pfr_bpf_end leave_frame(struct walk *walk, union pfr_bpf_rule rule,
						    bool is_leaf)
{
	const uint32_t kind = rule.cfa_and_kind & PFR_BPF_RULE_KIND_MASK;
	const int64_t offset = rule.cfa_and_kind & ~PFR_BPF_RULE_KIND_MASK;
	const uint64_t sp = walk->sp;
	uint64_t fp = walk->fp, pc = walk->link;

	if (kind == PFR_BPF_RULE_CHAIN && (fp < sp || fp % 8 != 0))
		return fp == 0 && !is_leaf ? PFR_BPF_END_ROOT : PFR_BPF_END_NO_RULE;

	uint64_t cfa = (kind == PFR_BPF_RULE_FROM_SP ? sp : fp) + (uint64_t)offset;

	if (HAS_LINK_REGISTER && kind == PFR_BPF_RULE_FROM_SP && walk->is_sp_low) {
		/* The frame pointer points at this frame's record, whose place the rule knows. */
		if (rule.fp == 0 || rule.pc != rule.fp + 1)
			return PFR_BPF_END_UNUSUAL;
		cfa = fp - (uint64_t)(rule.fp * 8);
	}

	const uint64_t pc_slot = cfa + (uint64_t)(rule.pc * 8);
	const uint64_t fp_slot = cfa + (uint64_t)(rule.fp * 8);
	const bool is_pc_saved = rule.pc != 0 && pc_slot >= sp;

	if (cfa < sp + !is_leaf || cfa % 8 != 0 ||
	    (!is_pc_saved && !(HAS_LINK_REGISTER && is_leaf)))
		return PFR_BPF_END_UNUSUAL;
	/* In an epilogue, rules still point at the slots that have been popped. */
	if (rule.fp != 0 && fp_slot >= sp && !read_stack(walk, fp_slot, &fp))
		return PFR_BPF_END_MEMORY;
	if (is_pc_saved && !read_stack(walk, pc_slot, &pc))
		return PFR_BPF_END_MEMORY;
	walk->pc = pc & settings.code_mask;
	walk->sp = cfa;
	walk->fp = fp;
	if (HAS_LINK_REGISTER)
		walk->is_sp_low = kind == PFR_BPF_RULE_CHAIN;
	return walk->pc == 0 ? PFR_BPF_END_ROOT : 0;
}

/* bpf_loop calls this until it returns 1. */
static long take_step(uint32_t index, struct walk **context)
{
	struct walk *walk = *context;
	const uint64_t address = walk->pc - (index > 0);
	const union pfr_bpf_rule rule = find_rule(walk, address);
	const uint32_t kind = rule.cfa_and_kind & PFR_BPF_RULE_KIND_MASK;

	walk->steps[index % PFR_BPF_USER_DEPTH] = (struct pfr_bpf_step){ address, rule };
	walk->depth = index + 1;
	walk->hash = pfr_bpf_mix(walk->hash + rule.word, address);

	const enum pfr_bpf_end end = kind == PFR_BPF_RULE_MISSING || kind > PFR_BPF_RULE_CHAIN
					     ? PFR_BPF_END_BY_RULE
					     : leave_frame(walk, rule, index == 0);

	if (!end)
		return 0;
	walk->end = end;
	return 1;
}

static __always_inline void skip_user_stack(struct walk *walk)
{
	walk->hash = 0;
	walk->depth = 0;
	walk->end = PFR_BPF_END_NO_STACK;
}

static __always_inline void walk_user_stack(struct walk *walk, const struct task_struct *task,
					    const struct pt_regs *registers)
{
	const struct mm_struct *mm = task->mm;

	if (!mm || task->flags & (PF_KTHREAD | PF_IO_WORKER)) {
		skip_user_stack(walk);
		return;
	}
	walk->hash = walk->space = space_of(mm);
	walk->revision = *(const volatile uint64_t *)&shared.rules.revision;
	walk->pc = USER_PC(registers);
	walk->sp = registers->sp;
	walk->fp = USER_FP(registers);
	walk->link = USER_LINK(registers);
	walk->is_sp_low = false;
	walk->window_size = 0;
	walk->end = PFR_BPF_END_MEMORY;
	bpf_loop(PFR_BPF_USER_DEPTH, take_step, &walk, 0);
}

/* Whether user space could get further with a copy of the stack. */
static __always_inline bool needs_dump(const struct walk *walk)
{
	if (walk->end != PFR_BPF_END_BY_RULE)
		return walk->end == PFR_BPF_END_UNUSUAL;

	const union pfr_bpf_rule last = walk->steps[(walk->depth - 1) % PFR_BPF_USER_DEPTH].rule;

	return (last.cfa_and_kind & PFR_BPF_RULE_KIND_MASK) != PFR_BPF_RULE_STOP;
}

#endif
