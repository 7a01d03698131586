// SPDX-License-Identifier: MIT
#include "options.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "failure.h"
#include "quantity.h"

#define EXIT_MISTAKE 2
#define DEFAULT_TOP 10
#define SPACE " \t\r\n"
#define SEPARATORS ",;|" SPACE
#define DIGITS "0123456789"
#define STATE(name) STATE_BIT(PERFRING_STATE_##name)
/* A century, so that adding it to a clock cannot overflow. */
#define LONGEST_TIME (SECOND_NS * 3600 * 24 * 36525)
/* The kernel takes a multiple of 8 that fits in 16 bits. */
#define LARGEST_STACK_DUMP 65528U

static const char help[] =
	"usage: sleeptrace [OPTION...] [--] COMMAND...\n"
	"       sleeptrace [OPTION...] -p PID | -t TID | --cgroup PATH | -a | -i FILE\n"
	"Shows where a program sleeps, for how long, and who wakes it.\n"
	"\n"
	"What to trace:\n"
	"  -p, --pid PID,...      running processes, with all their threads and descendants\n"
	"      --no-children      only those processes or the command, with their threads\n"
	"  -t, --tid TID,...      single threads\n"
	"      --cgroup PATH      the tasks of a cgroup\n"
	"  -a, --all              the whole system\n"
	"  -d, --duration TIME    stop after this long, such as 10 (seconds) or 1m30s\n"
	"  -i, --input FILE       a recording of --save, of perf record or of perf sched record\n"
	"\n"
	"What to show:\n"
	"      --state STATE,...  interruptible, uninterruptible, runnable (waiting for a CPU)\n"
	"                         or all; by default every kind of sleep, but not runnable\n"
	"      --thread NAME|TID  only these threads; NAME may have * and ?\n"
	"      --min TIME         only sleeps this long or longer, such as 500us\n"
	"      --max TIME         only sleeps this long or shorter\n"
	"      --top N            how many stacks and threads the text shows (10); 0 for all\n"
	"      --interval TIME    a report this often\n"
	"\n"
	"Where to:\n"
	"  -o, --output FILE      by default stderr; - is stdout\n"
	"  -f, --format FORMAT    text, folded, wakeups, json, svg, pprof or trace; by default\n"
	"                         what FILE's extension says, or else text\n"
	"      --save FILE        also write a perf.data, with no stack memory in it\n"
	"\n"
	"How:\n"
	"      --wakers WHOSE     targets (the default), all or none\n"
	"      --budget N         take every stack up to N switches a second (5000)\n"
	"      --exact            take every stack\n"
	"      --stack-size SIZE  bytes of stack to copy at a switch (16k)\n"
	"      --source SOURCE    auto (the best that works), bpf, perf or proc\n"
	"      --method METHOD    switch (the default) or schedstat\n"
	"      --cpu-wide         attach with few descriptors, through CPU-wide events\n"
	"      --sysroot FOLDER   where the traced machine's files are, for -i\n"
	"  -h, --help\n"
	"  -V, --version\n";

/* The options that have no letter. */
enum {
	CGROUP = 256,
	NO_CHILDREN,
	STATES,
	THREAD,
	SHORTEST,
	LONGEST,
	TOP,
	INTERVAL,
	SAVE,
	WAKERS,
	BUDGET,
	EXACT,
	STACK_SIZE,
	SOURCE,
	METHOD,
	CPU_WIDE,
	SYSROOT,
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "no-children", no_argument, NULL, NO_CHILDREN },
	{ "tid", required_argument, NULL, 't' },
	{ "cgroup", required_argument, NULL, CGROUP },
	{ "all", no_argument, NULL, 'a' },
	{ "duration", required_argument, NULL, 'd' },
	{ "input", required_argument, NULL, 'i' },
	{ "state", required_argument, NULL, STATES },
	{ "thread", required_argument, NULL, THREAD },
	{ "min", required_argument, NULL, SHORTEST },
	{ "max", required_argument, NULL, LONGEST },
	{ "top", required_argument, NULL, TOP },
	{ "interval", required_argument, NULL, INTERVAL },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, 'f' },
	{ "save", required_argument, NULL, SAVE },
	{ "wakers", required_argument, NULL, WAKERS },
	{ "budget", required_argument, NULL, BUDGET },
	{ "exact", no_argument, NULL, EXACT },
	{ "stack-size", required_argument, NULL, STACK_SIZE },
	{ "source", required_argument, NULL, SOURCE },
	{ "method", required_argument, NULL, METHOD },
	{ "cpu-wide", no_argument, NULL, CPU_WIDE },
	{ "sysroot", required_argument, NULL, SYSROOT },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

