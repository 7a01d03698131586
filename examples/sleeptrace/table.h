/* SPDX-License-Identifier: MIT */
/* A profile that keeps a struct of ours, an item, beside each of its entries. */
#ifndef SLEEPTRACE_TABLE_H
#define SLEEPTRACE_TABLE_H

#include <perfring/profile.h>

/* An item starts as zeros, but for its first member, a `const struct perfring_entry *`. */
struct table_shape {
	const char *const *labels;
	const struct perfring_measure *values;
	size_t item_size;
	void (*release)(void *item); /* frees what an item points to; may be NULL */
};

struct table {
	const struct table_shape *shape;
	struct perfring_profile *profile;
	void **items; /* in the order of the entries */
	size_t count, capacity;
	const struct perfring_entry **spare; /* the next item, or NULL */
};

/* A table that is all zeros can be freed too. */
int table_init(struct table *table, struct perfring_system *system, const struct table_shape *shape,
	       struct perfring_error *error);
void table_reset(struct table *table);
void table_free(struct table *table);

/* Does as perfring_profile_add, and returns the entry's item, which never moves, or NULL. */
void *table_add(struct table *table, const struct perfring_stack *stack, const char *const *labels,
		const uint64_t *values, struct perfring_error *error);

/* Both return a new array of the items, or NULL: oldest first, or by the largest `value`. */
void *table_list(const struct table *table);
void *table_rank(const struct table *table, size_t value);

/* A number as a label, for a key that is no text. */
struct number_label {
	char text[17];
};

struct number_label number_label(uint64_t number);

#endif
