/* SPDX-License-Identifier: MIT */
/* Batches of records that wait in a scratch file, and come back oldest first. */
#ifndef PFR_FILE_READ_SPILL_H
#define PFR_FILE_READ_SPILL_H

#include <perfring/base.h>

/* The largest batch. */
#define PFR_SPILL_SLOT_SIZE ((size_t)128 << 10)

struct pfr_spill;

struct pfr_spilled_batch {
	uint64_t oldest; /* the time of its oldest record */
	uint32_t size;
	uint32_t slot; /* its place in the file */
};

/* Returns NULL if memory ran out. The file is made only when it is first needed. */
struct pfr_spill *pfr_spill_new(void);
void pfr_spill_free(struct pfr_spill *spill);

/* False once the file is at its limit, or has failed. */
bool pfr_spill_has_room(const struct pfr_spill *spill);

bool pfr_spill_put(struct pfr_spill *spill, const void *records, size_t size, uint64_t oldest);

/* Returns NULL if none waits. The batch is valid until the next put or remove. */
const struct pfr_spilled_batch *pfr_spill_oldest(const struct pfr_spill *spill);

int pfr_spill_read(const struct pfr_spill *spill, const struct pfr_spilled_batch *batch,
		   void *records, struct perfring_error *error);

void pfr_spill_remove(struct pfr_spill *spill, const struct pfr_spilled_batch *batch);

#endif
