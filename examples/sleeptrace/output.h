/* SPDX-License-Identifier: MIT */
/* Where reports go. A file is opened before the trace, but emptied only by the first report. */
#ifndef SLEEPTRACE_OUTPUT_H
#define SLEEPTRACE_OUTPUT_H

#include "formats.h"

struct output {
	const struct options *options;
	FILE *file;
	FILE *timeline; /* for the trace format only */
	uint64_t first_start;
	bool was_created, has_report;
};

int output_open(struct output *output, const struct options *options, struct perfring_error *error);
int output_report(struct output *output, const struct profile *profile,
		  struct perfring_error *error);

/* Removes a file that it made and that got no report. */
void output_close(struct output *output);

#endif