/* A list of words ends with one that has no text. A message does not offer the synonyms. */
struct word {
	const char *text;
	unsigned int value;
	bool is_synonym;
};

static const struct word formats[] = {
	{ "text", FORMAT_TEXT },
	{ "folded", FORMAT_FOLDED },
	{ "wakeups", FORMAT_WAKEUPS },
	{ "json", FORMAT_JSON },
	{ "svg", FORMAT_SVG },
	{ "pprof", FORMAT_PPROF },
	{ "trace", FORMAT_TRACE },
	{ "txt", FORMAT_TEXT, true },
	{ "collapsed", FORMAT_FOLDED, true },
	{ "flamegraph", FORMAT_SVG, true },
	{ "perfetto", FORMAT_TRACE, true },
	{ "chrome", FORMAT_TRACE, true },
	{ 0 },
};

static const struct word extensions[] = {
	{ ".folded", FORMAT_FOLDED },
	{ ".collapsed", FORMAT_FOLDED },
	{ ".wakeups", FORMAT_WAKEUPS },
	{ ".trace.json", FORMAT_TRACE },
	{ ".trace", FORMAT_TRACE },
	{ ".json", FORMAT_JSON },
	{ ".svg", FORMAT_SVG },
	{ ".pprof", FORMAT_PPROF },
	{ ".pprof.gz", FORMAT_PPROF },
	{ ".pb.gz", FORMAT_PPROF },
	{ ".pb", FORMAT_PPROF },
	{ ".prof", FORMAT_PPROF },
	{ 0 },
};

/* Whoever names such a file does not expect text in it. */
static const struct word foreign_extensions[] = {
	{ ".html" }, { ".gz" }, { ".png" }, { ".pdf" }, { ".csv" }, { ".data" }, { 0 },
};

static const struct word states[] = {
	{ "interruptible", STATE(INTERRUPTIBLE) },
	{ "uninterruptible", STATE(UNINTERRUPTIBLE) },
	{ "runnable", STATE(RUNNABLE) },
	{ "all", UINT_MAX },
	{ "S", STATE(INTERRUPTIBLE) },
	{ "D", STATE(UNINTERRUPTIBLE) },
	{ "R", STATE(RUNNABLE) },
	{ "preempted", STATE(RUNNABLE), true },
	{ "interruptable", STATE(INTERRUPTIBLE), true },
	{ "uninterruptable", STATE(UNINTERRUPTIBLE), true },
	/* Reports show these two, so they can be asked for. */
	{ "stopped", STATE(STOPPED) },
	{ "idle", STATE(IDLE) },
	{ "T", STATE(STOPPED), true },
	{ "I", STATE(IDLE), true },
	{ 0 },
};

static const struct word wakers[] = {
	{ "targets", PERFRING_WAKERS_TARGETS },
	{ "all", PERFRING_WAKERS_ALL },
	{ "none", PERFRING_WAKERS_NONE },
	{ "target", PERFRING_WAKERS_TARGETS, true },
	{ "off", PERFRING_WAKERS_NONE, true },
	{ "no", PERFRING_WAKERS_NONE, true },
	{ 0 },
};

static const struct word sources[] = {
	{ "auto", PERFRING_SOURCE_AUTO },
	{ "bpf", PERFRING_SOURCE_BPF },
	{ "perf", PERFRING_SOURCE_PERF },
	{ "proc", PERFRING_SOURCE_PROC },
	{ "ebpf", PERFRING_SOURCE_BPF, true },
	{ "/proc", PERFRING_SOURCE_PROC, true },
	{ 0 },
};

static const struct word methods[] = {
	{ "switch", false },
	{ "schedstat", true },
	{ "switches", false, true },
	{ "schedstats", true, true },
	{ 0 },
};

/* The command line, as it is being read. getopt's `optind` is the next word. */
struct parser {
	struct options *options;
	int argc;
	char **argv;
	bool has_format, has_live_option;
};

static _Noreturn void exit_after_mistake(void)
{
	fputs("Try sleeptrace --help.\n", stderr);
	exit(EXIT_MISTAKE);
}

static _Noreturn __attribute__((format(printf, 1, 2))) void mistake(const char *format, ...)
{
	char message[800];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	complain(message);
	exit_after_mistake();
}

static void *must_have(void *memory)
{
	if (!memory) {
		complain("out of memory");
		exit(EXIT_FAILURE);
	}
	return memory;
}

static bool consists_of(const char *text, const char *characters)
{
	return *text && text[strspn(text, characters)] == '\0';
}

