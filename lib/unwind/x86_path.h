/* SPDX-License-Identifier: MIT */
/* What becomes of rsp and rbp along one path through x86-64 code. */
#ifndef PFR_UNWIND_X86_PATH_H
#define PFR_UNWIND_X86_PATH_H

#include "unwind/x86_decode.h"

/* A value, as an offset from what rsp or rbp was where the path began. */
struct pfr_x86_value {
	enum pfr_x86_base {
		PFR_X86_UNKNOWN,
		PFR_X86_FROM_SP,
		PFR_X86_FROM_FP,
	} base;
	int64_t offset;
};

struct pfr_x86_path {
	uint64_t pc;
	struct pfr_x86_value sp, fp;
	struct pfr_x86_value r11;    /* where the loop that probes a large frame will end */
	struct pfr_x86_value stored; /* where the path stored the first value of rbp */
	struct pfr_x86_value loaded; /* where it loaded another value of rbp from */
	bool is_framed;		     /* rbp was last set from rsp */
	bool is_outermost;	     /* rbp was cleared unsaved, as the ABI marks a first frame */
	bool has_probed; /* it has just been through that loop, so the next branch is not taken */
};

static inline struct pfr_x86_path pfr_x86_path_from(uint64_t pc)
{
	return (struct pfr_x86_path){ .pc = pc,
				      .sp.base = PFR_X86_FROM_SP,
				      .fp.base = PFR_X86_FROM_FP };
}

static inline struct pfr_x86_value pfr_x86_plus(struct pfr_x86_value value, int64_t offset)
{
	return (struct pfr_x86_value){ value.base, value.offset + offset };
}

static inline bool pfr_x86_same(struct pfr_x86_value a, struct pfr_x86_value b)
{
	return a.base != PFR_X86_UNKNOWN && a.base == b.base && a.offset == b.offset;
}

/* Whether rbp has the value that it began with. */
static inline bool pfr_x86_fp_is_intact(const struct pfr_x86_path *path)
{
	return path->fp.base == PFR_X86_FROM_FP && path->fp.offset == 0;
}

/*
 * Steps over the instruction at the path's pc. A call is taken to return and a branch not to be
 * taken. Returns true if the branch can be taken as well, and leaves that to the caller.
 */
bool pfr_x86_follow(struct pfr_x86_path *path, const struct pfr_x86_instruction *instruction);

#endif
