/* SPDX-License-Identifier: MIT */
/* The command line. */
#ifndef DUMP_OPTIONS_H
#define DUMP_OPTIONS_H

#include <stdbool.h>

#define EXIT_USAGE 2

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_STATS,
	FORMAT_FOLDED,
	FORMAT_PPROF,
	FORMAT_SVG,
};

struct options {
	enum format format;
	const char *path; /* NULL for standard input */
	const char *event;
	const char *sysroot;
	bool file_order;
	bool inlined;
	bool no_source;
	bool counts_samples;
};

/* Exits after the help, the version or a mistake. */
struct options options_parse(int argc, char **argv);

#endif
