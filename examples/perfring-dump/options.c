// SPDX-License-Identifier: MIT
#include "options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "message.h"

static const char usage[] =
	"usage: perfring-dump [OPTION...] FILE\n"
	"Shows the header and every record of a perf.data recording. FILE may be - or a folder.\n"
	"\n"
	"  --json         one JSON object for each record\n"
	"  --stats        how many records there are of each type\n"
	"  --folded       named stacks with their weights, for flame-graph tools\n"
	"  --svg          a flame graph\n"
	"  --pprof        a profile for pprof, Pyroscope or Parca\n"
	"\n"
	"  --event NAME   leave out the samples of other events\n"
	"  --samples      weigh stacks by their samples, even where the periods differ\n"
	"  --inline       show inlined calls as frames\n"
	"  --no-source    leave files, lines and inlined calls out of pprof, which is quicker\n"
	"  --file-order   show records as they are stored, not by time\n"
	"  --sysroot DIR  look for the recorded programs in DIR first\n"
	"  -h, --help     show this help\n"
	"  --version      show the version\n";

/* What getopt gives for an option that is no format. */
enum {
	OPTION_HELP = 'h',
	OPTION_EVENT = 256,
	OPTION_FILE_ORDER,
	OPTION_INLINE,
	OPTION_NO_SOURCE,
	OPTION_SAMPLES,
	OPTION_SYSROOT,
	OPTION_VERSION,
};

static const struct option long_options[] = {
	{ "json", no_argument, NULL, FORMAT_JSON },
	{ "stats", no_argument, NULL, FORMAT_STATS },
	{ "folded", no_argument, NULL, FORMAT_FOLDED },
	{ "pprof", no_argument, NULL, FORMAT_PPROF },
	{ "svg", no_argument, NULL, FORMAT_SVG },
	{ "event", required_argument, NULL, OPTION_EVENT },
	{ "file-order", no_argument, NULL, OPTION_FILE_ORDER },
	{ "inline", no_argument, NULL, OPTION_INLINE },
	{ "no-source", no_argument, NULL, OPTION_NO_SOURCE },
	{ "samples", no_argument, NULL, OPTION_SAMPLES },
	{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
	{ "help", no_argument, NULL, OPTION_HELP },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ 0 },
};

static _Noreturn void exit_with_usage(const char *mistake)
{
	if (mistake)
		complain(NULL, mistake);
	fputs(usage, stderr);
	exit(EXIT_USAGE);
}

static void take_option(struct options *options, int option)
{
	switch (option) {
	case FORMAT_JSON:
	case FORMAT_STATS:
	case FORMAT_FOLDED:
	case FORMAT_PPROF:
	case FORMAT_SVG:
		if (options->format != FORMAT_TEXT && options->format != (enum format)option)
			exit_with_usage(
				"choose one of --json, --stats, --folded, --svg and --pprof");
		options->format = (enum format)option;
		break;
	case OPTION_EVENT:
		options->event = optarg;
		break;
	case OPTION_FILE_ORDER:
		options->file_order = true;
		break;
	case OPTION_INLINE:
		options->inlined = true;
		break;
	case OPTION_NO_SOURCE:
		options->no_source = true;
		break;
	case OPTION_SAMPLES:
		options->counts_samples = true;
		break;
	case OPTION_SYSROOT:
		options->sysroot = optarg;
		break;
	case OPTION_HELP:
		fputs(usage, stdout);
		exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
	case OPTION_VERSION:
		printf("perfring-dump %s\n", perfring_version());
		exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
	default:
		/* getopt has said what is wrong. */
		exit_with_usage(NULL);
	}
}

struct options options_parse(int argc, char **argv)
{
	struct options options = { .format = FORMAT_TEXT };
	int option;

	while ((option = getopt_long(argc, argv, "h", long_options, NULL)) != -1)
		take_option(&options, option);
	if (optind != argc - 1)
		exit_with_usage("name one recording");
	if (strcmp(argv[optind], "-") != 0)
		options.path = argv[optind];
	if (!options.path && isatty(STDIN_FILENO))
		exit_with_usage("standard input is a terminal, not a recording");
	if (options.format == FORMAT_PPROF && isatty(STDOUT_FILENO)) {
		complain(NULL, "pprof is not text; send it to a file, such as with > cpu.pprof");
		exit(EXIT_USAGE);
	}
	return options;
}
