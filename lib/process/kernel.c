// SPDX-License-Identifier: MIT
#include "process/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "image/kallsyms.h"
#include "process/kallsyms.h"
#include "process/text.h"

#define RELOAD_AFTER (10 * PFR_SECOND)
#define KERNEL_DEPTH_LIMIT 128U

struct kernel {
	struct pfr_module module;
	struct pfr_modules *modules;
	const struct pfr_trust *trust;
	const struct pfr_search *search;

	struct pfr_symbols listed; /* by kallsyms */
	bool is_loaded;
	uint64_t loaded_at;
	struct pfr_table frames_by_line; /* by the hash of a line of /proc/PID/stack */

	struct pfr_symbols announced; /* by KSYMBOL records */
	bool announced_are_sorted;
	bool announced_gave_names;

	struct pfr_symbols recorded; /* a recording's mappings */
};

static struct kernel *kernel_of(struct pfr_module *module)
{
	return (struct kernel *)module;
}

static int add_range(struct pfr_symbols *symbols, struct pfr_range range, const char *name)
{
	return pfr_symbols_add(symbols, range, name, strlen(name), "") ? 0 : -ENOMEM;
}

int pfr_kernel_announce(struct pfr_module *module, const struct perfring_ksymbol *symbol)
{
	struct kernel *kernel = kernel_of(module);
	const struct pfr_range range = { .start = symbol->addr, .size = symbol->len };

	/* Code that has gone keeps its name, for the samples from before. */
	if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return 0;
	/* The new code may be where some that was named has been. */
	if (kernel->announced_gave_names)
		pfr_modules_revise(kernel->modules);
	kernel->announced_gave_names = false;
	kernel->announced_are_sorted = false;
	return add_range(&kernel->announced, range, symbol->name);
}

int pfr_kernel_map(struct pfr_module *module, const struct perfring_mmap *map)
{
	/* The core's mapping has a symbol's name after its own, and that symbol's address as
	 * offset. */
	const bool is_core = pfr_starts_with(map->filename, PFR_KERNEL_NAME);
	const struct pfr_range range = { .start = is_core ? map->pgoff : map->addr };

	return add_range(&kernel_of(module)->recorded, range, map->filename);
}

static int load(struct kernel *kernel)
{
	pfr_symbols_free(&kernel->listed);
	pfr_table_free(&kernel->frames_by_line);

	const int ret = pfr_kernel_symbols_load(&kernel->listed, &kernel->recorded, kernel->trust,
						kernel->search);

	kernel->is_loaded = ret == 0;
	kernel->loaded_at = pfr_now();
	return ret;
}

/* Whether a symbol that is missing may be in a kernel module that has come since the last load. */
static bool may_be_outdated(const struct kernel *kernel)
{
	return !kernel->trust->is_recording && kernel->listed.ranges.count > 0 &&
	       pfr_now() - kernel->loaded_at > RELOAD_AFTER;
}

static struct pfr_name name_of(const struct pfr_symbols *symbols, const struct pfr_range *symbol)
{
	return (struct pfr_name){ .text = pfr_symbol_name(symbols, symbol),
				  .start = symbol->start,
				  .size = symbol->size };
}

/* Returns whether a KSYMBOL record covers `address`. */
static bool name_announced(const struct kernel *kernel, uint64_t address, struct pfr_name *name)
{
	const struct pfr_symbols *announced = &kernel->announced;
	const struct pfr_range *first = pfr_ranges_find(&announced->ranges, address, NULL);

	if (!first)
		return false;
	/* If two programs have had this address, a frame does not say which of them it was in. */
	for (const struct pfr_range *next = first;
	     (next = pfr_ranges_find(&announced->ranges, address, next));)
		if (strcmp(pfr_symbol_name(announced, first), pfr_symbol_name(announced, next)) !=
		    0)
			return true;
	*name = name_of(announced, first);
	return true;
}

