/* SPDX-License-Identifier: MIT */
/* Distinct keys of any size, each with a sum, in order of first use. All zeros is an empty one. */
#ifndef EXAMPLES_TALLY_H
#define EXAMPLES_TALLY_H

#include <errno.h>

#include <perfring/base.h>

struct tally_entry {
	uint64_t sum;
	uint32_t index;
	uint32_t size;
	void *value;		/* see tally_value */
	_Alignas(8) char key[]; /* followed by a NUL */
};

struct tally {
	struct tally_entry **entries; /* by index; after you reorder them, only free the tally */
	size_t count;
	struct tally_slot *slots;
	size_t capacity;
};

/* Returns the entry of a key, which never moves, or NULL if memory ran out. */
struct tally_entry *tally_get(struct tally *tally, const void *key, size_t size);

/* Returns a key's value, which starts as zeros and is freed with the tally, or NULL. */
void *tally_value(struct tally *tally, const void *key, size_t size, size_t value_size);

void tally_free(struct tally *tally);

/* Fills `error`, and returns -ENOMEM. */
static inline int out_of_memory(struct perfring_error *error)
{
	if (error)
		*error = (struct perfring_error){ ENOMEM, "out of memory" };
	return -ENOMEM;
}

#endif
