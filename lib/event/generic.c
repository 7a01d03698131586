// SPDX-License-Identifier: MIT
#include "event/generic.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "event/text.h"

/* Each is indexed by config, and gives the usual spelling first. */
static const char *const hardware[] = {
	"cycles cpu-cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches branch-instructions",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend idle-cycles-frontend",
	"stalled-cycles-backend idle-cycles-backend",
	"ref-cycles",
};
static const char *const software[] = {
	"cpu-clock",
	"task-clock",
	"page-faults faults",
	"context-switches cs",
	"cpu-migrations migrations",
	"minor-faults",
	"major-faults",
	"alignment-faults",
	"emulation-faults",
	"dummy",
	"bpf-output",
	"cgroup-switches",
};
static const char *const caches[] = {
	"L1-dcache l1-d l1d L1-data",
	"L1-icache l1-i l1i L1-instruction",
	"LLC L2",
	"dTLB d-tlb Data-TLB",
	"iTLB i-tlb Instruction-TLB",
	"branch bpu btb bpc",
	"node",
};
static const char *const operations[] = {
	"load loads read",
	"store stores write",
	"prefetch prefetches speculative-read speculative-load",
};
static const char *const results[] = { "refs reference ops access", "misses miss" };

/* If `word` starts `name`, up to a dash or the end, returns what follows both. Else NULL. */
static const char *skip_word(const char *name, const char *word, size_t length)
{
	if (strncasecmp(name, word, length) != 0)
		return NULL;
	name += length;
	if (name[0] == '-' && name[1] != '\0')
		return name + 1;
	return *name == '\0' ? name : NULL;
}

/* Steps past a spelling in `table` that starts `*name`, and returns its index. Else -1. */
static int take(const char **name, const char *const *table, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (const char *word = table[i]; *word; word += strspn(word, " ")) {
			const size_t length = strcspn(word, " ");
			const char *rest = skip_word(*name, word, length);

			if (rest) {
				*name = rest;
				return (int)i;
			}
			word += length;
		}
	}
	return -1;
}

#define TAKE(name, table) take(name, table, PFR_COUNT(table))

static bool find_whole(const char *name, const char *const *table, size_t count, uint64_t *config)
{
	const int index = take(&name, table, count);

	*config = (uint64_t)index;
	return index >= 0 && *name == '\0';
}

static bool has_operation(uint64_t cache, uint64_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* CACHE[-OPERATION][-RESULT], with the last two in either order. */
static bool find_cache(const char *name, uint64_t *config)
{
	const int cache = TAKE(&name, caches);
	int operation = TAKE(&name, operations);
	int result = TAKE(&name, results);

	if (operation < 0)
		operation = TAKE(&name, operations);
	if (cache < 0 || *name != '\0')
		return false;
	if (operation < 0)
		operation = PERF_COUNT_HW_CACHE_OP_READ;
	if (result < 0)
		result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
	*config = pfr_cache_config((uint64_t)cache, (uint64_t)operation, (uint64_t)result);
	return has_operation((uint64_t)cache, (uint64_t)operation);
}

static bool find_raw(const char *name, uint64_t *config)
{
	if (!pfr_has_prefix(name, "r"))
		return false;

	const char *digits = name + (pfr_has_prefix(name, "r0x") ? 3 : 1);

	*config = strtoull(digits, NULL, 16);
	return pfr_is_made_of(digits, PFR_HEX_DIGITS) && strlen(digits) <= 16;
}

bool pfr_generic_find(const char *name, uint32_t *type, uint64_t *config)
{
	if (find_whole(name, hardware, PFR_COUNT(hardware), config))
		*type = PERF_TYPE_HARDWARE;
	else if (find_whole(name, software, PFR_COUNT(software), config))
		*type = PERF_TYPE_SOFTWARE;
	else if (find_cache(name, config))
		*type = PERF_TYPE_HW_CACHE;
	else if (find_raw(name, config))
		*type = PERF_TYPE_RAW;
	else
		return false;
	return true;
}

/* The arguments of "%.*s" for the usual spelling. */
#define USUAL(spellings) (int)strcspn(spellings, " "), (spellings)

void pfr_generic_name(char *name, size_t capacity, uint32_t type, uint64_t config)
{
	const uint64_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;
	const char *plural = operation == PERF_COUNT_HW_CACHE_OP_PREFETCH ? "es" : "s";

	if (type == PERF_TYPE_HARDWARE && config < PFR_COUNT(hardware))
		snprintf(name, capacity, "%.*s", USUAL(hardware[config]));
	else if (type == PERF_TYPE_SOFTWARE && config < PFR_COUNT(software))
		snprintf(name, capacity, "%.*s", USUAL(software[config]));
	else if (type == PERF_TYPE_HW_CACHE && cache < PFR_COUNT(caches) &&
		 operation < PFR_COUNT(operations) && result < PFR_COUNT(results))
		snprintf(name, capacity, "%.*s-%.*s%s", USUAL(caches[cache]),
			 USUAL(operations[operation]), result ? "-misses" : plural);
	else if (type == PERF_TYPE_RAW)
		snprintf(name, capacity, "r%" PRIx64, config);
	else
		snprintf(name, capacity, "type=%" PRIu32 ",config=0x%" PRIx64, type, config);
}

static int list_one(enum perfring_event_kind kind, uint32_t type, uint64_t config,
		    const struct pfr_listener *listener)
{
	char name[64];

	pfr_generic_name(name, sizeof(name), type, config);
	return pfr_listener_tell(listener, name, "", kind);
}

static int list_configs(enum perfring_event_kind kind, uint32_t type, size_t count,
			const struct pfr_listener *listener)
{
	for (uint64_t config = 0; config < count; config++) {
		const int ret = list_one(kind, type, config, listener);

		if (ret < 0)
			return ret;
	}
	return 0;
}

int pfr_generic_list_hardware(const struct pfr_listener *listener)
{
	return list_configs(PERFRING_EVENTS_HARDWARE, PERF_TYPE_HARDWARE, PFR_COUNT(hardware),
			    listener);
}

int pfr_generic_list_software(const struct pfr_listener *listener)
{
	return list_configs(PERFRING_EVENTS_SOFTWARE, PERF_TYPE_SOFTWARE, PFR_COUNT(software),
			    listener);
}

static int list_cache(uint64_t cache, const struct pfr_listener *listener)
{
	for (uint64_t operation = 0; operation < PFR_COUNT(operations); operation++) {
		if (!has_operation(cache, operation))
			continue;
		for (uint64_t result = 0; result < PFR_COUNT(results); result++) {
			const int ret =
				list_one(PERFRING_EVENTS_CACHE, PERF_TYPE_HW_CACHE,
					 pfr_cache_config(cache, operation, result), listener);

			if (ret < 0)
				return ret;
		}
	}
	return 0;
}

int pfr_generic_list_caches(const struct pfr_listener *listener)
{
	for (uint64_t cache = 0; cache < PFR_COUNT(caches); cache++) {
		const int ret = list_cache(cache, listener);

		if (ret < 0)
			return ret;
	}
	return 0;
}
