// SPDX-License-Identifier: MIT
#include "table.h"

#include <stdlib.h>
#include <string.h>

#include "failure.h"

int table_init(struct table *table, struct perfring_system *system, const struct table_shape *shape,
	       struct perfring_error *error)
{
	const struct perfring_profile_options options = { sizeof(options), shape->labels,
							  shape->values };

	*table = (struct table){ .shape = shape };
	return perfring_profile_new(&table->profile, system, &options, error);
}

static void free_items(struct table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		if (table->shape->release)
			table->shape->release(table->items[i]);
		free(table->items[i]);
	}
	table->count = 0;
}

void table_reset(struct table *table)
{
	free_items(table);
	perfring_profile_reset(table->profile);
}

void table_free(struct table *table)
{
	free_items(table);
	free(table->spare);
	free(table->items);
	perfring_profile_free(table->profile);
}

/* This comes before an entry is made, so that none is left without an item. */
static bool make_spare(struct table *table)
{
	if (table->count == table->capacity) {
		const size_t capacity = 2 * table->capacity + 64;
		void **items = reallocarray(table->items, capacity, sizeof(*items));

		if (!items)
			return false;
		table->items = items;
		table->capacity = capacity;
	}
	table->spare = calloc(1, table->shape->item_size);
	return table->spare != NULL;
}

void *table_add(struct table *table, const struct perfring_stack *stack, const char *const *labels,
		const uint64_t *values, struct perfring_error *error)
{
	if (!table->spare && !make_spare(table)) {
		out_of_memory(error);
		return NULL;
	}

	const int index = perfring_profile_add(table->profile, stack, labels, values, error);

	if (index < 0)
		return NULL;
	if ((size_t)index == table->count) {
		*table->spare = perfring_profile_entry(table->profile, table->count);
		table->items[table->count++] = table->spare;
		table->spare = NULL;
	}
	return table->items[index];
}

static const struct perfring_entry *entry_in(const void *slot)
{
	const struct perfring_entry *const *item = *(void *const *)slot;

	return *item;
}

static int largest_first(const void *left, const void *right, void *context)
{
	const struct perfring_entry *first = entry_in(left), *second = entry_in(right);
	const size_t value = *(const size_t *)context;

	if (first->values[value] != second->values[value])
		return first->values[value] > second->values[value] ? -1 : 1;
	return (first->index > second->index) - (first->index < second->index);
}

void *table_list(const struct table *table)
{
	void **list = calloc(table->count + 1, sizeof(*list));

	if (list && table->count > 0)
		memcpy(list, table->items, table->count * sizeof(*list));
	return list;
}

void *table_rank(const struct table *table, size_t value)
{
	void **list = table_list(table);

	if (list)
		qsort_r(list, table->count, sizeof(*list), largest_first, &value);
	return list;
}

/* It can be called for each sleep, so it avoids snprintf. Nobody reads the digits. */
struct number_label number_label(uint64_t number)
{
	struct number_label label = { "" };

	for (size_t i = 0; number != 0; number >>= 4)
		label.text[i++] = (char)('a' + (number & 15));
	return label;
}
