/* SPDX-License-Identifier: MIT */
/* How to leave each frame: worked out from its row once, for every process that runs that code. */
#ifndef PFR_UNWIND_RULES_H
#define PFR_UNWIND_RULES_H

#include "base/table.h"
#include "process/space.h"
#include "unwind/arch.h"

/* The first three need only the pc, the stack pointer and the frame pointer. */
enum pfr_rule_kind {
	PFR_RULE_FROM_SP,
	PFR_RULE_FROM_FP,
	PFR_RULE_CHAIN,	 /* there is no row, so all that is left is to try the frame pointer */
	PFR_RULE_ROW,	 /* it takes the whole row */
	PFR_RULE_SIGNAL, /* so does a signal's trampoline */
	PFR_RULE_STOP,	 /* `cfa` is an enum perfring_stop */
};

/* Nearly every row comes down to this. */
struct pfr_rule {
	int32_t cfa;	/* from the stack or frame pointer */
	int32_t pc, fp; /* where they are saved, from the CFA; 0 if they are in their registers */
	enum pfr_rule_kind kind;
};

/* The frame that was last seen with some stack pointer. */
struct pfr_seen {
	uint64_t layout, address;
	perfring_frame frame;
	struct pfr_rule rule;
};

#define PFR_SEEN_SLOTS 1024U

/* Other files may use `modules` and `locator`. The rest is here for the inline calls. */
struct pfr_rules {
	const struct pfr_modules *modules;
	struct pfr_locator *locator;

	uint64_t revision;		      /* of the modules, when all this was true */
	struct pfr_table by_frame;	      /* of rules */
	struct pfr_table frame_sizes;	      /* by frame */
	struct pfr_cached_row *rows;	      /* the last few whole ones */
	struct pfr_seen seen[PFR_SEEN_SLOTS]; /* by stack pointer */
};

/* Returns NULL if memory ran out. */
struct pfr_rules *pfr_rules_new(const struct pfr_modules *modules, struct pfr_locator *locator);
void pfr_rules_free(struct pfr_rules *rules);

/* Forgets everything if the modules have been revised. Call it after they may have been. */
void pfr_rules_refresh(struct pfr_rules *rules);

int pfr_rules_learn(struct pfr_rules *rules, const struct pfr_arch *arch, perfring_frame frame,
		    bool in_call, const struct pfr_rule **rule);

/*
 * Gives a frame's rule, which is valid until the next call.
 *
 * For code with no table, the rule depends on whether the frame is `in_call`. But only a jump into
 * the middle of a call could put both at one address, so the first sight decides.
 */
static PFR_ALWAYS_INLINE int pfr_rules_get(struct pfr_rules *rules, const struct pfr_arch *arch,
					   perfring_frame frame, bool in_call,
					   const struct pfr_rule **rule)
{
	const struct pfr_rule *found = pfr_table_find(&rules->by_frame, frame);

	if (PFR_UNLIKELY(!found)) {
		const struct pfr_rule *learnt;
		const int ret = pfr_rules_learn(rules, arch, frame, in_call, &learnt);

		if (ret < 0)
			return ret;
		found = learnt;
	}
	*rule = found;
	return 0;
}

/*
 * Outer frames change slowly, so what was last seen at a stack pointer is usually still there. The
 * CPU can then go on to the next frame before this one's return address has come from memory.
 */
static inline struct pfr_seen *pfr_rules_seen_at(struct pfr_rules *rules, uint64_t sp)
{
	return &rules->seen[sp / 16 % PFR_SEEN_SLOTS];
}

/* Gives a frame's whole row, which is valid until the next call, or NULL if there is none. */
int pfr_rules_row(struct pfr_rules *rules, const struct pfr_arch *arch, perfring_frame frame,
		  bool in_call, const struct pfr_row **row);

/* Gives how far a frame's frame pointer is above its stack pointer. Returns 1, or 0 if unsure. */
int pfr_rules_frame_size(struct pfr_rules *rules, const struct pfr_arch *arch, perfring_frame frame,
			 bool in_call, uint32_t *size);

#endif
