// SPDX-License-Identifier: MIT
/* Kernel, module and BPF symbols, from kallsyms and from KSYMBOL records. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "stack/system.h"

/* kallsyms has no sizes. Outside the core, the last symbol of a module has no neighbour to end it.
 */
#define CORE_FUNCTION_LIMIT (1U << 20)
#define LOADED_FUNCTION_LIMIT 16384U
#define RELOAD_AFTER_NS (10 * PFR_SECOND)
#define KERNEL_DEPTH_LIMIT 128

enum kind {
	BOUNDARY, /* data, or the end of a section */
	MARKER,	  /* such as __sched_text_start */
	FUNCTION,
};

static const char core_name[] = "[kernel.kallsyms]";

int pfr_kernel_update(struct pfr_kernel *kernel, const struct perfring_record *record)
{
	const bool announced = record->type == PERF_RECORD_KSYMBOL;
	const char *name = announced ? record->ksymbol.name : record->mmap.filename;
	struct pfr_symbols *symbols = announced ? &kernel->announced : &kernel->recorded;
	struct pfr_range range = { .start = record->ksymbol.addr, .size = record->ksymbol.len };

	/* Code that went keeps its name, for the samples from before. */
	if (announced && record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return 0;
	/* The core's mapping has a symbol's name after its own, and that symbol's address as
	 * offset. */
	if (!announced)
		range = (struct pfr_range){ .start =
						    strncmp(name, core_name, strlen(core_name)) == 0
							    ? record->mmap.pgoff
							    : record->mmap.addr };
	symbols->loaded = false;
	return pfr_symbols_add(symbols, range, name, strlen(name), "") ? 0 : -ENOMEM;
}

void pfr_kernel_free(struct pfr_kernel *kernel)
{
	pfr_symbols_free(&kernel->symbols);
	pfr_symbols_free(&kernel->announced);
	pfr_symbols_free(&kernel->recorded);
	pfr_table_free(&kernel->places);
}

static ssize_t read_proc(const char *name, char **text)
{
	const int fd = pfr_open(O_RDONLY, "%s/%s", pfr_procfs(), name);
	const ssize_t size = fd < 0 ? fd : pfr_read_all(fd, PFR_TABLE_LIMIT, text);

	pfr_close(fd);
	return size;
}

static enum kind kind_of(char type, const char *name)
{
	if (type != 't' && type != 'T' && type != 'w' && type != 'W')
		return BOUNDARY;
	if (name[0] != '_' || strncmp(name, "__pfx_", 6) == 0)
		return FUNCTION;
	if (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
		return BOUNDARY;
	return strstr(name, "text_start") || strstr(name, "text_end") ||
			       strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0
		       ? MARKER
		       : FUNCTION;
}

/* Lower-case hex up to a space. strtoull would be half the cost of parsing kallsyms. */
static uint64_t read_address(char **text)
{
	uint64_t address = 0;

	for (; **text >= '0'; ++*text)
		address = address << 4 | (uint64_t)((**text & 15) + 9 * (**text >> 6));
	return address;
}

/* Which of the symbols in kallsyms were where they are now when the records were written. */
struct validity {
	bool core, modules, others;
};

/* BPF programs and the kernel's own trampolines are tagged like modules. */
static bool is_module(const char *tag)
{
	return strncmp(tag, "[bpf]", 5) != 0 && strncmp(tag, "[__", 3) != 0;
}

/* Each line is "ADDRESS TYPE NAME", then a tab and "[MODULE]" outside the core. */
static bool parse(struct pfr_symbols *symbols, struct validity valid)
{
	char *const text = symbols->names.items;

	for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
		char *rest = line;
		struct pfr_range symbol = { .start = read_address(&rest), .open_ended = true };

		/* Addresses are 0 for those who may not see them. */
		if (symbol.start == 0 || end - rest < 4)
			continue;

		char *name = rest + 3, *tab = memchr(name, '\t', (size_t)(end - name));

		*(tab ? tab : end) = '\0';
		if (tab && !(is_module(tab + 1) ? valid.modules : valid.others))
			continue;
		symbol.size = tab ? LOADED_FUNCTION_LIMIT : CORE_FUNCTION_LIMIT;
		symbol.value = (uint32_t)(name - text);
		symbol.kind = (uint8_t)kind_of(rest[1], name);
		if (!PFR_VECTOR_PUSH(&symbols->ranges, symbol))
			return false;
	}
	return pfr_ranges_sort(&symbols->ranges);
}

/* Whether /proc/modules has the module at `path`, such as "[kvm]" or "/lib/kvm-amd.ko", there. */
static bool is_loaded_at(const char *modules, const char *path, uint64_t address)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path + (*path == '[');
	char place[24];

	snprintf(place, sizeof(place), " 0x%0*" PRIx64, address > UINT32_MAX ? 16 : 8, address);

	const char *line = strstr(modules, place);

	while (line && line > modules && line[-1] != '\n')
		line--;
	for (; line && *line != ' '; line++, name++)
		if (*line != (*name == '-' ? '_' : *name))
			return false;
	return line && (*name == '.' || *name == ']');
}

