// SPDX-License-Identifier: MIT
#include "symbol/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_NAME (PFR_NAME_LIMIT - 1)

struct interned {
	struct perfring_symbol symbol;
	char text[]; /* what it is interned by; its demangled name follows */
};

void pfr_frame_names_free(struct pfr_frame_names *names)
{
	PFR_TABLE_FOR_EACH(struct interned *, interned, &names->interned)
		free(*interned);
	pfr_table_free(&names->interned);
	pfr_table_free(&names->by_frame);
}

void pfr_frame_names_refresh(struct pfr_frame_names *names, const struct pfr_modules *modules)
{
	const uint64_t revision = pfr_modules_revision(modules);

	if (revision != names->revision)
		pfr_table_free(&names->by_frame);
	names->revision = revision;
}

/* Returns the length of `name` without a version, such as "@GLIBC_2.2.5". */
static size_t length_without_version(const char *name)
{
	const size_t length = strnlen(name, LONGEST_NAME);
	const char *version = memchr(name, '@', length);

	if (!version || version == name || strcmp(version, "@plt") == 0)
		return length;
	return (size_t)(version - name);
}

/* `text` is the name's own if it has one, and otherwise stands in for it. */
static struct interned *make_symbol(const struct pfr_module *module, const struct pfr_name *name,
				    const char *text)
{
	char buffer[PFR_NAME_LIMIT];
	const char *shown = name->text ? pfr_demangle(text, buffer) : text;
	const bool may_have_version = name->text && module->kind->id == PERFRING_MODULE_ELF;
	const size_t length = strnlen(text, LONGEST_NAME);
	const size_t shown_length =
		may_have_version ? length_without_version(shown) : strnlen(shown, LONGEST_NAME);
	struct interned *made = calloc(1, sizeof(*made) + length + 1 + shown_length + 1);

	if (!made)
		return NULL;
	memcpy(made->text, text, length);
	made->symbol = (struct perfring_symbol){
		.name = memcpy(made->text + length + 1, shown, shown_length),
		.mangled = name->text ? made->text : NULL,
		.path = module->path,
		.lacks_file = name->lacks_file,
		.start = name->start,
		.size = name->size,
	};
	return made;
}

static int intern(struct pfr_frame_names *names, const struct pfr_module *module,
		  const struct pfr_name *name, const char *text,
		  const struct perfring_symbol **symbol)
{
	const uint64_t seed = (uintptr_t)module->path + name->start;
	uint64_t key = pfr_hash(text, strnlen(text, LONGEST_NAME), seed);
	struct interned **slot;

	for (; (slot = pfr_table_find(&names->interned, key)); key++) {
		*symbol = &(*slot)->symbol;
		if ((*symbol)->path == module->path && (*symbol)->start == name->start &&
		    strncmp((*slot)->text, text, LONGEST_NAME) == 0)
			return 0;
	}
	*symbol = NULL;

	struct interned *made = make_symbol(module, name, text);

	if (!made)
		return -ENOMEM;
	made->symbol.id = (uint32_t)names->interned.count;
	slot = pfr_table_insert(&names->interned, key, sizeof(*slot));
	if (!slot) {
		free(made);
		return -ENOMEM;
	}
	*slot = made;
	*symbol = &made->symbol;
	return 0;
}

/* Writes such as "libc.so.6+0x2724a". */
static void write_stand_in(char *text, size_t capacity, const struct pfr_module *module,
			   perfring_frame frame)
{
	const char *slash = strrchr(module->path, '/');

	if (frame == PFR_UNKNOWN_FRAME)
		snprintf(text, capacity, "%s", module->path);
	else
		snprintf(text, capacity, "%.255s+0x%" PRIx64, slash ? slash + 1 : module->path,
			 module->kind->offset(module, frame));
}

int pfr_frame_names_learn(struct pfr_frame_names *names, const struct pfr_modules *modules,
			  perfring_frame frame, const struct perfring_symbol **symbol)
{
	struct pfr_module *module = pfr_modules_find(modules, frame);
	struct pfr_name name = { 0 };
	char stand_in[300];
	int ret = module->kind->name(module, frame, &name);

	if (ret < 0)
		return ret;
	if (!name.text)
		write_stand_in(stand_in, sizeof(stand_in), module, frame);
	ret = intern(names, module, &name, name.text ? name.text : stand_in, symbol);
	if (ret < 0 || name.may_come_later)
		return ret;

	const struct perfring_symbol **slot =
		pfr_table_insert(&names->by_frame, frame, sizeof(*slot));

	if (!slot)
		return -ENOMEM;
	*slot = *symbol;
	return 0;
}
