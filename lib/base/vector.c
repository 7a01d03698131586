// SPDX-License-Identifier: MIT
#include "base/vector.h"

#include "base/compiler.h"

void *pfr_vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	const size_t grown = PFR_MAX(wanted, *capacity + *capacity / 2 + 4);
	void *moved = reallocarray(items, grown, item_size);

	if (!moved)
		return items;
	*capacity = grown;
	return moved;
}
