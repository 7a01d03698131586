// SPDX-License-Identifier: MIT
#include "symbol/lines.h"

#include <string.h>

struct copy {
	int count;
	struct perfring_source lines[]; /* their strings follow them */
};

/* For the frames that have no lines. */
static const struct perfring_source none[1];

void pfr_frame_lines_free(struct pfr_frame_lines *known)
{
	PFR_TABLE_FOR_EACH(struct copy *, copy, &known->by_frame)
		free(*copy);
	pfr_table_free(&known->by_frame);
}

/* Copies `lines` into one allocation, with the names of their functions demangled. */
static struct copy *copy_lines(const struct pfr_line *lines, int count)
{
	char buffer[PFR_NAME_LIMIT];
	size_t size = sizeof(struct copy) + (size_t)count * sizeof(struct perfring_source);

	for (int i = 0; i < count; i++)
		size += strlen(pfr_demangle(lines[i].function, buffer)) + strlen(lines[i].file) + 2;

	struct copy *copy = malloc(size);

	if (!copy)
		return NULL;

	char *text = (char *)(copy->lines + count);

	copy->count = count;
	for (int i = 0; i < count; i++) {
		struct perfring_source *line = &copy->lines[i];

		line->line = lines[i].line;
		line->column = lines[i].column;
		line->function = text;
		text = stpcpy(text, pfr_demangle(lines[i].function, buffer)) + 1;
		line->file = text;
		text = stpcpy(text, lines[i].file) + 1;
	}
	return copy;
}

static int learn(struct pfr_frame_lines *known, struct pfr_module *module, perfring_frame frame,
		 const struct perfring_source **lines)
{
	struct pfr_line found[PFR_INLINE_LIMIT];
	const int count = module->kind->lines(module, frame, found);

	if (count < 0)
		return count;

	struct copy *copy = copy_lines(found, count);

	if (!copy)
		return -ENOMEM;

	struct copy **slot = pfr_table_insert(&known->by_frame, frame, sizeof(*slot));

	if (!slot) {
		free(copy);
		return -ENOMEM;
	}
	*slot = copy;
	*lines = copy->lines;
	return count;
}

int pfr_frame_lines_get(struct pfr_frame_lines *known, const struct pfr_modules *modules,
			perfring_frame frame, const struct perfring_source **lines)
{
	struct copy **copy = pfr_table_find(&known->by_frame, frame);

	if (copy) {
		*lines = (*copy)->lines;
		return (*copy)->count;
	}

	struct pfr_module *module = pfr_modules_find(modules, frame);

	if (module->kind->lines)
		return learn(known, module, frame, lines);
	*lines = none;
	return 0;
}
