// SPDX-License-Identifier: MIT
/* Cached rules against libunwind, on the same samples of real programs. Each run starts afresh. */
#include <stdio.h>
#include <string.h>

#include "harness.h"
#include "peers/libunwind-peer.h"
#include "stack/recording.h"

#define SAMPLES 25000
#define BATCH_BYTES (256U << 10)
#define DEPTH_LIMIT 4096
/* Beyond this, the two have not done the same work. */
#define MOST_DIFFERING (SAMPLES / 50)

struct entry {
	const struct perfring_record *record;
	struct peer_process *process;
	bool is_agreed; /* a sample for which both give the same frames */
};

static struct entry *entries;
static size_t entry_count;
/* Each sample has just been read, as from a file. Otherwise it comes from main memory. */
static bool samples_are_cached;
static uint64_t addresses[DEPTH_LIMIT];

/* Returns NULL for a record that is no sample. */
static const struct perfring_stack *feed(struct perfring_system *system,
					 const struct perfring_record *record)
{
	const struct perfring_stack *stack = NULL;

	if (record->type == PERF_RECORD_SAMPLE)
		bench_ok(perfring_system_stack(system, record, &stack, &bench_error));
	else
		bench_ok(perfring_system_update(system, record, &bench_error));
	return stack;
}

static size_t depth_by_rules(void *system, const struct entry *entry)
{
	const struct perfring_stack *stack = feed(system, entry->record);

	return stack ? stack->depth : 0;
}

static size_t depth_by_libunwind(void *unused, const struct entry *entry)
{
	(void)unused;
	if (entry->record->type != PERF_RECORD_SAMPLE)
		return 0;
	return peer_unwind(entry->process, entry->record, addresses, DEPTH_LIMIT);
}

/* Returns the index after the batch that starts at `first`. */
static size_t read_batch(size_t first)
{
	size_t end = first;

	for (size_t bytes = 0; end < entry_count && bytes < BATCH_BYTES; end++) {
		const struct perfring_record *record = entries[end].record;

		for (size_t at = 0; samples_are_cached && at < record->size; at += 64)
			(void)((const volatile char *)record->header)[at];
		bytes += record->size;
	}
	return end;
}

static struct bench_result unwind_all(size_t (*depth_of)(void *, const struct entry *),
				      void *context)
{
	struct bench_result result = { 0 };

	for (size_t next = 0; next < entry_count;) {
		const size_t end = read_batch(next);
		const uint64_t start = bench_now();

		for (; next < end; next++) {
			const size_t depth = depth_of(context, &entries[next]);

			result.items += depth;
			result.checksum += entries[next].is_agreed ? depth * next : 0;
		}
		result.ns += bench_now() - start;
	}
	return result;
}

static struct bench_result by_rules(void *unused)
{
	struct perfring_system *system;

	(void)unused;
	bench_ok(perfring_system_new(&system, NULL, &bench_error));

	const struct bench_result result = unwind_all(depth_by_rules, system);

	perfring_system_free(system);
	return result;
}

static struct bench_result by_libunwind(void *with_system_calls)
{
	peer_restart();
	peer_set_sigprocmask(with_system_calls);

	const struct bench_result result = unwind_all(depth_by_libunwind, NULL);

	peer_set_sigprocmask(true);
	return result;
}

/* Our frame of a call lies within it, one byte before libunwind's return address. */
static bool libunwind_agrees(const struct perfring_system *system,
			     const struct perfring_stack *stack, const struct entry *entry)
{
	if (depth_by_libunwind(NULL, entry) != stack->depth)
		return false;
	for (size_t i = 0; i < stack->depth; i++) {
		const uint64_t theirs = peer_file_offset(entry->process, addresses[i]);

		if (theirs - perfring_system_offset(system, stack->frames[i]) > 1)
			return false;
	}
	return true;
}

static void compare(const char *name)
{
	const uint64_t earlier_calls = peer_count_sigprocmask_calls();
	struct perfring_system *system;
	unsigned int differing = 0, whole = 0;

	bench_ok(perfring_system_new(&system, NULL, &bench_error));
	peer_restart();
	for (size_t i = 0; i < entry_count; i++) {
		const struct perfring_stack *stack = feed(system, entries[i].record);

		if (!stack)
			continue;
		entries[i].is_agreed = libunwind_agrees(system, stack, &entries[i]);
		differing += !entries[i].is_agreed;
		whole += !stack->cut;
	}
	perfring_system_free(system);

	printf("\n%d samples of %s\n", SAMPLES, name);
	bench_figure("stacks that reach the root", 100.0 * whole / SAMPLES, "%");
	bench_figure("stacks that differ from libunwind's", 100.0 * differing / SAMPLES, "%");
	bench_figure("libunwind's sigprocmask calls",
		     (double)(peer_count_sigprocmask_calls() - earlier_calls) / SAMPLES,
		     "a sample");
	if (differing > MOST_DIFFERING)
		bench_fail("%s: libunwind finds other stacks", name);
}

static void race(const char *name, bool cached)
{
	static const char differs[] = "gives bare addresses; its files and mappings are ready";
	char title[128];

	samples_are_cached = cached;
	snprintf(title, sizeof(title), "Unwind %s, samples %s, %s library", name,
		 cached ? "just read" : "in main memory", bench_linkage());
	bench_run(&(struct bench_race){
		.title = title,
		.item = "frame",
		.rounds = 5,
		.contenders = {
			{ "cached rules", BENCH_OURS, by_rules },
			{ "libunwind as shipped", BENCH_PEER, by_libunwind, title, differs },
			{ "libunwind without sigprocmask", BENCH_PEER, by_libunwind, NULL, differs },
		},
	});
}

int main(void)
{
	for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
		struct recording recording;

		bench_ok(recording_make(&recording, &workloads[i], bench_scratch("programs"),
					SAMPLES, &bench_error));
		entry_count = recording.records.count;
		entries = calloc(entry_count, sizeof(*entries));
		if (!entries)
			bench_fail("out of memory");
		for (size_t j = 0; j < entry_count; j++) {
			entries[j].record = &recording.records.items[j];
			entries[j].process = peer_follow(entries[j].record);
		}
		compare(workloads[i].name);
		race(workloads[i].name, true);
		race(workloads[i].name, false);
		free(entries);
		recording_free(&recording);
	}
	return 0;
}
