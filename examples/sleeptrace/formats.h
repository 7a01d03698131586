/* SPDX-License-Identifier: MIT */
/* One writer for each output format. The caller checks the stream for errors. */
#ifndef SLEEPTRACE_FORMATS_H
#define SLEEPTRACE_FORMATS_H

#include <stdio.h>

#include "failure.h"
#include "profile.h"
#include "text.h"

struct report {
	const struct profile *profile;
	FILE *out;
	FILE *timeline;	 /* what trace_keep wrote */
	uint64_t offset; /* of the window, from the first one */
	bool in_colour;
	size_t width;
	struct perfring_error *error;
};

int write_text(const struct report *report);
int write_folded(const struct report *report);
int write_wakeups(const struct report *report);
int write_json(const struct report *report);
int write_svg(const struct report *report);
int write_pprof(const struct report *report);
int write_trace(const struct report *report);

/* Keeps a sleep for write_trace. `kind` is NULL if its stack was skipped. */
void trace_keep(FILE *timeline, const struct perfring_sleep *sleep, const struct kind *kind);

/* A step's name, with "_[k]" if it is the kernel's. */
void write_step(FILE *out, const struct step *step, enum text_style style);

/* What a reader must know to trust the figures, as sentences. */
struct caveats {
	char lines[10][400]; /* they can hold names, so escape them */
	size_t count;
};

void caveats_find(struct caveats *caveats, const struct profile *profile);

#endif