/* Ignores letter case, and white space around the word. */
static const struct word *find_word(const struct word *words, const char *text)
{
	text += strspn(text, SPACE);
	for (; words->text; words++) {
		if (strncasecmp(text, words->text, strlen(words->text)) != 0)
			continue;

		const char *rest = text + strlen(words->text);

		if (*rest == '\0' || consists_of(rest, SPACE))
			return words;
	}
	return NULL;
}

static unsigned int choose(const char *what, const struct word *words, const char *text)
{
	const struct word *found = find_word(words, text);
	char list[200] = "";

	if (found)
		return found->value;
	for (; words->text; words++) {
		const size_t used = strlen(list);

		if (!words->is_synonym)
			snprintf(list + used, sizeof(list) - used, "%s%s", used ? ", " : "",
				 words->text);
	}
	mistake("\"%s\" is no %s; choose from %s", text, what, list);
}

static bool is_in_path(const char *program)
{
	const char *folder = getenv("PATH");

	while (folder && *folder) {
		const size_t length = strcspn(folder, ":");
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s/%s", (int)length, folder, program);
		if (access(path, X_OK) == 0)
			return true;
		folder += length + strspn(folder + length, ":");
	}
	return false;
}

struct quantity_text {
	char text[160];
};

/* Without quotes, the unit of `-d 2 seconds` is a word of its own, unless it names a program. */
static struct quantity_text join_unit(const struct parser *parser, const char *value)
{
	const char *next = optind < parser->argc ? parser->argv[optind] : "";
	struct quantity_text joined;

	if (consists_of(value, DIGITS ".,") && quantity_is_unit(next) && !is_in_path(next)) {
		snprintf(joined.text, sizeof(joined.text), "%.100s %.50s", value, next);
		optind++;
	} else {
		snprintf(joined.text, sizeof(joined.text), "%s", value);
	}
	return joined;
}

static void check_range(const char *option, const char *text, bool is_within, const char *range)
{
	if (!is_within)
		mistake("%s \"%s\" is out of range; it must be %s", option, text, range);
}

static uint64_t read_time(const struct parser *parser, const char *option, const char *value,
			  uint64_t bare_unit, uint64_t least)
{
	const struct quantity_text given = join_unit(parser, value);
	struct perfring_error error;
	uint64_t time;

	if (quantity_time(given.text, bare_unit, &time, &error) < 0)
		mistake("%s takes a time, not \"%s\": %s", option, given.text, error.message);
	check_range(option, given.text, time >= least,
		    least == MILLISECOND_NS ? "1 ms or more" : "more than 0");
	check_range(option, given.text, time <= LONGEST_TIME, "a century or less");
	return time;
}

static uint32_t read_count(const struct parser *parser, const char *option, const char *value,
			   uint32_t least)
{
	const struct quantity_text given = join_unit(parser, value);
	struct perfring_error error;
	char range[64];
	uint64_t count;

	if (quantity_count(given.text, &count, &error) < 0)
		mistake("%s takes a number, not \"%s\": %s", option, given.text, error.message);
	snprintf(range, sizeof(range), "from %u to %d", least, INT32_MAX);
	check_range(option, given.text, count >= least && count <= INT32_MAX, range);
	return (uint32_t)count;
}

static uint32_t read_stack_size(const struct parser *parser, const char *value)
{
	const struct quantity_text given = join_unit(parser, value);
	struct perfring_error error;
	uint64_t size;

	if (quantity_size(given.text, &size, &error) < 0)
		mistake("--stack-size takes a size, not \"%s\": %s", given.text, error.message);
	check_range("--stack-size", given.text, size >= 256 && size <= 65536,
		    "from 256 bytes to 64k");
	return size > LARGEST_STACK_DUMP ? LARGEST_STACK_DUMP : (uint32_t)(size - size % 8);
}

static size_t read_top(const struct parser *parser, const char *value)
{
	const size_t top =
		strcasecmp(value, "all") == 0 ? 0 : read_count(parser, "--top", value, 0);

	return top == 0 ? SIZE_MAX : top;
}

/* Returns the next entry of a list and its length, or NULL, and passes it. */
static const char *next_in_list(const char **list, const char *separators, size_t *length)
{
	const char *entry = *list + strspn(*list, separators);

	*length = strcspn(entry, separators);
	*list = entry + *length;
	return *length > 0 ? entry : NULL;
}

