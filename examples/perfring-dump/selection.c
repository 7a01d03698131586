// SPDX-License-Identifier: MIT
#include "selection.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

/* One counter of the member. An inherited event has one for each thread under the same id. */
struct counter {
	uint64_t id;
	int32_t tid;
	uint64_t last_value;
};

struct selection {
	const struct perfring_stream *stream;
	const char *name;
	void *counters;		   /* a tree, as tsearch keeps it */
	struct perfring_attr attr; /* of the last sample that became a member's */
	bool has_matched;
};

int selection_new(struct selection **selection, const struct perfring_stream *stream,
		  const char *name, struct perfring_error *error)
{
	*selection = malloc(sizeof(**selection));
	if (!*selection)
		return out_of_memory(error);
	**selection = (struct selection){ .stream = stream, .name = name };
	return 0;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	tdestroy(selection->counters, free);
	free(selection);
}

static int compare_counters(const void *left, const void *right)
{
	const struct counter *first = left, *second = right;

	if (first->id != second->id)
		return first->id < second->id ? -1 : 1;
	if (first->tid != second->tid)
		return first->tid < second->tid ? -1 : 1;
	return 0;
}

/* Returns NULL if memory ran out. */
static struct counter *find_counter(struct selection *selection, struct counter key)
{
	struct counter *const *known = tfind(&key, &selection->counters, compare_counters);

	if (known)
		return *known;

	struct counter *counter = malloc(sizeof(*counter));

	if (!counter)
		return NULL;
	*counter = key;
	if (!tsearch(counter, &selection->counters, compare_counters)) {
		free(counter);
		return NULL;
	}
	return counter;
}

static int become_member(struct selection *selection, struct perfring_record *sample,
			 const struct perfring_attr *member, struct perfring_value reading,
			 struct perfring_error *error)
{
	const struct counter key = { reading.id, sample->attr->inherit ? sample->tid : 0 };
	struct counter *counter = find_counter(selection, key);

	if (!counter)
		return out_of_memory(error);

	/* A count that went back has started again, as in a new thread with an old one's id. */
	const uint64_t before = reading.value >= counter->last_value ? counter->last_value : 0;

	counter->last_value = reading.value;
	if (reading.value == before)
		return 0;
	/* The rest of the attr stays the leader's, since it says how the record is laid out. */
	selection->attr = *sample->attr;
	selection->attr.type = member->type;
	selection->attr.config = member->config;
	memcpy(selection->attr.name, member->name, sizeof(member->name));
	sample->attr = &selection->attr;
	sample->sample.period = reading.value - before;
	selection->has_matched = true;
	return 1;
}

/* Returns the attr of the event with the kernel's `id` if it is the chosen one, or else NULL. */
static const struct perfring_attr *find_member(const struct selection *selection, uint64_t id)
{
	const int index = perfring_stream_find_id(selection->stream, id);

	if (index < 0)
		return NULL;

	const struct perfring_attr *attr =
		perfring_stream_event_at(selection->stream, (size_t)index)->attr;

	/* One that samples by itself would be counted twice. */
	if (attr->sample_period != 0 || strcmp(attr->name, selection->name) != 0)
		return NULL;
	return attr;
}

int selection_apply(struct selection *selection, struct perfring_record *sample,
		    struct perfring_error *error)
{
	struct perfring_detail detail;

	if (strcmp(sample->attr->name, selection->name) == 0) {
		selection->has_matched = true;
		return 1;
	}
	if (!(sample->attr->sample_type & PERF_SAMPLE_READ) ||
	    !(sample->attr->read_format & PERF_FORMAT_ID))
		return 0;
	perfring_record_detail(sample, &detail);
	for (size_t i = 0; i < detail.values.count; i++) {
		const struct perfring_value reading = perfring_values_get(&detail.values, i);
		const struct perfring_attr *member = find_member(selection, reading.id);

		if (member)
			return become_member(selection, sample, member, reading, error);
	}
	return 0;
}

bool selection_has_matched(const struct selection *selection)
{
	return selection->has_matched;
}
