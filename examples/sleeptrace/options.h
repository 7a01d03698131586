/* SPDX-License-Identifier: MIT */
/* sleeptrace's command line. */
#ifndef SLEEPTRACE_OPTIONS_H
#define SLEEPTRACE_OPTIONS_H

#include <perfring/sleep.h>

#define MOST_LISTED 1024
#define DEFAULT_TOP 10

enum format {
	FORMAT_TEXT,
	FORMAT_FOLDED,
	FORMAT_WAKEUPS,
	FORMAT_JSON,
	/* These hold one window only. */
	FORMAT_SVG,
	FORMAT_PPROF,
	FORMAT_TRACE,
};

struct options {
	char **command; /* NULL if there is none */
	const char *input, *output, *save, *sysroot;
	enum format format;
	size_t top;
	unsigned int states; /* a bit for each enum perfring_state that is wanted */
	char thread_filters[MOST_LISTED][64];
	size_t thread_filter_count;
	struct perfring_sleeps_options join;
	struct perfring_tracer_options tracer;
	pid_t processes[MOST_LISTED], threads[MOST_LISTED];
};

/* Exits after --help, --version or a mistake. */
void options_parse(struct options *options, int argc, char **argv);

#endif
