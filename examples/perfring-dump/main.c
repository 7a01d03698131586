// SPDX-License-Identifier: MIT
/* perfring-dump: shows a perf.data recording as text, JSON, counts or folded stacks. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "folded.h"
#include "print.h"
#include "progress.h"

#define EXIT_USAGE 2
#define COMMON_TYPES 128U

static const char usage[] =
	"usage: perfring-dump [OPTION...] FILE\n"
	"Shows the header and every record of a perf.data recording. FILE may be - or a folder.\n"
	"\n"
	"  --json         one JSON object for each record\n"
	"  --stats        how many records there are of each type\n"
	"  --folded       named stacks with their sample counts, for flame graphs\n"
	"  --event NAME   leave out the samples of other events\n"
	"  --file-order   show records as they are stored, not by time\n"
	"  --sysroot DIR  look for the recorded programs in DIR first\n"
	"  -h, --help     show this help\n"
	"  --version      show the version\n";

enum format {
	TEXT = 't',
	JSON = 'j',
	STATS = 's',
	FOLDED = 'f'
};

struct dump {
	enum format format;
	const char *path, *event;
	struct perfring_file_options file_options;
	struct perfring_system_options system_options;

	struct perfring_file *file;
	struct perfring_stream *stream;
	struct perfring_system *system;
	struct folded *folded;
	struct labels labels;
	struct tally rare_types;
	uint64_t common_types[COMMON_TYPES];
	uint64_t samples, cut_stacks;
	const struct perfring_attr *sampled;
	bool mixes_events;
	struct perfring_error error;
	struct line line;
};

static void complain(const char *about, const char *message)
{
	fputs("perfring-dump: ", stderr);
	if (about) {
		text_write(stderr, about, TEXT_TERMINAL);
		fputs(": ", stderr);
	}
	text_write(stderr, message, TEXT_TERMINAL);
	fputc('\n', stderr);
}

static _Noreturn void misused(const char *message)
{
	complain(NULL, message);
	fputs(usage, stderr);
	exit(EXIT_USAGE);
}

static void parse_arguments(struct dump *dump, int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, JSON },
		{ "stats", no_argument, NULL, STATS },
		{ "folded", no_argument, NULL, FOLDED },
		{ "event", required_argument, NULL, 'e' },
		{ "file-order", no_argument, NULL, 'o' },
		{ "sysroot", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		if (option == JSON || option == STATS || option == FOLDED) {
			if (dump->format != TEXT && dump->format != (enum format)option)
				misused("choose one of --json, --stats and --folded");
			dump->format = (enum format)option;
		} else if (option == 'e') {
			dump->event = optarg;
		} else if (option == 'o') {
			dump->file_options.file_order = true;
		} else if (option == 'r') {
			dump->system_options.sysroot = optarg;
		} else if (option == 'h') {
			exit(fputs(usage, stdout) < 0);
		} else if (option == 'v') {
			exit(printf("perfring-dump %s\n", perfring_version()) < 0);
		} else {
			fputs(usage, stderr);
			exit(EXIT_USAGE);
		}
	}
	if (optind != argc - 1)
		misused("name one recording");
	dump->path = argv[optind];
	if (strcmp(dump->path, "-") == 0 && isatty(STDIN_FILENO))
		misused("standard input is a terminal, not a recording");
}

static const char *type_name(const struct dump *dump, uint32_t type, char numbered[static 16])
{
	const char *name = perfring_file_type_name(dump->file, type);

	if (!name)
		snprintf(numbered, 16, "TYPE%u", type);
	return name ? name : numbered;
}

static int count(struct dump *dump, uint32_t type)
{
	if (type < COMMON_TYPES) {
		dump->common_types[type]++;
		return 0;
	}

	struct tally_entry *entry = tally_get(&dump->rare_types, &type, sizeof(type));

	if (!entry)
		return out_of_memory(&dump->error);
	entry->sum++;
	return 0;
}

static void print_counts(const struct dump *dump)
{
	char numbered[16];
	uint32_t type;

	for (type = 0; type < COMMON_TYPES; type++)
		if (dump->common_types[type])
			printf("%s %" PRIu64 "\n", type_name(dump, type, numbered),
			       dump->common_types[type]);
	for (size_t i = 0; i < dump->rare_types.count; i++) {
		memcpy(&type, dump->rare_types.entries[i]->key, sizeof(type));
		printf("%s %" PRIu64 "\n", type_name(dump, type, numbered),
		       dump->rare_types.entries[i]->sum);
	}
}

static void print_json(struct dump *dump, const struct perfring_record *record)
{
	char numbered[16];

	dump->line.first = true;
	line_open(&dump->line, NULL, '{');
	line_string(&dump->line, "type", type_name(dump, record->type, numbered));
	print_fields(&dump->line, dump->stream, record);
	line_text(&dump->line, "}\n");
}

static int print_stack(struct dump *dump, const struct perfring_stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct tally_entry *label;
		const int ret = labels_get(&dump->labels, stack->frames[i], &label, &dump->error);

		if (ret < 0)
			return ret;
		line_indented(&dump->line, label->key, label->size);
	}
	if (stack->cut) {
		line_text(&dump->line, "\t" FOLDED_CUT " ");
		line_text(&dump->line, perfring_stop_text(stack->stop));
		line_text(&dump->line, "\n");
	}
	return 0;
}

static int print_text(struct dump *dump, const struct perfring_record *record,
		      const struct perfring_stack *stack)
{
	const char *thread = stack ? perfring_system_thread_name(dump->system, record->tid) : NULL;
	char numbered[16];

	if (record->time)
		line_seconds(&dump->line, record->time);
	line_text(&dump->line, record->time ? " " : "- ");
	line_text(&dump->line, type_name(dump, record->type, numbered));
	dump->line.first = false;
	if (thread)
		line_string(&dump->line, "comm", thread);
	print_fields(&dump->line, dump->stream, record);
	line_text(&dump->line, "\n");
	return stack ? print_stack(dump, stack) : 0;
}

static int show(struct dump *dump, const struct perfring_record *record)
{
	const struct perfring_stack *stack = NULL;
	const bool sample = record->type == PERF_RECORD_SAMPLE;

	if (sample && dump->event && strcmp(record->attr->name, dump->event) != 0)
		return 0;
	if (dump->format == STATS)
		return count(dump, record->type);
	if (dump->format == JSON) {
		print_json(dump, record);
		return 0;
	}

	const int ret = sample ? perfring_system_stack(dump->system, record, &stack, &dump->error)
			       : perfring_system_update(dump->system, record, &dump->error);

	if (ret < 0)
		return ret;
	if (dump->format == TEXT)
		return print_text(dump, record, stack);
	/* The dummy event never samples, so these are a tool's notes. */
	if (!stack || (record->attr->type == PERF_TYPE_SOFTWARE &&
		       record->attr->config == PERF_COUNT_SW_DUMMY))
		return 0;
	dump->samples++;
	dump->cut_stacks += stack->cut;
	if (dump->sampled != record->attr && dump->sampled)
		dump->mixes_events |= strcmp(dump->sampled->name, record->attr->name) != 0;
	dump->sampled = record->attr;
	return folded_add(dump->folded, perfring_system_thread_name(dump->system, record->tid),
			  stack, 1, &dump->error);
}

