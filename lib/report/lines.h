/* SPDX-License-Identifier: MIT */
/*
 * A profile as people read it. A line is the names of an entry's labels and then of its frames,
 * outermost first. Entries that read the same are one line, and the lines are sorted.
 */
#ifndef PFR_REPORT_LINES_H
#define PFR_REPORT_LINES_H

#include "report/format.h"
#include "report/text.h"

enum pfr_name_kind {
	PFR_NAME_TEXT, /* a label, a text frame, or a mark such as PFR_CUT */
	PFR_NAME_USER,
	PFR_NAME_KERNEL, /* its text ends in PFR_KERNEL_MARK */
};

/* Equal texts are the same pointer. */
struct pfr_name {
	const char *text;
	size_t size;
	enum pfr_name_kind kind;
	uint32_t rank; /* its place among the names in byte order */
};

struct pfr_report_line {
	const struct pfr_name *const *names;
	size_t length;
	const uint64_t *values;
};

struct pfr_report_lines {
	struct pfr_report_line *items;
	size_t count;
};

/* Which form names take. */
enum pfr_naming {
	PFR_NAMING_RAW,	   /* the format escapes them */
	PFR_NAMING_FOLDED, /* escaped already, so that what comes out the same is merged */
};

/* An empty label reads as PFR_UNKNOWN. */
int pfr_report_lines_new(struct pfr_report_lines **lines, const struct pfr_report *report,
			 const struct pfr_label_list *labels, enum pfr_naming naming);

void pfr_report_lines_free(struct pfr_report_lines *lines);

/* Returns how many names two lines have in common at their start. */
static inline size_t pfr_report_lines_shared(const struct pfr_report_line *left,
					     const struct pfr_report_line *right)
{
	const size_t most = PFR_MIN(left->length, right->length);
	size_t shared = 0;

	while (shared < most && left->names[shared] == right->names[shared])
		shared++;
	return shared;
}

#endif
