/* SPDX-License-Identifier: MIT */
/* A table of symbols, from an ELF file, the kernel or a JIT compiler. */
#ifndef PFR_IMAGE_SYMBOLS_H
#define PFR_IMAGE_SYMBOLS_H

#include "image/ranges.h"

/* Of two symbols at one address, the one with the later binding gives the name. */
enum pfr_binding {
	PFR_BINDING_LABEL, /* not even marked as a function */
	PFR_BINDING_LOCAL,
	PFR_BINDING_PUBLIC,
	PFR_BINDING_RESOLVER, /* of an indirect function, which is public too */
};

/* A range's `value` is the offset of its name, and its `kind` an enum pfr_binding. */
struct pfr_symbols {
	pfr_ranges ranges;
	PFR_VECTOR(char) names;
	bool loaded;
};

static inline const char *pfr_symbol_name(const struct pfr_symbols *symbols,
					  const struct pfr_range *symbol)
{
	return symbols->names.items + symbol->value;
}

/* Appends `length` bytes and `suffix` as a name for `symbol`. False if memory ran out. */
bool pfr_symbols_add(struct pfr_symbols *symbols, struct pfr_range symbol, const char *name,
		     size_t length, const char *suffix);

/* Leaves an empty table. */
void pfr_symbols_free(struct pfr_symbols *symbols);

/* The best symbol that covers `address`, or NULL. The ranges must be sorted. */
const struct pfr_range *pfr_symbols_find(const struct pfr_symbols *symbols, uint64_t address);

/* Whether `name` is a better alias than `other`, with the same binding. */
bool pfr_alias_is_better(const char *name, const char *other);

#endif
