// SPDX-License-Identifier: MIT
/* gcc gives no mangled name to a function with internal linkage, as most lambdas are. */
#include "image/scopes.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/demangle.h"

/* References in a malformed file can go in a circle. */
#define REFERENCE_LIMIT 16U
#define SCOPE_LIMIT 32U

void pfr_scopes_free(struct pfr_scopes *scopes)
{
	PFR_TABLE_FOR_EACH(char *, name, &scopes->by_entry)
		free(*name);
	pfr_table_free(&scopes->by_entry);
}

static const char *read_string(Dwarf_Die *entry, unsigned int kind)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, kind, &attribute));
}

static const char *mangled_name(Dwarf_Die *entry)
{
	const char *name = read_string(entry, DW_AT_linkage_name);

	return name ? name : read_string(entry, DW_AT_MIPS_linkage_name);
}

/* Only the entry that first declares something lies within its scope. */
static Dwarf_Die find_declaration(Dwarf_Die entry)
{
	for (unsigned int i = 0; i < REFERENCE_LIMIT; i++) {
		Dwarf_Attribute reference;
		Dwarf_Die earlier;

		if (!dwarf_attr(&entry, DW_AT_abstract_origin, &reference) &&
		    !dwarf_attr(&entry, DW_AT_specification, &reference))
			break;
		if (!dwarf_formref_die(&reference, &earlier))
			break;
		entry = earlier;
	}
	return entry;
}

static bool is_class(int tag)
{
	return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static bool is_scope(int tag)
{
	return is_class(tag) || tag == DW_TAG_namespace || tag == DW_TAG_subprogram;
}

/* Moves `entry` to its last child that starts at or before `offset`. */
static bool step_towards(Dwarf_Die *entry, Dwarf_Off offset)
{
	Dwarf_Die next;

	if (dwarf_child(entry, &next) != 0 || dwarf_dieoffset(&next) > offset)
		return false;
	do
		*entry = next;
	while (dwarf_siblingof(entry, &next) == 0 && dwarf_dieoffset(&next) <= offset);
	return true;
}

/* Entries do not point to their parents, and dwarf_getscopes_die() visits the whole unit. */
static bool find_scope(Dwarf_Die *declaration, Dwarf_Die *scope)
{
	const Dwarf_Off offset = dwarf_dieoffset(declaration);
	bool is_found = false;
	Dwarf_Die entry;

	if (!dwarf_diecu(declaration, &entry, NULL, NULL))
		return false;
	while (step_towards(&entry, offset) && dwarf_dieoffset(&entry) != offset) {
		if (is_scope(dwarf_tag(&entry))) {
			*scope = entry;
			is_found = true;
		}
	}
	return is_found;
}

/* A class without a name, such as a lambda's, is known by its place in the source. */
static const char *describe_class(Dwarf_Die *entry, char buffer[PFR_NAME_LIMIT])
{
	const char *path = dwarf_decl_file(entry);
	int line = 0, column = 0;

	if (!path)
		return "{unnamed type}";

	const char *slash = strrchr(path, '/');

	dwarf_decl_line(entry, &line);
	dwarf_decl_column(entry, &column);
	snprintf(buffer, PFR_NAME_LIMIT, "{%s:%d:%d}", slash ? slash + 1 : path, line, column);
	return buffer;
}

static const char *own_name(Dwarf_Die *entry, char buffer[PFR_NAME_LIMIT])
{
	const char *name = read_string(entry, DW_AT_name);
	const int tag = dwarf_tag(entry);

	if (name)
		return name;
	if (tag == DW_TAG_namespace)
		return "(anonymous namespace)";
	return is_class(tag) ? describe_class(entry, buffer) : "";
}

/* Keeps the name of `entry`, which is in the scope `outer`, or in none if that is "". */
static PFR_NOINLINE const char *add_name(struct pfr_scopes *scopes, Dwarf_Die *entry,
					 const char *outer, const char *mangled)
{
	char buffer[PFR_NAME_LIMIT];
	const char *own = mangled ? pfr_demangle(mangled, buffer) : own_name(entry, buffer);
	const size_t size = PFR_MIN(strlen(outer) + strlen(own) + sizeof("::"), PFR_NAME_LIMIT);
	char *name = malloc(size);

	if (!name)
		return NULL;
	snprintf(name, size, "%s%s%s", outer, *outer ? "::" : "", own);

	char **slot = pfr_table_insert(&scopes->by_entry, (uintptr_t)entry->addr, sizeof(*slot));

	/* An entry that is its own scope has been named meanwhile. */
	if (!slot || *slot) {
		free(name);
		return slot ? *slot : NULL;
	}
	*slot = name;
	return name;
}

static const char *qualified_name(struct pfr_scopes *scopes, Dwarf_Die *entry, unsigned int depth)
{
	Dwarf_Die declaration = find_declaration(*entry), scope;
	char *const *known = pfr_table_find(&scopes->by_entry, (uintptr_t)declaration.addr);

	if (known)
		return *known;

	const char *mangled = dwarf_tag(entry) == DW_TAG_subprogram ? mangled_name(entry) : NULL;
	const char *outer = "";

	if (!mangled && depth < SCOPE_LIMIT && find_scope(&declaration, &scope))
		outer = qualified_name(scopes, &scope, depth + 1);
	return outer ? add_name(scopes, &declaration, outer, mangled) : NULL;
}

static bool is_cxx(Dwarf_Die *unit)
{
	const int language = dwarf_srclang(unit);

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14;
}

const char *pfr_scopes_name(struct pfr_scopes *scopes, Dwarf_Die *unit, Dwarf_Die *function)
{
	const char *name = mangled_name(function);

	if (name)
		return name;
	name = read_string(function, DW_AT_name);
	if (!name)
		return "";
	return is_cxx(unit) ? qualified_name(scopes, function, 0) : name;
}
