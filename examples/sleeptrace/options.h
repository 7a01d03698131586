/* SPDX-License-Identifier: MIT */
/* sleeptrace's command line. */
#ifndef SLEEPTRACE_OPTIONS_H
#define SLEEPTRACE_OPTIONS_H

#include <perfring/sleep.h>

#define STATE_BIT(state) (1U << (state))

enum format {
	FORMAT_TEXT,
	FORMAT_FOLDED,
	FORMAT_WAKEUPS,
	FORMAT_JSON,
	FORMAT_SVG,
	FORMAT_PPROF,
	FORMAT_TRACE,
};

struct options {
	char **command; /* NULL if there is none */
	const char *input, *output, *save, *sysroot;
	enum format format;
	size_t top;
	bool top_was_given;
	unsigned int states; /* the STATE_BIT of each enum perfring_state that is wanted */
	char **thread_filters;
	size_t thread_filter_count;
	struct perfring_sleeps_options join;
	struct perfring_tracer_options tracer;
	pid_t *processes, *threads; /* those of `tracer` */
};

/* Exits after --help, --version or a mistake. */
void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

#endif