static bool is_listed_at(const char *kallsyms, const char *name, uint64_t address)
{
	char ending[160];

	snprintf(ending, sizeof(ending), " %s\n", name);

	const char *line = strstr(kallsyms, ending);

	while (line && line > kallsyms && line[-1] != '\n')
		line--;
	return line && address != 0 && strtoull(line, NULL, 16) == address;
}

/* perf records no boot id, so there the addresses that it noted have to be today's. */
static int judge(struct validity *valid, const struct pfr_kernel *kernel,
		 const struct pfr_trust *trust, const char *kallsyms)
{
	char *modules = NULL;
	size_t matching = 0, differing = 0;

	*valid = (struct validity){ trust->same_boot, trust->same_boot, !trust->origin };
	if (trust->same_boot)
		return 0;

	const int result = pfr_shortage((int)read_proc("modules", &modules));

	PFR_FOR_EACH(mapping, &kernel->recorded.ranges) {
		const char *name = pfr_symbol_name(&kernel->recorded, mapping);

		if (strncmp(name, core_name, strlen(core_name)) == 0)
			valid->core =
				is_listed_at(kallsyms, name + strlen(core_name), mapping->start);
		else if (modules && is_loaded_at(modules, name, mapping->start))
			matching++;
		else
			differing += strstr(name, ".ko") || *name == '[';
	}
	valid->modules = matching > 0 && differing == 0;
	free(modules);
	return result;
}

static int load(struct pfr_kernel *kernel, const struct pfr_trust *trust)
{
	struct pfr_symbols *symbols = &kernel->symbols;
	struct validity valid = { 0 };

	pfr_symbols_free(symbols);
	pfr_table_free(&kernel->places);

	const ssize_t size = trust->same_kernel ? read_proc("kallsyms", &symbols->names.items) : 0;
	int result = size > 0 ? judge(&valid, kernel, trust, symbols->names.items)
			      : pfr_shortage((int)size);

	if (result == 0 && valid.core && !parse(symbols, valid))
		result = -ENOMEM;
	if (result < 0 || symbols->ranges.count == 0)
		pfr_symbols_free(symbols);
	symbols->loaded = result == 0;
	kernel->loaded_at = pfr_now();
	return result;
}

/* For an address or a name that is missing: a module may have come since. */
static bool is_due(const struct pfr_kernel *kernel, const struct pfr_trust *trust)
{
	return !trust->origin && kernel->symbols.ranges.count > 0 &&
	       pfr_now() - kernel->loaded_at > RELOAD_AFTER_NS;
}

