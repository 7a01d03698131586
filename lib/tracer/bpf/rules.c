// SPDX-License-Identifier: MIT
#include "tracer/bpf/rules.h"

#include "stack/system.h"

static const union pfr_bpf_rule dump_rule = { .cfa_and_kind = PFR_BPF_RULE_DUMP };

static enum pfr_bpf_rule_kind kind_of(union pfr_bpf_rule rule)
{
	return (enum pfr_bpf_rule_kind)(rule.cfa_and_kind & PFR_BPF_RULE_KIND_MASK);
}

static bool is_unmapped(union pfr_bpf_rule rule)
{
	return kind_of(rule) == PFR_BPF_RULE_STOP && rule.pc == PERFRING_STOP_UNMAPPED;
}

static bool fits_in_words(int32_t offset)
{
	return offset % 8 == 0 && offset / 8 >= INT16_MIN && offset / 8 <= INT16_MAX;
}

static union pfr_bpf_rule pack_step(const struct pfr_simple_rule *rule, enum pfr_bpf_rule_kind kind)
{
	if (rule->cfa % 8 != 0 || !fits_in_words(rule->pc) || !fits_in_words(rule->fp))
		return dump_rule;
	return (union pfr_bpf_rule){
		.cfa_and_kind = rule->cfa | (int32_t)kind,
		.pc = (int16_t)(rule->pc / 8),
		.fp = (int16_t)(rule->fp / 8),
	};
}

static union pfr_bpf_rule pack(const struct pfr_simple_rule *rule)
{
	switch (rule->kind) {
	case PFR_SIMPLE_FROM_SP:
		return pack_step(rule, PFR_BPF_RULE_FROM_SP);
	case PFR_SIMPLE_FROM_FP:
		return pack_step(rule, PFR_BPF_RULE_FROM_FP);
	case PFR_SIMPLE_CHAIN:
		return pack_step(rule, PFR_BPF_RULE_CHAIN);
	case PFR_SIMPLE_STOP:
		return (union pfr_bpf_rule){ .cfa_and_kind = PFR_BPF_RULE_STOP,
					     .pc = (int16_t)rule->stop };
	case PFR_NOT_SIMPLE:
	default:
		return dump_rule;
	}
}

/* `address` is as in a step: an instruction, or if `in_call` the last byte of a call. */
static int present_rule(const struct pfr_rule_scope *scope, uint64_t address, bool in_call,
			union pfr_bpf_rule *rule, struct perfring_error *error)
{
	struct pfr_simple_rule simple;
	const int ret =
		pfr_system_simple_rule(scope->system, scope->pid, in_call ? address + 1 : address,
				       in_call, &simple, error);

	*rule = pack(&simple);
	return ret;
}

/* Returns the key's entry, or else a free one, or else any other in its set. */
static struct pfr_bpf_rule_entry *entry_for(struct pfr_bpf_rules *table, uint64_t key, bool *is_new)
{
	struct pfr_bpf_rule_entry *set = table->sets[pfr_bpf_rule_set(key)];
	uint64_t choice = key;

	*is_new = false;
	for (uint32_t way = 0; way < PFR_BPF_RULE_WAYS; way++) {
		if ((set[way].check ^ set[way].rule.word) == key)
			return &set[way];
		/* The choice depends on what is there, so two keys cannot push each other out for
		 * ever. */
		choice = pfr_bpf_mix(choice, set[way].check);
	}
	*is_new = true;
	for (uint32_t way = 0; way < PFR_BPF_RULE_WAYS; way++)
		if (set[way].rule.word == 0)
			return &set[way];
	return &set[choice % PFR_BPF_RULE_WAYS];
}

