// SPDX-License-Identifier: MIT
#include "image/symbols.h"

#include <string.h>

bool pfr_symbols_add(struct pfr_symbols *symbols, struct pfr_range symbol, const char *name,
		     size_t length, const char *suffix)
{
	const size_t suffix_size = strlen(suffix) + 1;
	const size_t start = symbols->names.count;
	const size_t end = start + length + suffix_size;

	symbol.value = (uint32_t)start;
	if (end >= UINT32_MAX || !PFR_VECTOR_RESERVE(&symbols->names, end) ||
	    !PFR_VECTOR_PUSH(&symbols->ranges, symbol))
		return false;
	memcpy(symbols->names.items + start, name, length);
	memcpy(symbols->names.items + start + length, suffix, suffix_size);
	symbols->names.count = end;
	return true;
}

void pfr_symbols_free(struct pfr_symbols *symbols)
{
	PFR_VECTOR_FREE(&symbols->ranges);
	PFR_VECTOR_FREE(&symbols->names);
	symbols->loaded = false;
}

/* The name that a programmer calls has the fewest underscores, and then is the shortest. */
bool pfr_alias_is_better(const char *name, const char *other)
{
	const size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
	const size_t length = strcspn(name, "@"), other_length = strcspn(other, "@");

	if (underscores != other_underscores)
		return underscores < other_underscores;
	if (length != other_length)
		return length < other_length;
	return strcmp(name, other) < 0;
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

const struct pfr_range *pfr_symbols_find(const struct pfr_symbols *symbols, uint64_t address)
{
	const struct pfr_range *best = NULL;

	PFR_RANGES_FOR_EACH_AT(symbol, &symbols->ranges, address)
		if (!best || is_better(symbols, symbol, best))
			best = symbol;
	return best;
}
