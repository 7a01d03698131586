// SPDX-License-Identifier: MIT
/* A sample's union perf_mem_data_src in words. Its newer members are missing from old headers. */
#include <stdio.h>
#include <string.h>

#include <perfring/event.h>

#include "base/compiler.h"

#define SNOOPX_SHIFT 38
#define BLOCKED_SHIFT 40
#define HOPS_SHIFT 43
#define TLB_LOOKUP (PERF_MEM_TLB_HIT | PERF_MEM_TLB_MISS | PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2)

struct phrase {
	char text[PERFRING_DATA_SRC_TEXT_SIZE];
	bool is_new_clause;
};

static void add(struct phrase *phrase, const char *joint, const char *word)
{
	const size_t used = strlen(phrase->text);

	if (!word)
		return;
	if (used == 0)
		joint = "";
	else if (phrase->is_new_clause)
		joint = ", ";
	snprintf(phrase->text + used, sizeof(phrase->text) - used, "%s%s", joint, word);
	phrase->is_new_clause = false;
}

/* Adds the word of each bit that is set, as alternatives. */
static void add_bits(struct phrase *phrase, uint64_t bits, const char *const *words, size_t count)
{
	const char *joint = " ";

	for (size_t i = 0; i < count; i++) {
		if (words[i] && (bits >> i & 1)) {
			add(phrase, joint, words[i]);
			joint = " or ";
		}
	}
}

#define WORDS(...) ((const char *const[]){ __VA_ARGS__ })
#define ADD_BITS(phrase, bits, ...)                                                                \
	add_bits(phrase, bits, WORDS(__VA_ARGS__), PFR_COUNT(WORDS(__VA_ARGS__)))
#define ADD_CLAUSE(phrase, bits, ...)                                                              \
	((phrase)->is_new_clause = true, ADD_BITS(phrase, bits, __VA_ARGS__))

static void add_level(struct phrase *phrase, uint64_t data_src)
{
	static const char *const levels[16] = {
		NULL,
		"L1",
		"L2",
		"L3",
		"L4",
		"L2 miss buffer",
		"memory-side cache",
		"L0",
		"uncached",
		"CXL",
		"I/O",
		"cache",
		"fill buffer",
		"RAM",
		"persistent memory",
	};
	static const char *const hops[8] = { NULL, "(another core)", "(another node)",
					     "(another socket)", "(another board)" };
	/* Older kernels and PMUs name the level by these bits alone. */
	const uint64_t level_bits = data_src >> PERF_MEM_LVL_SHIFT;
	const char *level = levels[data_src >> PERF_MEM_LVLNUM_SHIFT & 15];

	phrase->is_new_clause = true;
	if (level) {
		add(phrase, " ", data_src >> PERF_MEM_REMOTE_SHIFT & 1 ? "remote" : NULL);
		add(phrase, " ", level);
	} else {
		ADD_BITS(phrase, level_bits >> 3, "L1", "fill buffer", "L2", "L3", "RAM",
			 "remote RAM", "far remote RAM", "remote cache", "far remote cache", "I/O",
			 "uncached");
	}
	ADD_BITS(phrase, level_bits, NULL, "hit", "miss");
	add(phrase, " ", hops[data_src >> HOPS_SHIFT & 7]);
}

const char *perfring_data_src_describe(char *text, size_t capacity, uint64_t data_src)
{
	const uint64_t tlb = data_src >> PERF_MEM_TLB_SHIFT;
	struct phrase phrase = { "", false };

	/* Bit 0 of most members says that there is nothing to say. */
	ADD_CLAUSE(&phrase, data_src, NULL, "load", "store", "prefetch", "execute");
	add_level(&phrase, data_src);
	ADD_CLAUSE(&phrase, data_src >> PERF_MEM_SNOOP_SHIFT, NULL, NULL, "snoop hit", "snoop miss",
		   "snoop hit modified");
	ADD_CLAUSE(&phrase, data_src >> SNOOPX_SHIFT, "forwarded", "from a peer");
	ADD_CLAUSE(&phrase, tlb >> 3, "L1", "L2");
	add(&phrase, " ", tlb & TLB_LOOKUP ? "TLB" : NULL);
	ADD_BITS(&phrase, tlb, NULL, "hit", "miss");
	ADD_CLAUSE(&phrase, tlb >> 5, "page walk", "page fault");
	ADD_CLAUSE(&phrase, data_src >> PERF_MEM_LOCK_SHIFT, NULL, "locked");
	ADD_CLAUSE(&phrase, data_src >> BLOCKED_SHIFT, NULL, "blocked by data",
		   "blocked by address");
	snprintf(text, capacity, "%s", phrase.text[0] ? phrase.text : "unknown");
	return text;
}
