// SPDX-License-Identifier: MIT
#include "unwind/rules.h"

#include <string.h>

#define ROW_CACHE_BITS 6
/* The most bytes in the stub at a program's entry point. */
#define ENTRY_STUB_SIZE 64
/* No frame of the dynamic loader is larger. */
#define RESOLVER_FRAME_LIMIT 4096

struct pfr_cached_row {
	perfring_frame frame;
	struct pfr_row row;
};

struct frame_size {
	uint32_t size;
	bool is_certain;
};

struct pfr_rules *pfr_rules_new(const struct pfr_modules *modules, struct pfr_locator *locator)
{
	struct pfr_rules *rules = calloc(1, sizeof(*rules));

	if (!rules)
		return NULL;
	rules->modules = modules;
	rules->locator = locator;
	return rules;
}

void pfr_rules_free(struct pfr_rules *rules)
{
	if (!rules)
		return;
	pfr_table_free(&rules->by_frame);
	pfr_table_free(&rules->frame_sizes);
	free(rules->rows);
	free(rules);
}

void pfr_rules_refresh(struct pfr_rules *rules)
{
	const uint64_t revision = pfr_modules_revision(rules->modules);

	if (revision == rules->revision)
		return;
	rules->revision = revision;
	pfr_table_free(&rules->by_frame);
	pfr_table_free(&rules->frame_sizes);
	memset(rules->seen, 0, sizeof(rules->seen));
}

/* Rows. The functions that find one return 1, or 0 if there is none. */

/* A frame in an image. */
struct code {
	perfring_frame frame;
	bool in_call;
	struct pfr_image *image;
	uint64_t address;
};

/* Returns false if the frame's file is missing, or is for another architecture. */
static bool find_code(const struct pfr_rules *rules, const struct pfr_arch *arch,
		      perfring_frame frame, bool in_call, struct code *code)
{
	code->frame = frame;
	code->in_call = in_call;
	code->image = pfr_modules_image(rules->modules, frame, &code->address);
	return code->image && pfr_image_machine(code->image) == arch->machine;
}

static bool is_entered_by_calls(const struct pfr_image *image, const struct pfr_range *symbol)
{
	return symbol->kind != PFR_BINDING_LABEL &&
	       !strstr(pfr_symbol_name(pfr_image_symbols(image), symbol), ".cold");
}

static int row_from_instructions(const struct pfr_rules *rules, const struct pfr_arch *arch,
				 const struct code *code, struct pfr_row *row)
{
	const uint64_t entry = pfr_image_entry(code->image);
	const struct pfr_range *symbol;
	int ret = pfr_modules_reopen(rules->modules, code->frame);

	if (ret < 0)
		return ret;
	ret = pfr_image_symbol(code->image, code->address, &symbol);
	if (ret < 0 || !pfr_image_readable(code->image))
		return ret;
	if (symbol && !is_entered_by_calls(code->image, symbol))
		symbol = NULL;
	ret = arch->instructions->row(code->image, symbol, code->address, code->in_call, row);
	if (ret < 0)
		return ret;
	if (symbol) {
		row->function = symbol->start;
		row->function_end = symbol->start + symbol->size;
	}
	/* The stub at a program's entry point never returns, and may have lost its symbol. */
	if (ret == 0 && entry != 0 && code->address - entry < ENTRY_STUB_SIZE) {
		row->registers[row->return_register].kind = PFR_PLACE_UNDEFINED;
		return 1;
	}
	return ret;
}

/*
 * The table of glibc's lazy binding on arm64 leaves out the 16 bytes that the PLT pushed. It shows
 * by its return address being above the CFA, from the second instruction on.
 */
static bool is_arm64_resolver(const struct code *code, const struct pfr_row *row)
{
	struct pfr_place link = row->registers[PFR_ARM64_LR];
	struct pfr_row second;

	if (row->cfa.kind != PFR_PLACE_IN_REGISTER || row->cfa.value > RESOLVER_FRAME_LIMIT)
		return false;
	if (code->address == row->function &&
	    pfr_cfi_row(code->image, code->address + 4, &second) > 0)
		link = second.registers[PFR_ARM64_LR];
	return link.kind == PFR_PLACE_AT_OFFSET && link.value == 8;
}

