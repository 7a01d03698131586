// SPDX-License-Identifier: MIT
/* Cached rules against libunwind, on the same samples of real programs. Each run has a new system.
 */
#include <stdio.h>
#include <string.h>

#include "harness.h"
#include "stack/recording.h"

#define SAMPLES 25000
#define BATCH_BYTES (256U << 10)

struct race {
	struct recording recording;
	bool cached; /* each sample was just read, as from a file; else it comes from main memory */
	bool *agreed; /* by record; the tests show libunwind to be the wrong one where it is not */
};

static struct perfring_system *new_system(enum perfring_unwinder unwinder)
{
	const struct perfring_system_options options = { sizeof(options), .unwinder = unwinder };
	struct perfring_system *system;

	bench_ok(perfring_system_new(&system, &options, &bench_error));
	return system;
}

/* NULL for a record that is no sample. */
static const struct perfring_stack *feed(struct perfring_system *system,
					 const struct perfring_record *record)
{
	const struct perfring_stack *stack = NULL;

	bench_ok(record->type == PERF_RECORD_SAMPLE
			 ? perfring_system_stack(system, record, &stack, &bench_error)
			 : perfring_system_update(system, record, &bench_error));
	return stack;
}

/* Reads some records from `first` on into the cache. Returns the index after them. */
static size_t read_batch(const struct race *race, size_t first)
{
	for (size_t bytes = 0; first < race->recording.records.count && bytes < BATCH_BYTES;
	     first++) {
		const struct perfring_record *record = &race->recording.records.items[first];

		for (size_t at = 0; race->cached && at < record->size; at += 64)
			(void)((const volatile char *)record->header)[at];
		bytes += record->size;
	}
	return first;
}

static struct bench_result unwind_all(const struct race *race, enum perfring_unwinder unwinder)
{
	static const struct perfring_stack *stacks[BATCH_BYTES / 8];
	struct perfring_system *system = new_system(unwinder);
	struct bench_result result = { 0 };

	for (size_t first = 0, end; first < race->recording.records.count; first = end) {
		end = read_batch(race, first);

		const uint64_t start = bench_now();

		for (size_t i = first; i < end; i++)
			stacks[i - first] = feed(system, &race->recording.records.items[i]);
		result.ns += bench_now() - start;
		for (size_t i = first; i < end; i++) {
			const struct perfring_stack *stack = stacks[i - first];

			result.items += stack ? stack->depth : 0;
			for (size_t at = 0; stack && race->agreed[i] && at < stack->depth; at++)
				result.checksum += stack->frames[at];
		}
	}
	perfring_system_free(system);
	return result;
}

static struct bench_result by_rules(void *race)
{
	return unwind_all(race, PERFRING_UNWINDER_RULES);
}

static struct bench_result by_libunwind(void *race)
{
	return unwind_all(race, PERFRING_UNWINDER_LIBUNWIND);
}

static void compare(struct race *race, const char *name)
{
	struct perfring_system *ours = new_system(PERFRING_UNWINDER_RULES);
	struct perfring_system *theirs = new_system(PERFRING_UNWINDER_LIBUNWIND);
	double differing = 0, cut = 0;

	race->agreed = calloc(race->recording.records.count, sizeof(*race->agreed));
	if (!race->agreed)
		bench_fail("out of memory");
	for (size_t i = 0; i < race->recording.records.count; i++) {
		const struct perfring_stack *a = feed(ours, &race->recording.records.items[i]);
		const struct perfring_stack *b = feed(theirs, &race->recording.records.items[i]);

		if (!a || !b)
			continue;
		race->agreed[i] = a->depth == b->depth &&
				  memcmp(a->frames, b->frames, a->depth * sizeof(*a->frames)) == 0;
		differing += !race->agreed[i];
		cut += a->cut;
	}
	printf("\n%d samples of %s\n", SAMPLES, name);
	bench_figure("stacks that differ from libunwind's", 100 * differing / SAMPLES, "%", 0);
	bench_figure("stacks cut short of the root", 100 * cut / SAMPLES, "%", 0.5);
	perfring_system_free(ours);
	perfring_system_free(theirs);
}

int main(void)
{
	for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
		struct race race;
		char title[128];

		bench_ok(recording_make(&race.recording, &workloads[i], bench_scratch("programs"),
					SAMPLES, &bench_error));
		compare(&race, workloads[i].name);
		for (int cached = 1; cached >= 0; cached--) {
			race.cached = cached;
			snprintf(title, sizeof(title),
				 "Unwind and intern %s, first pass, samples in %s (%s)",
				 workloads[i].name, cached ? "cache" : "main memory",
				 bench_linkage());
			bench_run(&(struct bench_race){
				.title = title,
				.item = "frame",
				.rounds = 5,
				.context = &race,
				.contenders = { { "cached rules", BENCH_OURS, by_rules },
						{ "libunwind, cache on", BENCH_PEER, by_libunwind,
						  50 } },
			});
		}
		free(race.agreed);
		recording_free(&race.recording);
	}
	return 0;
}
