// SPDX-License-Identifier: MIT
#include "symbol/segments.h"

void pfr_segments_free(struct pfr_segments *segments)
{
	PFR_TABLE_FOR_EACH(struct perfring_module *, segment, &segments->interned)
		free(*segment);
	pfr_table_free(&segments->interned);
}

static bool is_same(const struct perfring_module *a, const struct perfring_module *b)
{
	return a->path == b->path && a->start == b->start && a->limit == b->limit &&
	       a->lacks_file == b->lacks_file;
}

static int intern(struct pfr_segments *segments, const struct perfring_module *wanted,
		  const struct perfring_module **segment)
{
	uint64_t key = pfr_hash(&wanted->start, sizeof(wanted->start), (uintptr_t)wanted->path);
	struct perfring_module **slot;

	for (; (slot = pfr_table_find(&segments->interned, key)); key++) {
		if (is_same(*slot, wanted)) {
			*segment = *slot;
			return 0;
		}
	}

	struct perfring_module *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = *wanted;
	made->id = (uint32_t)segments->interned.count;
	slot = pfr_table_insert(&segments->interned, key, sizeof(*slot));
	if (!slot) {
		free(made);
		return -ENOMEM;
	}
	*slot = made;
	*segment = made;
	return 0;
}

int pfr_segments_get(struct pfr_segments *segments, const struct pfr_modules *modules,
		     perfring_frame frame, const struct perfring_module **segment,
		     uint64_t *address)
{
	const struct pfr_module *module = pfr_modules_find(modules, frame);
	struct perfring_module wanted = { .path = module->path,
					  .limit = UINT64_MAX,
					  .kind = module->kind->id };

	*address = module->kind->offset(module, frame);
	if (module->kind->describe)
		module->kind->describe(module, frame, &wanted, address);
	return intern(segments, &wanted, segment);
}