static void mend_arm64_resolver(struct pfr_row *row)
{
	row->cfa.value += 16;
	for (size_t i = 0; i < PFR_REGISTERS; i++) {
		struct pfr_place *place = &row->registers[i];

		if (place->kind == PFR_PLACE_AT_OFFSET && place->value > -RESOLVER_FRAME_LIMIT)
			place->value -= 16;
	}
}

static int find_row(const struct pfr_rules *rules, const struct pfr_arch *arch,
		    const struct code *code, struct pfr_row *row)
{
	const int found = pfr_cfi_row(code->image, code->address, row);

	if (found == 0)
		return row_from_instructions(rules, arch, code, row);
	if (found < 0 || arch->machine != EM_AARCH64)
		return found;
	/* Some arm64 vDSOs mark their trampoline, but describe only its frame record. */
	if (row->signal)
		return row_from_instructions(rules, arch, code, row);
	if (is_arm64_resolver(code, row))
		mend_arm64_resolver(row);
	return 1;
}

int pfr_rules_row(struct pfr_rules *rules, const struct pfr_arch *arch, perfring_frame frame,
		  bool in_call, const struct pfr_row **row)
{
	*row = NULL;
	if (!rules->rows)
		rules->rows = calloc(1U << ROW_CACHE_BITS, sizeof(*rules->rows));
	if (!rules->rows)
		return -ENOMEM;

	struct pfr_cached_row *slot =
		&rules->rows[frame * 0x9e3779b97f4a7c15ULL >> (64 - ROW_CACHE_BITS)];

	if (slot->frame != frame) {
		struct code code;

		if (!find_code(rules, arch, frame, in_call, &code))
			return 0;
		slot->frame = 0;

		const int found = find_row(rules, arch, &code, &slot->row);

		if (found <= 0)
			return found;
		slot->frame = frame;
	}
	*row = &slot->row;
	return 0;
}

/* Rules. */

/* On both architectures, a frame pointer leads to the caller's, with the return address above it.
 */
static const struct pfr_rule chain_rule = {
	.cfa = 16, .pc = -8, .fp = -16, .kind = PFR_RULE_CHAIN
};

static struct pfr_rule stop_rule(enum perfring_stop stop)
{
	return (struct pfr_rule){ .kind = PFR_RULE_STOP, .cfa = (int32_t)stop };
}

/* Whether a rule's offset can stand for `place`. */
static bool is_simple_place(struct pfr_place place)
{
	return place.kind == PFR_PLACE_SAME ||
	       (place.kind == PFR_PLACE_AT_OFFSET && place.value != 0);
}

static bool is_simple_row(const struct pfr_arch *arch, const struct pfr_row *row)
{
	if (row->cfa.kind != PFR_PLACE_IN_REGISTER)
		return false;
	if (row->cfa.base != arch->sp && row->cfa.base != arch->fp)
		return false;
	if (row->registers[arch->sp].kind != PFR_PLACE_SAME || row->return_register != arch->link)
		return false;
	return is_simple_place(row->registers[arch->link]) &&
	       is_simple_place(row->registers[arch->fp]);
}

static struct pfr_rule rule_for_row(const struct pfr_arch *arch, const struct pfr_row *row)
{
	if (row->signal)
		return (struct pfr_rule){ .kind = PFR_RULE_SIGNAL };
	if (row->registers[row->return_register].kind == PFR_PLACE_UNDEFINED)
		return stop_rule(PERFRING_STOP_ROOT);
	if (!is_simple_row(arch, row))
		return (struct pfr_rule){ .kind = PFR_RULE_ROW };
	return (struct pfr_rule){
		.cfa = row->cfa.value,
		.pc = row->registers[arch->link].value,
		.fp = row->registers[arch->fp].value,
		.kind = row->cfa.base == arch->sp ? PFR_RULE_FROM_SP : PFR_RULE_FROM_FP,
	};
}

/*
 * These functions of Go's runtime move to the thread's own stack, and their tables do not say so.
 * What lies above them there is left from earlier calls.
 */
static const struct {
	const char *name;
	enum perfring_stop stop;
} stack_switches[] = {
	/* These two never return: they put their goroutine aside. */
	{ "runtime.mcall", PERFRING_STOP_ROOT },
	{ "runtime.morestack.abi0", PERFRING_STOP_ROOT },
	{ "runtime.systemstack.abi0", PERFRING_STOP_NO_RULE },
	{ "runtime.asmcgocall.abi0", PERFRING_STOP_NO_RULE },
};

