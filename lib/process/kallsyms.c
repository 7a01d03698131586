// SPDX-License-Identifier: MIT
#include "process/kallsyms.h"

#include <string.h>

#include "image/kallsyms.h"
#include "process/text.h"

/* kallsyms has no sizes, and the last symbol of a module has no neighbour to end it. */
#define CORE_FUNCTION_LIMIT (1U << 20)
#define LOADED_FUNCTION_LIMIT 16384U

/* The padding before a function has the function's name after this. */
#define PADDING_PREFIX "__pfx_"

/* Of several symbols at one address, the one that comes last here wins. */
enum symbol_kind {
	BOUNDARY, /* data, or the end of a section */
	MARKER,	  /* such as __sched_text_start */
	FUNCTION,
};

/* Which symbols of a kallsyms file apply to the records. */
struct selection {
	bool core, modules, others;
	uint64_t shift; /* to add to their addresses */
};

static enum symbol_kind kind_of(char type, const char *name)
{
	if (type != 't' && type != 'T' && type != 'w' && type != 'W')
		return BOUNDARY;
	if (name[0] != '_' || pfr_starts_with(name, PADDING_PREFIX))
		return FUNCTION;
	if (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
		return BOUNDARY;
	if (strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0)
		return MARKER;
	return strstr(name, "text_start") || strstr(name, "text_end") ? MARKER : FUNCTION;
}

static bool is_selected(const struct pfr_kallsym *symbol, struct selection selection)
{
	if (symbol->address == 0)
		return false;
	if (!symbol->module)
		return true;
	/* BPF programs and the kernel's own trampolines are tagged like modules. */
	if (pfr_starts_with(symbol->module, "[bpf]") || pfr_starts_with(symbol->module, "[__"))
		return selection.others;
	return selection.modules;
}

/* Takes over `text`, in which the names stay. */
static int parse(struct pfr_symbols *symbols, char *text, struct selection selection)
{
	const char *rest = text;
	struct pfr_kallsym symbol;

	symbols->names.items = text;
	while (pfr_kallsyms_next(&rest, &symbol)) {
		if (!is_selected(&symbol, selection))
			continue;

		const size_t name = (size_t)(symbol.name - text);

		text[name + symbol.name_length] = '\0';

		const struct pfr_range range = {
			.start = symbol.address + selection.shift,
			.size = symbol.module ? LOADED_FUNCTION_LIMIT : CORE_FUNCTION_LIMIT,
			.value = (uint32_t)name,
			.kind = (uint8_t)kind_of(symbol.type, symbol.name),
			.open_ended = true,
		};

		if (!PFR_VECTOR_PUSH(&symbols->ranges, range))
			return -ENOMEM;
	}
	return pfr_ranges_sort(&symbols->ranges) ? 0 : -ENOMEM;
}

/*
 * A recording notes the address of one symbol of the core. Gives how far that is from the same
 * symbol in `text`, and returns false if either lacks it.
 */
static bool find_shift(const struct pfr_symbols *recorded, const char *text, uint64_t *shift)
{
	PFR_FOR_EACH(mapping, &recorded->ranges) {
		const char *name = pfr_symbol_name(recorded, mapping);

		if (!pfr_starts_with(name, PFR_KERNEL_NAME))
			continue;

		const uint64_t listed = pfr_kallsyms_find(text, name + strlen(PFR_KERNEL_NAME));

		*shift = mapping->start - listed;
		return mapping->start != 0 && listed != 0;
	}
	return false;
}

/* Whether `path`, such as "[kvm_amd]" or "/lib/kvm-amd.ko.xz", is that of `module`. */
static bool is_path_of(const char *path, const struct pfr_loaded_module *module)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if (*name == '[')
		name++;
	for (size_t i = 0; i < module->name_length; i++)
		if (module->name[i] != (name[i] == '-' ? '_' : name[i]))
			return false;
	return name[module->name_length] == '.' || name[module->name_length] == ']';
}

static bool is_loaded_at(const char *modules, const char *path, uint64_t address)
{
	struct pfr_loaded_module module;

	while (pfr_modules_next(&modules, &module))
		if (module.address == address)
			return is_path_of(path, &module);
	return false;
}

static bool is_module_path(const char *path)
{
	return !pfr_starts_with(path, PFR_KERNEL_NAME) && (*path == '[' || strstr(path, ".ko"));
}

