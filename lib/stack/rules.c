// SPDX-License-Identifier: MIT
/* The rule for each frame: worked out from its row once, for every process that runs that code. */
#include "stack/unwind.h"

#define ROW_CACHE_BITS 6

struct pfr_row_cache {
	perfring_frame frame;
	struct pfr_row row;
};

static int row_from_code(struct pfr_unwind *unwind, perfring_frame frame, bool in_call,
			 struct pfr_row *row)
{
	const struct pfr_range *function = NULL;
	uint64_t address;
	struct pfr_image *image = pfr_image_of(unwind->system, frame, &address);
	int result = pfr_module_reopen(unwind->system, pfr_module_of(unwind->system, frame));

	if (result == 0)
		result = pfr_image_symbol(image, address, &function);
	if (result < 0 || !pfr_image_readable(image))
		return result;
	/* Neither of these is entered by a call. */
	if (function && (function->kind == PFR_BINDING_LABEL ||
			 strstr(pfr_symbol_name(&image->symbols, function), ".cold")))
		function = NULL;
	result = unwind->arch->row(image, function, address, in_call, row);
	/* The stub at a program's entry point never returns, and may have lost its symbol. */
	if (result == 0 && image->entry && address - image->entry < 64) {
		row->registers[row->return_register].kind = PFR_PLACE_UNDEFINED;
		return 1;
	}
	return result;
}

/*
 * The table of glibc's lazy binding on arm64 leaves out the 16 bytes that the PLT pushed. It shows
 * by its return address being above the CFA, from the second instruction on.
 */
static void mend_resolver(struct pfr_image *image, uint64_t address, struct pfr_row *row)
{
	struct pfr_row second;
	const struct pfr_place *link = &row->registers[PFR_ARM64_LR];

	if (address == row->function && pfr_cfi_row(image, address + 4, &second) > 0)
		link = &second.registers[PFR_ARM64_LR];
	if (link->kind != PFR_PLACE_AT_OFFSET || link->value != 8 || row->cfa.value > 4096 ||
	    row->cfa.kind != PFR_PLACE_IN_REGISTER)
		return;
	row->cfa.value += 16;
	for (size_t i = 0; i < PFR_REGISTERS; i++)
		if (row->registers[i].kind == PFR_PLACE_AT_OFFSET &&
		    row->registers[i].value > -4096)
			row->registers[i].value -= 16;
}

static bool find_row(struct pfr_unwind *unwind, perfring_frame frame, bool in_call,
		     struct pfr_row *row)
{
	uint64_t address;
	struct pfr_image *image = pfr_image_of(unwind->system, frame, &address);

	if (!image || image->machine != unwind->arch->machine)
		return false;

	int result = pfr_cfi_row(image, address, row);

	/* Some arm64 vDSOs mark their trampoline, but describe only its frame record. */
	if (result == 0 || (result > 0 && row->signal && image->machine == EM_AARCH64))
		result = row_from_code(unwind, frame, in_call, row);
	else if (result > 0 && image->machine == EM_AARCH64)
		mend_resolver(image, address, row);
	if (result < 0)
		unwind->system->shortage = result;
	return result > 0;
}

const struct pfr_row *pfr_row_of(struct pfr_unwind *unwind, perfring_frame frame, bool in_call)
{
	struct perfring_system *system = unwind->system;

	if (!system->rows)
		system->rows = calloc(1U << ROW_CACHE_BITS, sizeof(*system->rows));
	if (!system->rows) {
		system->shortage = -ENOMEM;
		return NULL;
	}

	struct pfr_row_cache *slot =
		&system->rows[frame * 0x9e3779b97f4a7c15ULL >> (64 - ROW_CACHE_BITS)];

	if (slot->frame != frame)
		slot->frame = find_row(unwind, frame, in_call, &slot->row) ? frame : 0;
	return slot->frame ? &slot->row : NULL;
}

static struct pfr_rule stop_rule(enum perfring_stop stop)
{
	return (struct pfr_rule){ .kind = PFR_RULE_STOP, .cfa = (int32_t)stop };
}

static bool is_plain(struct pfr_place place)
{
	return place.kind == PFR_PLACE_SAME ||
	       (place.kind == PFR_PLACE_AT_OFFSET && place.value != 0);
}

static struct pfr_rule simplify(const struct pfr_arch *arch, const struct pfr_row *row)
{
	const struct pfr_place pc = row->registers[row->return_register],
			       fp = row->registers[arch->fp];

	if (row->signal)
		return (struct pfr_rule){ .kind = PFR_RULE_SIGNAL };
	if (pc.kind == PFR_PLACE_UNDEFINED)
		return stop_rule(PERFRING_STOP_ROOT);
	if (row->cfa.kind != PFR_PLACE_IN_REGISTER ||
	    (row->cfa.base != arch->sp && row->cfa.base != arch->fp) ||
	    row->registers[arch->sp].kind != PFR_PLACE_SAME || row->return_register != arch->link ||
	    !is_plain(pc) || !is_plain(fp))
		return (struct pfr_rule){ .kind = PFR_RULE_ROW };
	return (struct pfr_rule){ row->cfa.value, pc.value, fp.value,
				  row->cfa.base == arch->sp ? PFR_RULE_FROM_SP : PFR_RULE_FROM_FP };
}

static struct pfr_rule work_out(struct pfr_unwind *unwind, perfring_frame frame, bool in_call)
{
	const struct pfr_rule chain = { 16, -8, -16, PFR_RULE_CHAIN };
	const struct pfr_module *module = pfr_module_of(unwind->system, frame);
	struct pfr_row row;

	if (module->jit)
		return chain;
	if (find_row(unwind, frame, in_call, &row))
		return simplify(unwind->arch, &row);
	if (!module->image || !pfr_image_readable(module->image))
		return stop_rule(PERFRING_STOP_NO_FILE);
	return module->image->machine == unwind->arch->machine
		       ? chain
		       : stop_rule(PERFRING_STOP_ARCHITECTURE);
}

struct pfr_rule pfr_rule_learn(struct pfr_unwind *unwind, perfring_frame frame, bool in_call)
{
	struct perfring_system *system = unwind->system;
	const struct pfr_rule rule = work_out(unwind, frame, in_call);
	struct pfr_rule *slot =
		system->shortage ? NULL : pfr_table_insert(&system->rules, frame, sizeof(rule));

	if (slot)
		return *slot = rule;
	if (!system->shortage)
		system->shortage = -ENOMEM;
	return stop_rule(PERFRING_STOP_NO_RULE);
}