static int kernel_name(struct pfr_module *module, perfring_frame frame, struct pfr_name *name)
{
	struct kernel *kernel = kernel_of(module);
	const uint64_t address = pfr_module_plain_address(module, frame);

	if (!kernel->announced_are_sorted && !pfr_ranges_sort(&kernel->announced.ranges))
		return -ENOMEM;
	kernel->announced_are_sorted = true;
	if (name_announced(kernel, address, name)) {
		kernel->announced_gave_names = true;
		return 0;
	}

	const struct pfr_range *symbol = pfr_kernel_symbols_find(&kernel->listed, address);

	if (!symbol && (!kernel->is_loaded || may_be_outdated(kernel))) {
		const int ret = load(kernel);

		if (ret < 0)
			return ret;
		symbol = pfr_kernel_symbols_find(&kernel->listed, address);
	}
	if (symbol)
		*name = name_of(&kernel->listed, symbol);
	return 0;
}

static void kernel_free(struct pfr_module *module)
{
	struct kernel *kernel = kernel_of(module);

	pfr_symbols_free(&kernel->listed);
	pfr_symbols_free(&kernel->announced);
	pfr_symbols_free(&kernel->recorded);
	pfr_table_free(&kernel->frames_by_line);
	free(kernel);
}

static const struct pfr_module_kind kernel_kind = {
	.id = PERFRING_MODULE_KERNEL,
	.free = kernel_free,
	.offset = pfr_module_plain_address,
	.name = kernel_name,
};

struct pfr_module *pfr_kernel_new(struct pfr_modules *modules, const struct pfr_trust *trust,
				  const struct pfr_search *search)
{
	struct kernel *kernel = malloc(sizeof(*kernel));

	if (!kernel)
		return NULL;
	*kernel = (struct kernel){
		.module = { .kind = &kernel_kind, .path = "[kernel]" },
		.modules = modules,
		.trust = trust,
		.search = search,
	};
	return &kernel->module;
}

/* Returns the frame for "NAME+0xOFFSET/0xSIZE" or "NAME", or 0 if there is no such symbol. */
static perfring_frame parse_frame(const struct pfr_symbols *symbols, const char *line)
{
	const size_t length = strcspn(line, "+");
	const struct pfr_range *found = NULL;
	uint64_t offset = 0, size = 0;

	sscanf(line + length, "+%" SCNx64 "/%" SCNx64, &offset, &size);
	PFR_FOR_EACH(symbol, &symbols->ranges) {
		const char *name = pfr_symbol_name(symbols, symbol);

		if (symbol->size < offset || name[0] != line[0] ||
		    strncmp(name, line, length) != 0 || name[length] != '\0')
			continue;
		/* The size tells apart functions of one name. */
		if (!found || symbol->size == size)
			found = symbol;
		if (size == 0 || symbol->size == size)
			break;
	}
	if (!found)
		return 0;
	/* The offset is that of a return address. */
	return pfr_frame(PERFRING_MODE_KERNEL, found->start + (offset > 0 ? offset - 1 : 0));
}

static int append_line(struct kernel *kernel, const char *line, struct pfr_frames *frames)
{
	const char *space = strchr(line, ' ');

	/* A line starts with "[<0>] ", where the address used to be. */
	if (line[0] == '[' && space)
		line = space + 1;

	const uint64_t key = pfr_hash(line, strlen(line), 0);
	perfring_frame *frame = pfr_table_find(&kernel->frames_by_line, key);

	if (!frame) {
		frame = pfr_table_insert(&kernel->frames_by_line, key, sizeof(*frame));
		if (!frame)
			return -ENOMEM;
		*frame = parse_frame(&kernel->listed, line);
	}
	if (*frame)
		frames->items[frames->depth++] = *frame;
	else if (strchr(line, '+') && may_be_outdated(kernel))
		kernel->is_loaded = false;
	return 0;
}

int pfr_kernel_stack(struct pfr_module *module, const struct pfr_blocked *task,
		     struct pfr_frames *frames)
{
	struct kernel *kernel = kernel_of(module);
	char text[8192], *rest;
	int ret = kernel->is_loaded ? 0 : load(kernel);

	if (ret < 0 || kernel->listed.ranges.count == 0)
		return ret;
	ret = pfr_blocked_kernel_stack(task, text, sizeof(text));
	if (ret < 0)
		return pfr_shortage(ret);
	for (const char *line = strtok_r(text, "\n", &rest);
	     line && frames->depth < KERNEL_DEPTH_LIMIT; line = strtok_r(NULL, "\n", &rest)) {
		ret = append_line(kernel, line, frames);
		if (ret < 0)
			return ret;
	}
	return 0;
}