static void add_ids(const char *option, const char *list, pid_t **ids, size_t *count)
{
	const char *entry;
	size_t length;

	while ((entry = next_in_list(&list, SEPARATORS, &length))) {
		if (strspn(entry, DIGITS) != length)
			mistake("%s takes a number, not \"%.*s\"; pidof and pgrep give the ids for "
				"a name",
				option, (int)length, entry);

		const unsigned long long id = strtoull(entry, NULL, 10);

		if (id < 1 || id > INT32_MAX)
			mistake("%s %.*s is out of range for an id", option, (int)length, entry);
		*ids = must_have(reallocarray(*ids, *count + 1, sizeof(**ids)));
		(*ids)[(*count)++] = (pid_t)id;
	}
}

/* Without quotes, the ids of `-p $(pidof nginx)` are words of their own. */
static void read_ids(const struct parser *parser, const char *option, const char *value,
		     pid_t **ids, size_t *count)
{
	const size_t before = *count;

	add_ids(option, value, ids, count);
	while (optind < parser->argc && consists_of(parser->argv[optind], DIGITS ","))
		add_ids(option, parser->argv[optind++], ids, count);
	if (*count == before)
		mistake("%s needs an id", option);
}

static unsigned int read_states(const char *list)
{
	unsigned int chosen = 0;
	const char *entry;
	size_t length;

	while ((entry = next_in_list(&list, SEPARATORS "+", &length))) {
		char name[64];

		snprintf(name, sizeof(name), "%.*s", (int)length, entry);
		chosen |= choose("state", states, name);
	}
	if (!chosen)
		mistake("--state needs a state");
	return chosen;
}

static void add_thread_filter(struct options *options, const char *text, size_t length)
{
	const size_t count = options->thread_filter_count++;

	options->thread_filters = must_have(
		reallocarray(options->thread_filters, count + 1, sizeof(*options->thread_filters)));
	options->thread_filters[count] = must_have(strndup(text, length));
}

/* Commas and spaces may be part of a name or stand between two, so both readings are filters. */
static void read_thread_filters(struct options *options, const char *list)
{
	const char *separators = consists_of(list, DIGITS SEPARATORS) ? SEPARATORS : ",\n";
	const char *entry;
	size_t length;

	if (!*list)
		mistake("--thread needs a name or an id");
	add_thread_filter(options, list, strlen(list));
	while ((entry = next_in_list(&list, separators, &length))) {
		while (length > 0 && strchr(SPACE, entry[length - 1]))
			length--;
		for (; length > 0 && strchr(SPACE, *entry); length--)
			entry++;
		if (length > 0)
			add_thread_filter(options, entry, length);
	}
}

static const char *read_path(const char *option, const char *value)
{
	if (!*value)
		mistake("%s needs a path", option);
	return value;
}

/* Returns false if the option is not about the tracing. */
static bool take_live_option(const struct parser *parser, int option, const char *value)
{
	struct options *options = parser->options;
	struct perfring_tracer_options *tracer = &options->tracer;

	switch (option) {
	case 'p':
		read_ids(parser, "-p", value, &options->processes, &tracer->process_count);
		return true;
	case NO_CHILDREN:
		tracer->children = PERFRING_CHILDREN_NONE;
		return true;
	case 't':
		read_ids(parser, "-t", value, &options->threads, &tracer->thread_count);
		return true;
	case CGROUP:
		if (tracer->cgroup)
			mistake("--cgroup can be given once");
		tracer->cgroup = read_path("--cgroup", value);
		return true;
	case 'a':
		tracer->system = true;
		return true;
	case 'd':
		tracer->duration_ns = read_time(parser, "-d", value, SECOND_NS, 1);
		return true;
	case SAVE:
		options->save = read_path("--save", value);
		return true;
	case WAKERS:
		tracer->wakers = (enum perfring_wakers)choose("set of wakers", wakers, value);
		return true;
	case BUDGET:
		tracer->budget = read_count(parser, "--budget", value, 10);
		return true;
	case EXACT:
		tracer->budget = PERFRING_TRACER_EXACT;
		return true;
	case STACK_SIZE:
		tracer->stack_size = read_stack_size(parser, value);
		return true;
	case SOURCE:
		tracer->source = (enum perfring_tracer_source)choose("source", sources, value);
		return true;
	case METHOD:
		tracer->schedstat = choose("method", methods, value);
		return true;
	case CPU_WIDE:
		tracer->cpu_wide = true;
		return true;
	default:
		return false;
	}
}