static int show_all(struct dump *dump)
{
	struct progress progress = progress_start(dump->format == TEXT || dump->format == JSON);
	struct perfring_record record;
	int ret;

	for (unsigned int seen = 1;; seen++) {
		ret = perfring_stream_next(dump->stream, &record, 0, &dump->error);
		/* Whoever watches a live pipe sees all that has come. */
		while (ret == -EAGAIN || ret == -EINTR) {
			line_flush(&dump->line);
			ret = perfring_stream_next(dump->stream, &record, -1, &dump->error);
		}
		if (ret <= 0 || (ret = show(dump, &record)) < 0)
			break;
		if (seen % 1024 == 0) {
			if (ferror(stdout))
				break;
			progress_update(&progress, dump->file);
		}
	}
	progress_clear(&progress);
	line_flush(&dump->line);
	return ret;
}

static void print_caveats(const struct dump *dump)
{
	const struct perfring_stats *stats = perfring_stream_stats(dump->stream);

	if (stats->late)
		fprintf(stderr,
			"perfring-dump: %" PRIu64 " records came too late to be put in order\n",
			stats->late);
	if (dump->format != FOLDED)
		return;

	/* Not their sum: as it ends, perf repeats the rings' losses as LOST_SAMPLES. */
	const uint64_t lost = stats->lost > stats->lost_samples ? stats->lost : stats->lost_samples;

	if (lost)
		fprintf(stderr,
			"perfring-dump: at least %" PRIu64 " records were lost while recording\n",
			lost);
	if (dump->cut_stacks)
		fprintf(stderr,
			"perfring-dump: %.1f%% of the stacks lack their outer frames: " FOLDED_CUT
			"\n",
			100.0 * (double)dump->cut_stacks / (double)dump->samples);
	if (dump->labels.missing_file)
		complain(dump->labels.missing_file, "missing or changed, so its frames have no "
						    "names; --sysroot can name a copy");
	if (dump->mixes_events)
		complain(NULL, "the samples of several events are added up; --event picks one");
}

