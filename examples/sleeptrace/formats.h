/* SPDX-License-Identifier: MIT */
/* One writer for each output format. The caller flushes the stream, and checks it for errors. */
#ifndef SLEEPTRACE_FORMATS_H
#define SLEEPTRACE_FORMATS_H

#include <perfring/report.h>

#include "findings.h"
#include "options.h"
#include "timeline.h"

struct report {
	const struct findings *findings;
	const struct options *options;
	const char *const *caveats; /* then NULL */
	struct timeline *timeline;  /* for the trace format only */
	uint64_t offset;	    /* of the window, from the first one */
	FILE *out;
	bool in_colour;
	size_t width; /* of the terminal */
};

/* These three are sleeptrace's own. */
int write_text(const struct report *report, struct perfring_error *error);
int write_json(const struct report *report, struct perfring_error *error);
int write_trace(const struct report *report, struct perfring_error *error);

/* The library writes these, from a profile. The first is for wakeups too. */
int write_folded(const struct report *report, struct perfring_error *error);
int write_svg(const struct report *report, struct perfring_error *error);
int write_pprof(const struct report *report, struct perfring_error *error);

#endif
