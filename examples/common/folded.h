/* SPDX-License-Identifier: MIT */
/* Names for frames, and folded stacks: `thread name;outermost frame;...;innermost frame WEIGHT`. */
#ifndef EXAMPLES_FOLDED_H
#define EXAMPLES_FOLDED_H

#include <perfring/stack.h>

#include "tally.h"
#include "text.h"

/* Stands outermost in a stack whose outer frames are missing. */
#define FOLDED_CUT "[cut]"

/*
 * Each frame as `name`, `name_[k]` or `file+0xoffset`, escaped once. Set `system` and `style`, and
 * the rest to zeros.
 */
struct labels {
	struct perfring_system *system;
	enum text_style style;
	struct tally texts;
	struct tally_entry **by_symbol;
	size_t capacity;
	const char *missing_file; /* one whose frames have no names for that reason */
};

/* Equal labels are the same entry of `texts`, whose key is the text. */
int labels_get(struct labels *labels, perfring_frame frame, const struct tally_entry **label,
	       struct perfring_error *error);
void labels_free(struct labels *labels);

struct folded;

int folded_new(struct folded **folded, struct perfring_error *error);
void folded_free(struct folded *folded);

/*
 * Adds `weight` to a line. It names no frame yet, so it is quick. `thread` and `stack` may be NULL
 * if they are unknown.
 */
int folded_add(struct folded *folded, const char *thread, const struct perfring_stack *stack,
	       uint64_t weight, struct perfring_error *error);

/* Writes the lines, sorted, with equal ones merged. The caller checks `out` for errors. */
int folded_write(struct folded *folded, struct labels *labels, FILE *out,
		 struct perfring_error *error);

#endif
