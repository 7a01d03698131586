// SPDX-License-Identifier: MIT
/* When memory is short, a sample goes on with its cookie in place of its user frames. */
#include "stream/stitch.h"

#define PARKED_BYTES_LIMIT ((size_t)16 << 20)

struct pfr_parked {
	struct pfr_parked *next;
	const struct perfring_layout *layout;
	_Alignas(8) struct perf_event_header header; /* and the rest of the record */
};

static struct pfr_parked *new_parked(const struct perfring_layout *layout, size_t size)
{
	struct pfr_parked *parked = malloc(offsetof(struct pfr_parked, header) + size);

	if (parked)
		*parked = (struct pfr_parked){ .layout = layout };
	return parked;
}

static void append(struct pfr_parked_list *list, struct pfr_parked *parked)
{
	parked->next = NULL;
	if (list->first)
		list->last->next = parked;
	else
		list->first = parked;
	list->last = parked;
}

static bool is_deferred(const struct perfring_callchain *chain)
{
	return chain->count >= 2 &&
	       chain->entries[chain->count - 2] == PERFRING_CONTEXT_USER_DEFERRED;
}

static bool park(struct pfr_stitcher *stitcher, const struct perfring_layout *layout,
		 const struct perfring_record *record)
{
	if (!is_deferred(&record->sample.callchain) || stitcher->bytes > PARKED_BYTES_LIMIT)
		return false;

	struct pfr_parked *parked = new_parked(layout, record->size);

	if (!parked)
		return false;

	struct pfr_parked_list *list =
		pfr_table_insert(&stitcher->waiting, (uint32_t)record->tid, sizeof(*list));

	if (!list) {
		free(parked);
		return false;
	}
	memcpy((unsigned char *)parked + offsetof(struct pfr_parked, header), record->header,
	       record->size);
	append(list, parked);
	stitcher->bytes += record->size;
	return true;
}

/* Returns the sample with the user frames in place of its cookie, or NULL. */
static struct pfr_parked *stitched(const struct pfr_parked *parked,
				   const struct perfring_deferred *deferred)
{
	struct perfring_record record;
	struct perfring_detail detail;
	struct perfring_callchain *chain = &record.sample.callchain;

	if (pfr_decode(&record, parked->layout, &parked->header, NULL) < 0 || !is_deferred(chain) ||
	    chain->entries[chain->count - 1] != deferred->cookie)
		return NULL;

	const size_t kept = chain->count - 2, added = deferred->callchain.count;
	const size_t size = record.size + added * 8;
	uint64_t *entries = calloc(kept + 1 + added, 8);
	struct pfr_parked *whole = entries ? new_parked(parked->layout, size) : NULL;

	if (whole) {
		memcpy(entries, chain->entries, kept * 8);
		entries[kept] = PERF_CONTEXT_USER;
		memcpy(entries + kept + 1, deferred->callchain.entries, added * 8);
		*chain = (struct perfring_callchain){ entries, kept + 1 + added };
		perfring_record_detail(&record, &detail);
		if (perfring_record_encode(&record, &detail, &whole->header, size, NULL) < 0) {
			free(whole);
			whole = NULL;
		}
	}
	free(entries);
	return whole;
}

static void make_ready(struct pfr_stitcher *stitcher, const struct pfr_parked_list *list,
		       const struct perfring_deferred *deferred)
{
	for (struct pfr_parked *parked = list->first, *next; parked; parked = next) {
		struct pfr_parked *whole = deferred ? stitched(parked, deferred) : NULL;

		next = parked->next;
		stitcher->bytes -= parked->header.size;
		append(&stitcher->ready, whole ? whole : parked);
		if (whole)
			free(parked);
	}
}

/* A task has one cookie at a time, so whatever else it has waiting will never be answered. */
static void release_task(struct pfr_stitcher *stitcher, int32_t tid,
			 const struct perfring_deferred *deferred)
{
	const struct pfr_parked_list *list = pfr_table_find(&stitcher->waiting, (uint32_t)tid);

	if (list)
		make_ready(stitcher, list, deferred);
	pfr_table_remove(&stitcher->waiting, (uint32_t)tid);
}

bool pfr_stitcher_offer(struct pfr_stitcher *stitcher, const struct perfring_layout *layout,
			const struct perfring_record *record)
{
	if (record->type == PERFRING_RECORD_CALLCHAIN_DEFERRED)
		release_task(stitcher, record->tid, &record->deferred);
	else if (record->type == PERF_RECORD_EXIT)
		release_task(stitcher, record->task.tid, NULL);
	return record->type == PERF_RECORD_SAMPLE && park(stitcher, layout, record);
}

void pfr_stitcher_flush(struct pfr_stitcher *stitcher)
{
	PFR_TABLE_FOR_EACH(const struct pfr_parked_list, list, &stitcher->waiting)
		make_ready(stitcher, list, NULL);
	pfr_table_free(&stitcher->waiting);
}

bool pfr_stitcher_take(struct pfr_stitcher *stitcher, struct perfring_record *record)
{
	struct pfr_parked *parked = stitcher->ready.first;

	free(stitcher->delivered);
	stitcher->delivered = parked;
	if (!parked)
		return false;
	stitcher->ready.first = parked->next;
	pfr_decode(record, parked->layout, &parked->header, NULL);
	record->flags = PERFRING_RECORD_STITCHED;
	return true;
}

void pfr_stitcher_free(struct pfr_stitcher *stitcher)
{
	struct perfring_record unwanted;

	pfr_stitcher_flush(stitcher);
	while (pfr_stitcher_take(stitcher, &unwanted))
		continue;
}
