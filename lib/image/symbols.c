// SPDX-License-Identifier: MIT
/* Which symbol tables an image's names come from, and which symbol names an address. */
#include <string.h>

#include "image/elf.h"
#include "image/row.h"

bool pfr_symbols_add(struct pfr_symbols *symbols, struct pfr_range symbol, const char *name,
		     size_t length, const char *suffix)
{
	const size_t at = symbols->names.count, end = at + length + strlen(suffix) + 1;

	symbol.value = (uint32_t)at;
	if (end >= UINT32_MAX || !PFR_VECTOR_RESERVE(&symbols->names, end) ||
	    !PFR_VECTOR_PUSH(&symbols->ranges, symbol))
		return false;
	memcpy(mempcpy(symbols->names.items + at, name, length), suffix, strlen(suffix) + 1);
	symbols->names.count = end;
	return true;
}

void pfr_symbols_free(struct pfr_symbols *symbols)
{
	PFR_VECTOR_FREE(&symbols->ranges);
	PFR_VECTOR_FREE(&symbols->names);
	symbols->loaded = false;
}

static int add_separate_symbols(struct pfr_image *image)
{
	struct pfr_image *debug;
	int result = pfr_image_debug_file(&debug, image);

	if (result == 0 && !debug)
		result = pfr_image_mini_debug_file(&debug, image);
	if (debug)
		result = pfr_elf_symbols(debug, &image->symbols);
	pfr_image_free(debug);
	return result;
}

int pfr_image_load_symbols(struct pfr_image *image)
{
	struct pfr_symbols *symbols = &image->symbols;

	if (symbols->loaded)
		return 0;

	int result = pfr_elf_symbols(image, symbols);

	if (result == 0)
		result = add_separate_symbols(image);
	if (result >= 0)
		result =
			pfr_ranges_sort(&symbols->ranges) ? pfr_elf_stubs(image, symbols) : -ENOMEM;
	if (result == 0 && !pfr_ranges_sort(&symbols->ranges))
		result = -ENOMEM;
	/* A file that was rewritten meanwhile may have given another program's names. */
	if (result < 0 || (image->fd >= 0 && !pfr_image_readable(image)))
		pfr_symbols_free(symbols);
	symbols->loaded = result == 0;
	return result;
}

bool pfr_alias_is_better(const char *name, const char *other)
{
	const size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
	const size_t length = strcspn(name, "@"), other_length = strcspn(other, "@");

	if (underscores != other_underscores)
		return underscores < other_underscores;
	return length != other_length ? length < other_length : strcmp(name, other) < 0;
}

static bool is_better(const struct pfr_symbols *symbols, const struct pfr_range *symbol,
		      const struct pfr_range *other)
{
	if (symbol->open_ended != other->open_ended)
		return other->open_ended;
	if (symbol->start != other->start)
		return symbol->start > other->start;
	if (symbol->kind != other->kind)
		return symbol->kind > other->kind;
	return pfr_alias_is_better(pfr_symbol_name(symbols, symbol),
				   pfr_symbol_name(symbols, other));
}

int pfr_image_symbol(struct pfr_image *image, uint64_t address, const struct pfr_range **symbol)
{
	const struct pfr_symbols *symbols = &image->symbols;
	const struct pfr_range *best = NULL;
	struct pfr_row row;
	int result = pfr_image_load_symbols(image);

	for (const struct pfr_range *next = NULL;
	     (next = pfr_ranges_find(&symbols->ranges, address, next));)
		if (!best || is_better(symbols, next, best))
			best = next;
	/* An unwind entry that begins after a symbol of unknown size belongs to another function.
	 */
	if (best && best->open_ended) {
		result = pfr_cfi_row(image, address, &row);
		if (result > 0 && row.function > best->start)
			best = NULL;
	}
	*symbol = best;
	return PFR_MIN(result, 0);
}
