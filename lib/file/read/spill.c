// SPDX-License-Identifier: MIT
#include "file/read/spill.h"

#include "base/host.h"
#include "base/vector.h"
#include "file/io.h"
#include "file/read/limits.h"

/* A small batch counts as this much against the limit, so that the list stays short. */
#define LEAST_COST ((size_t)16 << 10)

struct pfr_spill {
	int fd;
	bool failed;
	/* The first `waiting` are in use. The others only remember a slot that is free. */
	PFR_VECTOR(struct pfr_spilled_batch) batches;
	size_t waiting;
	uint64_t cost;
};

struct pfr_spill *pfr_spill_new(void)
{
	struct pfr_spill *spill = calloc(1, sizeof(*spill));

	if (spill)
		spill->fd = -1;
	return spill;
}

void pfr_spill_free(struct pfr_spill *spill)
{
	if (!spill)
		return;
	pfr_close(spill->fd);
	free(spill->batches.items);
	free(spill);
}

bool pfr_spill_has_room(const struct pfr_spill *spill)
{
	return !spill->failed && spill->cost < PFR_FILE_SPILL_LIMIT;
}

static uint64_t offset_of(const struct pfr_spilled_batch *batch)
{
	return batch->slot * (uint64_t)PFR_SPILL_SLOT_SIZE;
}

/* Returns a batch that is not in use, with its slot, or NULL. */
static struct pfr_spilled_batch *free_batch(struct pfr_spill *spill)
{
	const struct pfr_spilled_batch fresh = { .slot = (uint32_t)spill->batches.count };

	if (spill->fd < 0)
		spill->fd = pfr_scratch_file(NULL);
	if (spill->fd < 0)
		return NULL;
	if (spill->waiting == spill->batches.count && !PFR_VECTOR_PUSH(&spill->batches, fresh))
		return NULL;
	return &spill->batches.items[spill->waiting];
}

bool pfr_spill_put(struct pfr_spill *spill, const void *records, size_t size, uint64_t oldest)
{
	struct pfr_spilled_batch *batch = free_batch(spill);

	if (!batch || pfr_write_at(spill->fd, records, size, offset_of(batch)) < 0) {
		spill->failed = true;
		return false;
	}
	batch->oldest = oldest;
	batch->size = (uint32_t)size;
	spill->waiting++;
	spill->cost += PFR_MAX(size, LEAST_COST);
	return true;
}

const struct pfr_spilled_batch *pfr_spill_oldest(const struct pfr_spill *spill)
{
	const struct pfr_spilled_batch *oldest = NULL;

	for (size_t i = 0; i < spill->waiting; i++)
		if (!oldest || spill->batches.items[i].oldest < oldest->oldest)
			oldest = &spill->batches.items[i];
	return oldest;
}

int pfr_spill_read(const struct pfr_spill *spill, const struct pfr_spilled_batch *batch,
		   void *records, struct perfring_error *error)
{
	if (pfr_read_at(spill->fd, records, batch->size, offset_of(batch)) != (ssize_t)batch->size)
		return PFR_FAIL_FIXED(error, EIO, "cannot read records back from TMPDIR");
	return 0;
}

void pfr_spill_remove(struct pfr_spill *spill, const struct pfr_spilled_batch *batch)
{
	struct pfr_spilled_batch *batches = spill->batches.items;
	const struct pfr_spilled_batch removed = *batch;

	spill->cost -= PFR_MAX(removed.size, LEAST_COST);
	spill->waiting--;
	batches[batch - batches] = batches[spill->waiting];
	batches[spill->waiting] = removed;
}
