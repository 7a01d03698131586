// SPDX-License-Identifier: MIT
/* How many records there are of each type. */
#include <inttypes.h>

#include "output.h"

/* The kernel's types and perf's own are below this. */
#define COMMON_TYPES 128U

struct counts {
	uint64_t common[COMMON_TYPES];
	struct perfring_profile *rare; /* with no stacks, and the type's name as its label */
};

static int start(void *state, struct dump *dump)
{
	const struct perfring_profile_options options = {
		.size = sizeof(options),
		.labels = (const char *const[]){ "type", NULL },
		.values = (const struct perfring_measure[]){ { "records", "count" }, { NULL } },
	};
	struct counts *counts = state;

	return perfring_profile_new(&counts->rare, NULL, &options, &dump->error);
}

static __attribute__((noinline)) int count_rare(const struct counts *counts, struct dump *dump,
						uint32_t type)
{
	char buffer[TYPE_NAME_SIZE];
	const char *name = type_name(dump, type, buffer);
	const uint64_t one = 1;

	return perfring_profile_add(counts->rare, NULL, &name, &one, &dump->error);
}

static int take(void *state, struct dump *dump, const struct perfring_record *record)
{
	struct counts *counts = state;

	if (record->type >= COMMON_TYPES)
		return count_rare(counts, dump, record->type);
	counts->common[record->type]++;
	return 0;
}

static int finish(void *state, struct dump *dump)
{
	const struct counts *counts = state;
	const struct perfring_entry *entry;
	char buffer[TYPE_NAME_SIZE];

	for (uint32_t type = 0; type < COMMON_TYPES; type++)
		if (counts->common[type])
			printf("%s %" PRIu64 "\n", type_name(dump, type, buffer),
			       counts->common[type]);
	for (size_t i = 0; (entry = perfring_profile_entry(counts->rare, i)); i++)
		printf("%s %" PRIu64 "\n", entry->labels[0], entry->values[0]);
	return 0;
}

static void free_state(void *state)
{
	const struct counts *counts = state;

	perfring_profile_free(counts->rare);
}

const struct output counts_output = {
	.state_size = sizeof(struct counts),
	.start = start,
	.take = take,
	.finish = finish,
	.free = free_state,
};
