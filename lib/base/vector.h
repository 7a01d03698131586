/* SPDX-License-Identifier: MIT */
/* A growable array of any type. All zeros is an empty one. Growing moves the items. */
#ifndef PFR_BASE_VECTOR_H
#define PFR_BASE_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define PFR_VECTOR(type)                                                                           \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* Returns the items, moved if they had to; `*capacity` stays as it was if memory ran out. */
void *pfr_vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. False if memory ran out. */
#define PFR_VECTOR_RESERVE(vector, wanted)                                                         \
	((wanted) <= (vector)->capacity ||                                                         \
	 ((vector)->items = pfr_vector_grow((vector)->items, &(vector)->capacity, (wanted),        \
					    sizeof(__typeof__(*(vector)->items))),                 \
	  (vector)->items && (wanted) <= (vector)->capacity))

/* Appends a value. False if memory ran out. */
#define PFR_VECTOR_PUSH(vector, ...)                                                               \
	(PFR_VECTOR_RESERVE(vector, (vector)->count + 1) &&                                        \
	 ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

#define PFR_VECTOR_FREE(vector)                                                                    \
	(free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* Declares `item`, a pointer to each item in turn. */
#define PFR_FOR_EACH(item, vector)                                                                 \
	for (__typeof__((vector)->items + 0) item = (vector)->items;                               \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)

#endif