/* Returns 1 and gives a rule that stops, if `code` is in one of them. */
static int rule_for_stack_switch(const struct pfr_rules *rules, const struct code *code,
				 struct pfr_rule *rule)
{
	const struct pfr_range *symbol;
	int ret = pfr_modules_reopen(rules->modules, code->frame);

	if (ret < 0)
		return ret;
	ret = pfr_image_symbol(code->image, code->address, &symbol);
	if (ret < 0 || !symbol)
		return ret;

	const char *name = pfr_symbol_name(pfr_image_symbols(code->image), symbol);

	for (size_t i = 0; i < PFR_COUNT(stack_switches); i++) {
		if (strcmp(name, stack_switches[i].name) != 0)
			continue;
		/* Outside a call, it may not have left its caller yet. */
		*rule = stop_rule(code->in_call ? stack_switches[i].stop : PERFRING_STOP_NO_RULE);
		return 1;
	}
	return 0;
}

static int work_out_rule(const struct pfr_rules *rules, const struct pfr_arch *arch,
			 perfring_frame frame, bool in_call, struct pfr_rule *rule)
{
	struct code code;
	struct pfr_row row;

	if (!find_code(rules, arch, frame, in_call, &code)) {
		if (code.image)
			*rule = stop_rule(PERFRING_STOP_ARCHITECTURE);
		else if (pfr_modules_find(rules->modules, frame)->kind->image)
			*rule = stop_rule(PERFRING_STOP_NO_FILE);
		else
			*rule = chain_rule;
		return 0;
	}

	row.is_from_eh_frame = false;

	const int found = find_row(rules, arch, &code, &row);

	if (found < 0)
		return found;

	/* Go writes no .eh_frame, so most code is spared the search for its symbol. */
	const int ret = row.is_from_eh_frame ? 0 : rule_for_stack_switch(rules, &code, rule);

	if (ret != 0)
		return PFR_MIN(ret, 0);
	if (found)
		*rule = rule_for_row(arch, &row);
	else if (pfr_image_readable(code.image))
		*rule = chain_rule;
	else
		*rule = stop_rule(PERFRING_STOP_NO_FILE);
	return 0;
}

int pfr_rules_learn(struct pfr_rules *rules, const struct pfr_arch *arch, perfring_frame frame,
		    bool in_call, const struct pfr_rule **rule)
{
	struct pfr_rule found;

	/* These are not kept, since they would outlive their processes. */
	if (pfr_frame_is_provisional(frame)) {
		*rule = &chain_rule;
		return 0;
	}

	const int ret = work_out_rule(rules, arch, frame, in_call, &found);

	if (ret < 0)
		return ret;

	struct pfr_rule *slot = pfr_table_insert(&rules->by_frame, frame, sizeof(*slot));

	if (!slot)
		return -ENOMEM;
	*slot = found;
	*rule = slot;
	return 0;
}

/* Frame sizes. */

static int work_out_frame_size(struct pfr_rules *rules, const struct pfr_arch *arch,
			       const struct code *code, uint32_t *size)
{
	const struct pfr_row *row;
	int ret = pfr_rules_row(rules, arch, code->frame, code->in_call, &row);

	if (ret < 0 || !row || !row->function)
		return ret;

	const struct pfr_function function = { row->function, row->function_end };

	ret = pfr_modules_reopen(rules->modules, code->frame);
	if (ret < 0 || !pfr_image_readable(code->image))
		return ret;
	return arch->instructions->frame_size(code->image, function, code->address, size);
}

int pfr_rules_frame_size(struct pfr_rules *rules, const struct pfr_arch *arch, perfring_frame frame,
			 bool in_call, uint32_t *size)
{
	struct frame_size *known = pfr_table_find(&rules->frame_sizes, frame);
	struct code code;

	*size = 0;
	if (known) {
		*size = known->size;
		return known->is_certain;
	}
	if (!find_code(rules, arch, frame, in_call, &code))
		return 0;

	const int is_certain = work_out_frame_size(rules, arch, &code, size);

	if (is_certain < 0)
		return is_certain;
	known = pfr_table_insert(&rules->frame_sizes, frame, sizeof(*known));
	if (!known)
		return -ENOMEM;
	*known = (struct frame_size){ *size, is_certain };
	return is_certain;
}
