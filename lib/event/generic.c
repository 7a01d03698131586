// SPDX-License-Identifier: MIT
/* The names of the events that the kernel's ABI defines. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "event/names.h"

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

/* If a spelling in `table` starts `*name`, up to a dash or the end, steps past it. */
static int take(const char **name, const char *const *table, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (const char *word = table[i]; *word; word += strspn(word, " ")) {
			const size_t length = strcspn(word, " ");
			const char *rest = *name + length;

			if (strncasecmp(*name, word, length) == 0 &&
			    (*rest == '\0' || (*rest == '-' && rest[1]))) {
				*name = rest + (*rest == '-');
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

static bool find_cache(const char *name, uint64_t *config)
{
	const int cache = TAKE(&name, caches);
	int operation = TAKE(&name, operations);
	const int result = TAKE(&name, results);

	if (operation < 0)
		operation = TAKE(&name, operations);
	operation = PFR_MAX(operation, 0);
	*config = (uint64_t)(cache | operation << 8 | PFR_MAX(result, 0) << 16);
	return cache >= 0 && *name == '\0' && has_operation((uint64_t)cache, (uint64_t)operation);
}

static bool find_raw(const char *name, uint64_t *config)
{
	if (*name != 'r' && *name != 'R')
		return false;
	name += strncasecmp(name, "r0x", 3) == 0 ? 3 : 1;

	const size_t digits = strspn(name, "0123456789abcdefABCDEF");

	*config = strtoull(name, NULL, 16);
	return digits > 0 && digits <= 16 && name[digits] == '\0';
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

int pfr_generic_list(unsigned int kinds, perfring_event_fn *receive, void *context)
{
	static const struct {
		enum perfring_event_kind kind;
		uint32_t type;
		size_t count;
	} sets[] = {
		{ PERFRING_EVENTS_HARDWARE, PERF_TYPE_HARDWARE, PFR_COUNT(hardware) },
		{ PERFRING_EVENTS_SOFTWARE, PERF_TYPE_SOFTWARE, PFR_COUNT(software) },
		{ PERFRING_EVENTS_CACHE, PERF_TYPE_HW_CACHE, PFR_COUNT(caches) * 3 * 2 },
	};
	char name[64];
	int ret = 0;

	for (size_t set = 0; set < PFR_COUNT(sets); set++) {
		const bool is_cache = sets[set].type == PERF_TYPE_HW_CACHE;

		for (uint64_t i = 0; ret >= 0 && (kinds & sets[set].kind) && i < sets[set].count;
		     i++) {
			if (is_cache && !has_operation(i / 6, i / 2 % 3))
				continue;
			pfr_generic_name(name, sizeof(name), sets[set].type,
					 is_cache ? i / 6 | (i / 2 % 3) << 8 | (i % 2) << 16 : i);
			ret = receive(&(struct perfring_event_info){ name, "", sets[set].kind },
				      context);
		}
	}
	return ret;
}
