// SPDX-License-Identifier: MIT
#include "process/space.h"

#include <string.h>

/* vm.max_map_count, which counts mappings of every kind, is by default just below this. */
#define MAPPING_LIMIT 65536U

/* Returns the index of the first mapping that ends after `address`. */
static size_t search(const struct pfr_space *space, uint64_t address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (space->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct pfr_mapping *pfr_space_find(const struct pfr_space *space, uint64_t address)
{
	const size_t at = search(space, address);

	if (at == space->mappings.count || address < space->mappings.items[at].start)
		return NULL;
	return &space->mappings.items[at];
}

int pfr_space_map(struct pfr_space *space, struct pfr_mapping mapping)
{
	if (!PFR_VECTOR_RESERVE(&space->mappings, space->mappings.count + 2))
		return -ENOMEM;

	struct pfr_mapping *all = space->mappings.items;
	const size_t total = space->mappings.count;
	const size_t first = search(space, mapping.start);
	size_t after = first;

	while (after < total && all[after].start < mapping.end)
		after++;

	/* Those that it overlaps give way to three pieces at most: before it, itself, and after. */
	const size_t overlapped = after - first;
	struct pfr_mapping pieces[3];
	size_t count = 0;

	if (overlapped > 0 && all[first].start < mapping.start) {
		pieces[count] = all[first];
		pieces[count++].end = mapping.start;
	}
	if (mapping.module)
		pieces[count++] = mapping;
	if (overlapped > 0 && all[after - 1].end > mapping.end) {
		pieces[count] = all[after - 1];
		pieces[count++].start = mapping.end;
	}
	/* Past the limit, what does not fit becomes a hole. */
	count = PFR_MIN(count, MAPPING_LIMIT - (total - overlapped));
	memmove(all + first + count, all + after, (total - after) * sizeof(*all));
	memcpy(all + first, pieces, count * sizeof(*all));
	space->mappings.count = total - overlapped + count;
	return 0;
}

int pfr_locator_fill(struct pfr_locator_slot *slot, const struct pfr_space *space, uint64_t address)
{
	const struct pfr_mapping *mapping = pfr_space_find(space, address);

	if (!mapping) {
		*slot = (struct pfr_locator_slot){ space->layout, address, 1,
						   PFR_UNKNOWN_FRAME - address };
		return 0;
	}
	if (mapping->module->kind->use) {
		const int ret = mapping->module->kind->use(mapping, space->pid, space->parent);

		if (ret < 0)
			return ret;
	}
	*slot = (struct pfr_locator_slot){ space->layout, mapping->start,
					   mapping->end - mapping->start, mapping->bias };
	return 0;
}