static const char *listed_name(const struct pfr_symbols *symbols, uint64_t address)
{
	const struct pfr_range *best = NULL;

	for (const struct pfr_range *next = NULL;
	     (next = pfr_ranges_find(&symbols->ranges, address, next));)
		if (!best || next->kind > best->kind ||
		    (next->kind == best->kind &&
		     pfr_alias_is_better(pfr_symbol_name(symbols, next),
					 pfr_symbol_name(symbols, best))))
			best = next;
	if (!best || best->kind == BOUNDARY)
		return NULL;

	/*
	 * A callchain does not say which of its addresses were interrupted, so one at the start of
	 * a function is taken for a call just before it, in the padding that has this prefix.
	 */
	const char *name = pfr_symbol_name(symbols, best);

	return strncmp(name, "__pfx_", 6) == 0 ? name + 6 : name;
}

int pfr_kernel_name(struct pfr_kernel *kernel, const struct pfr_trust *trust, uint64_t address,
		    const char **name)
{
	struct pfr_symbols *announced = &kernel->announced;

	*name = NULL;
	if (!announced->loaded && !(announced->loaded = pfr_ranges_sort(&announced->ranges)))
		return -ENOMEM;
	for (const struct pfr_range *next = NULL;
	     (next = pfr_ranges_find(&announced->ranges, address, next));) {
		kernel->announced_named = true;
		/* Two programs have had this address, and a frame does not say when it was seen. */
		if (*name && strcmp(*name, pfr_symbol_name(announced, next)) != 0) {
			*name = NULL;
			return 0;
		}
		*name = pfr_symbol_name(announced, next);
	}
	if (!*name)
		*name = listed_name(&kernel->symbols, address);
	if (*name || (kernel->symbols.loaded && !is_due(kernel, trust)))
		return 0;

	const int result = load(kernel, trust);

	*name = listed_name(&kernel->symbols, address);
	return result;
}

/* The frame for "NAME+0xOFFSET/0xSIZE" or "NAME", or 0. Sizes tell apart functions of one name. */
static perfring_frame place_of(const struct pfr_symbols *symbols, const char *text)
{
	const size_t length = strcspn(text, "+");
	const struct pfr_range *found = NULL;
	uint64_t offset = 1, size = 0;

	sscanf(text + length, "+%" SCNx64 "/%" SCNx64, &offset, &size);
	for (int pass = 0; pass < 2 && !found; pass++) {
		PFR_FOR_EACH(symbol, &symbols->ranges) {
			const char *name = pfr_symbol_name(symbols, symbol);

			if ((pass == 0 ? symbol->size == size : symbol->size >= offset) &&
			    strncmp(name, text, length) == 0 && name[length] == '\0') {
				found = symbol;
				break;
			}
		}
	}
	return found ? pfr_frame(PERFRING_MODE_KERNEL, found->start + PFR_MAX(offset, 1U) - 1) : 0;
}

int pfr_kernel_stack(struct pfr_kernel *kernel, const struct pfr_trust *trust,
		     const struct pfr_blocked *task, perfring_frame *frames)
{
	char text[8192], *rest;
	int depth = 0, result = kernel->symbols.loaded ? 0 : load(kernel, trust);

	if (kernel->symbols.ranges.count == 0)
		return result;
	result = pfr_shortage(pfr_blocked_kernel_stack(task, text, sizeof(text)));
	for (char *line = strtok_r(text, "\n", &rest);
	     line && result == 0 && depth < KERNEL_DEPTH_LIMIT;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (line[0] == '[' && strchr(line, ' '))
			line = strchr(line, ' ') + 1;

		const size_t known = kernel->places.count;
		perfring_frame *frame = pfr_table_insert(
			&kernel->places, pfr_hash(line, strlen(line), 0), sizeof(*frame));

		if (!frame)
			return -ENOMEM;
		if (kernel->places.count > known)
			*frame = place_of(&kernel->symbols, line);
		if (*frame)
			frames[depth++] = *frame;
		else if (strchr(line, '+') && is_due(kernel, trust))
			kernel->symbols.loaded = false;
	}
	return result < 0 ? result : depth;
}