/* Returns 1 if the recording lists modules, and each of them is still where it was. */
static int modules_are_in_place(const struct pfr_symbols *recorded)
{
	char *modules;
	const ssize_t length = pfr_modules_read(&modules);
	bool in_place = false;

	if (length < 0)
		return pfr_shortage((int)length);
	PFR_FOR_EACH(mapping, &recorded->ranges) {
		const char *path = pfr_symbol_name(recorded, mapping);

		if (!is_module_path(path))
			continue;
		in_place = is_loaded_at(modules, path, mapping->start);
		if (!in_place)
			break;
	}
	free(modules);
	return in_place;
}

/* perf records no boot id, so there the addresses that it noted have to be today's. */
static int select_running(const struct pfr_symbols *recorded, const struct pfr_trust *trust,
			  const char *text, struct selection *selection)
{
	uint64_t shift;

	if (trust->same_boot) {
		*selection = (struct selection){ true, true, .others = !trust->is_recording };
		return 0;
	}
	if (!find_shift(recorded, text, &shift) || shift != 0)
		return 0;

	const int in_place = modules_are_in_place(recorded);

	if (in_place < 0)
		return in_place;
	*selection = (struct selection){ .core = true, .modules = in_place };
	return 0;
}

static int load_running(struct pfr_symbols *symbols, const struct pfr_symbols *recorded,
			const struct pfr_trust *trust)
{
	struct selection selection = { 0 };
	const char *first_name;
	uint64_t first_address;
	char *text;

	/* The whole file takes long to read, and is of no use to a caller who sees only zeros. */
	int ret = pfr_kallsyms_text_start(&first_name, &first_address);

	if (ret < 0 || (first_name && first_address == 0))
		return ret;

	const ssize_t length = pfr_kallsyms_read(&text);

	if (length < 0)
		return pfr_shortage((int)length);
	ret = select_running(recorded, trust, text, &selection);
	if (ret < 0 || !selection.core) {
		free(text);
		return ret;
	}
	return parse(symbols, text, selection);
}

/* The copy may be of another boot, in which the core was elsewhere as a whole. */
static int load_copy(struct pfr_symbols *symbols, const struct pfr_symbols *recorded,
		     const struct pfr_trust *trust, const struct pfr_search *search)
{
	const struct perfring_build_id id = pfr_trust_build_id(trust, PFR_KERNEL_NAME);
	struct selection selection = { .core = true };
	char *text;

	if (id.size == 0)
		return 0;

	const ssize_t length = pfr_search_kallsyms(search, &id, &text);

	if (length <= 0)
		return (int)length;
	if (!find_shift(recorded, text, &selection.shift)) {
		free(text);
		return 0;
	}
	return parse(symbols, text, selection);
}

int pfr_kernel_symbols_load(struct pfr_symbols *symbols, const struct pfr_symbols *recorded,
			    const struct pfr_trust *trust, const struct pfr_search *search)
{
	int ret = trust->same_kernel ? load_running(symbols, recorded, trust) : 0;

	if (ret >= 0 && symbols->ranges.count == 0) {
		pfr_symbols_free(symbols);
		ret = load_copy(symbols, recorded, trust, search);
	}
	if (ret < 0 || symbols->ranges.count == 0)
		pfr_symbols_free(symbols);
	return ret;
}

static bool is_better(const struct pfr_symbols *symbols, const struct pfr_range *symbol,
		      const struct pfr_range *other)
{
	if (symbol->kind != other->kind)
		return symbol->kind > other->kind;
	return pfr_alias_is_better(pfr_symbol_name(symbols, symbol),
				   pfr_symbol_name(symbols, other));
}

static const struct pfr_range *best_at(const struct pfr_symbols *symbols, uint64_t address)
{
	const struct pfr_range *best = NULL, *next = NULL;

	while ((next = pfr_ranges_find(&symbols->ranges, address, next)))
		if (!best || is_better(symbols, next, best))
			best = next;
	return best && best->kind != BOUNDARY ? best : NULL;
}

const struct pfr_range *pfr_kernel_symbols_find(const struct pfr_symbols *symbols, uint64_t address)
{
	const struct pfr_range *symbol = best_at(symbols, address);

	/*
	 * A callchain does not say which of its addresses were interrupted. One at the start of a
	 * function is taken for a return address, which puts its frame in the padding before it.
	 */
	if (symbol && pfr_starts_with(pfr_symbol_name(symbols, symbol), PADDING_PREFIX))
		return best_at(symbols, symbol->start + symbol->size);
	return symbol;
}
