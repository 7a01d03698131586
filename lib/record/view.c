// SPDX-License-Identifier: MIT
/* Reading a decoded record. This file also holds the exported twins of record.h's inlines. */
#define PERFRING_INLINE PERFRING_API
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#include "record/format.h"

#define NAME(type) [PERF_RECORD_##type] = #type

const char *perfring_record_type_name(uint32_t type)
{
	static const char *const names[] = {
		NAME(MMAP),
		NAME(LOST),
		NAME(COMM),
		NAME(EXIT),
		NAME(THROTTLE),
		NAME(UNTHROTTLE),
		NAME(FORK),
		NAME(READ),
		NAME(SAMPLE),
		NAME(MMAP2),
		NAME(AUX),
		NAME(ITRACE_START),
		NAME(LOST_SAMPLES),
		NAME(SWITCH),
		NAME(SWITCH_CPU_WIDE),
		NAME(NAMESPACES),
		NAME(KSYMBOL),
		NAME(BPF_EVENT),
		NAME(CGROUP),
		NAME(TEXT_POKE),
		[PERFRING_RECORD_AUX_OUTPUT_HW_ID] = "AUX_OUTPUT_HW_ID",
		[PERFRING_RECORD_CALLCHAIN_DEFERRED] = "CALLCHAIN_DEFERRED",
	};

	return type < PFR_COUNT(names) ? names[type] : NULL;
}

struct perfring_value perfring_values_get(const struct perfring_values *values, size_t index)
{
	const uint64_t format = values->format;
	struct perfring_value value = { 0 };

	if (index >= values->count)
		return value;

	/* The times follow the first word, which is a group's size or a single event's count. */
	const uint64_t *word = values->words + 1;

	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		value.time_enabled = *word++;
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		value.time_running = *word++;
	word += index * pfr_read_words_each(format);
	value.value = format & PERF_FORMAT_GROUP ? *word++ : values->words[0];
	if (format & PERF_FORMAT_ID)
		value.id = *word++;
	if (format & PERFRING_FORMAT_LOST)
		value.lost = *word;
	return value;
}

bool perfring_regs_get(const struct perfring_regs *regs, unsigned int index, uint64_t *value)
{
	if (!regs->values || index >= 64)
		return false;

	const uint64_t bit = 1ULL << index;

	if (!(regs->mask & bit))
		return false;
	/* Each lower register of the mask has a value before this one's. */
	*value = regs->values[__builtin_popcountll(regs->mask & (bit - 1))];
	return true;
}