/* Returns false if the option is not about the report. */
static bool take_report_option(struct parser *parser, int option, const char *value)
{
	struct options *options = parser->options;

	switch (option) {
	case 'i':
		options->input = read_path("-i", value);
		return true;
	case 'o':
		options->output = read_path("-o", value);
		return true;
	case 'f':
		options->format = (enum format)choose("format", formats, value);
		parser->has_format = true;
		return true;
	case SYSROOT:
		options->sysroot = value;
		return true;
	case STATES:
		options->states |= read_states(value);
		return true;
	case THREAD:
		read_thread_filters(options, value);
		return true;
	case SHORTEST:
		options->join.shortest_ns = read_time(parser, "--min", value, 0, 0);
		return true;
	case LONGEST:
		options->join.longest_ns = read_time(parser, "--max", value, 0, 1);
		return true;
	case INTERVAL:
		options->join.interval_ns =
			read_time(parser, "--interval", value, SECOND_NS, MILLISECOND_NS);
		return true;
	case TOP:
		options->top = read_top(parser, value);
		options->top_was_given = true;
		return true;
	default:
		return false;
	}
}

static _Noreturn void exit_after_printing(void)
{
	exit(fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* getopt leaves the sign of `-d=5` in the value. A file's name may start with one. */
static const char *value_of(int option)
{
	const bool can_have_sign = option == 'p' || option == 't' || option == 'd' || option == 'f';

	if (!optarg)
		return "";
	return can_have_sign && *optarg == '=' ? optarg + 1 : optarg;
}

static void take_option(struct parser *parser, int option)
{
	if (option == 'h') {
		fputs(help, stdout);
		exit_after_printing();
	}
	if (option == 'V') {
		printf("sleeptrace %s\n", perfring_version());
		exit_after_printing();
	}
	if (take_report_option(parser, option, value_of(option)))
		return;
	/* getopt has said what is wrong with any other. */
	if (!take_live_option(parser, option, value_of(option)))
		exit_after_mistake();
	parser->has_live_option = true;
}

/* The longest extension wins, so that "a.trace.json" is a trace. */
static enum format format_of(const char *path)
{
	const char *last_dot = strrchr(path, '.');

	for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
		const struct word *found = find_word(extensions, dot);

		if (found)
			return (enum format)found->value;
	}
	if (last_dot && find_word(foreign_extensions, last_dot))
		mistake("there is no format for %s; name one with --format", path);
	return FORMAT_TEXT;
}

static bool holds_one_report(enum format format)
{
	return format == FORMAT_SVG || format == FORMAT_PPROF || format == FORMAT_TRACE;
}

static void check_targets(const struct parser *parser)
{
	const struct options *options = parser->options;
	const struct perfring_tracer_options *tracer = &options->tracer;
	const bool has_process = options->command || tracer->process_count > 0;
	const bool has_many = tracer->cgroup || tracer->system;

	if (options->input && (parser->has_live_option || options->command))
		mistake("-i reads a recording, so it takes no target and no option about tracing");
	if (!options->input && !has_process && !has_many && tracer->thread_count == 0)
		mistake("give a command to run, or one of -p, -t, --cgroup, -a and -i");
	if (tracer->children == PERFRING_CHILDREN_NONE && has_many)
		mistake("--no-children goes with -p or a command, not with -a or --cgroup");
}

static void check_report(const struct options *options)
{
	if (options->save && strcmp(options->save, "-") == 0)
		mistake("--save needs a file, since stdout is the command's");
	if (options->join.longest_ns && options->join.longest_ns < options->join.shortest_ns)
		mistake("--max is less than --min");
	if (options->join.interval_ns && holds_one_report(options->format))
		mistake("the %s format holds one report, so it does not go with --interval",
			formats[options->format].text);
}

void options_parse(struct options *options, int argc, char **argv)
{
	struct parser parser = { options, argc, argv };
	int option;

	*options = (struct options){
		.top = DEFAULT_TOP,
		.join.size = sizeof(options->join),
		.tracer = { sizeof(options->tracer), .children = PERFRING_CHILDREN_ALL },
	};
	while ((option = getopt_long(argc, argv, "+p:t:ad:i:o:f:hV", long_options, NULL)) >= 0)
		take_option(&parser, option);

	options->command = optind < argc ? argv + optind : NULL;
	options->tracer.processes = options->processes;
	options->tracer.threads = options->threads;
	if (!options->states)
		options->states = ~STATE(RUNNABLE);
	if (!parser.has_format && options->output)
		options->format = format_of(options->output);
	/* A recording serves any later --state, and its replay must join it in the same way. */
	options->join.preemptions =
		options->states & STATE(RUNNABLE) || options->save || options->input;
	check_targets(&parser);
	check_report(options);
}

void options_free(struct options *options)
{
	for (size_t i = 0; i < options->thread_filter_count; i++)
		free(options->thread_filters[i]);
	free(options->thread_filters);
	free(options->processes);
	free(options->threads);
}