static bool knows_event(const struct dump *dump)
{
	for (size_t i = 0; i < perfring_stream_event_count(dump->stream); i++)
		if (strcmp(perfring_stream_event_at(dump->stream, i)->attr->name, dump->event) == 0)
			return true;
	complain(dump->event, "the recording has no such event; it has these:");
	for (size_t i = 0; i < perfring_stream_event_count(dump->stream); i++) {
		fputs("  ", stderr);
		text_write(stderr, perfring_stream_event_at(dump->stream, i)->attr->name,
			   TEXT_TERMINAL);
		fputc('\n', stderr);
	}
	return false;
}

static int prepare(struct dump *dump)
{
	dump->file_options.tool_records = dump->format != FOLDED;
	dump->line.json = dump->format == JSON;

	int ret = strcmp(dump->path, "-") == 0
			  ? perfring_file_new_fd(&dump->file, STDIN_FILENO, &dump->file_options,
						 &dump->error)
			  : perfring_file_new(&dump->file, dump->path, &dump->file_options,
					      &dump->error);

	if (ret < 0)
		return ret;
	dump->stream = perfring_file_stream(dump->file);
	if (dump->format == TEXT || dump->format == FOLDED)
		ret = perfring_system_new(&dump->system, &dump->system_options, &dump->error);
	dump->labels.system = dump->system;
	dump->labels.style = dump->format == FOLDED ? TEXT_FOLDED : TEXT_TERMINAL;
	if (ret == 0 && dump->format == FOLDED)
		ret = folded_new(&dump->folded, &dump->error);
	return ret;
}

static int run(struct dump *dump)
{
	struct perfring_error later;

	if (prepare(dump) < 0) {
		complain(NULL, dump->error.message);
		return EXIT_FAILURE;
	}
	if (dump->event && !knows_event(dump))
		return EXIT_USAGE;
	if (dump->format == TEXT)
		print_header(dump->file);

	/* What was read is shown even if the rest could not be. */
	bool failed = show_all(dump) < 0;

	if (dump->format == STATS)
		print_counts(dump);
	if (dump->format == FOLDED &&
	    folded_write(dump->folded, &dump->labels, stdout, &later) < 0) {
		dump->error = later;
		failed = true;
	}
	if (fflush(stdout) != 0 || ferror(stdout)) {
		complain("cannot write the output", strerror(errno));
		return EXIT_FAILURE;
	}
	print_caveats(dump);
	if (failed)
		complain(strcmp(dump->path, "-") == 0 ? NULL : dump->path, dump->error.message);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static struct dump dump;

	dump.format = TEXT;
	dump.file_options.size = sizeof(dump.file_options);
	dump.system_options.size = sizeof(dump.system_options);
	parse_arguments(&dump, argc, argv);

	const int status = run(&dump);

	labels_free(&dump.labels);
	tally_free(&dump.rare_types);
	folded_free(dump.folded);
	perfring_system_free(dump.system);
	perfring_file_free(dump.file);
	return status;
}