static void install(const struct pfr_rule_scope *scope, uint64_t address, union pfr_bpf_rule rule)
{
	const uint64_t key = pfr_bpf_rule_key(scope->space, address);
	bool is_new;
	struct pfr_bpf_rule_entry *entry = entry_for(scope->table, key, &is_new);

	/* Address spaces with one digest have other code here, so no rule is safe for all of them.
	 */
	if (!is_new && entry->rule.word != rule.word && kind_of(entry->rule) != PFR_BPF_RULE_STOP)
		rule = dump_rule;
	if (!is_new && entry->rule.word == rule.word)
		return;

	const bool replaces_a_rule = entry->rule.word != 0;

	__atomic_store_n(&entry->rule.word, rule.word, __ATOMIC_RELAXED);
	__atomic_store_n(&entry->check, key ^ rule.word, __ATOMIC_RELAXED);
	if (replaces_a_rule)
		__atomic_add_fetch(&scope->table->revision, 1, __ATOMIC_RELEASE);
}

/* The walk is true as far as step `index`, whose rule is `rule`. */
static struct pfr_verdict end_at(size_t index, union pfr_bpf_rule rule)
{
	if (kind_of(rule) != PFR_BPF_RULE_STOP)
		return (struct pfr_verdict){ index + 1, PERFRING_STOP_MEMORY, true };
	/* As in the library's own walk, a return address that is in no mapping is no frame. */
	if (is_unmapped(rule) && index > 0)
		return (struct pfr_verdict){ index, PERFRING_STOP_UNMAPPED, false };
	return (struct pfr_verdict){ index + 1, (enum perfring_stop)rule.pc, false };
}

static struct pfr_verdict verdict_of_whole(const struct pfr_bpf_step *steps, size_t depth,
					   enum pfr_bpf_end end)
{
	if (end == PFR_BPF_END_NO_STACK || end == PFR_BPF_END_ROOT)
		return (struct pfr_verdict){ depth, PERFRING_STOP_ROOT, false };
	if (end == PFR_BPF_END_NO_RULE)
		return (struct pfr_verdict){ depth, PERFRING_STOP_NO_RULE, false };
	if (end == PFR_BPF_END_MEMORY || depth == 0)
		return (struct pfr_verdict){ depth, PERFRING_STOP_MEMORY, false };
	return end_at(depth - 1, steps[depth - 1].rule);
}

int pfr_bpf_rules_check(const struct pfr_rule_scope *scope, const struct pfr_bpf_step *steps,
			size_t depth, enum pfr_bpf_end end, struct pfr_verdict *verdict,
			struct perfring_error *error)
{
	for (size_t i = 0; i < depth; i++) {
		union pfr_bpf_rule rule;
		const int ret = present_rule(scope, steps[i].address, i > 0, &rule, error);

		if (ret < 0)
			return ret;
		if (rule.word == steps[i].rule.word && i + 1 < depth)
			continue;
		if (rule.word == steps[i].rule.word && kind_of(rule) != PFR_BPF_RULE_STOP)
			break;
		/* With an unknown leaf, it is the process that we do not know, and not its code. */
		if (i > 0 || !is_unmapped(rule))
			install(scope, steps[i].address, rule);
		*verdict = end_at(i, rule);
		return 0;
	}
	*verdict = verdict_of_whole(steps, depth, end);
	return 0;
}

int pfr_bpf_rules_learn(const struct pfr_rule_scope *scope,
			const struct perfring_callchain *callchain, struct perfring_error *error)
{
	bool in_call = false;

	for (size_t i = 0; i < callchain->count; i++) {
		const uint64_t address = callchain->entries[i] - in_call;
		union pfr_bpf_rule rule;

		if (callchain->entries[i] >= PERF_CONTEXT_MAX)
			continue;

		const int ret = present_rule(scope, address, in_call, &rule, error);

		if (ret < 0 || is_unmapped(rule))
			return ret;
		install(scope, address, rule);
		/* The kernel's walk never gets past this frame. */
		if (kind_of(rule) == PFR_BPF_RULE_DUMP)
			break;
		in_call = true;
	}
	return 0;
}
