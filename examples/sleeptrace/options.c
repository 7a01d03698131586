// SPDX-License-Identifier: MIT
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "failure.h"

#define SPACE " \t\r\n"
#define SEPARATORS "," SPACE
#define STATE(name) (1U << PERFRING_STATE_##name)

static const char help[] =
	"usage: sleeptrace [OPTION...] [--] COMMAND...\n"
	"       sleeptrace [OPTION...] -p PID | -t TID | --cgroup PATH | -a | -i FILE\n"
	"Shows where a program sleeps, for how long, and who wakes it.\n"
	"\n"
	"What to trace:\n"
	"  -p, --pid PID,...      running processes, with their threads and later children\n"
	"  -t, --tid TID,...      single threads\n"
	"      --cgroup PATH      the tasks of a cgroup\n"
	"  -a, --all              the whole system\n"
	"  -d, --duration TIME    stop after this long; a bare number is seconds\n"
	"  -i, --input FILE       a recording of --save, or of perf record --switch-events\n"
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
	"      --method METHOD    switch (the default) or schedstat\n"
	"      --cpu-wide         attach with few descriptors, through CPU-wide events\n"
	"      --sysroot FOLDER   where the traced machine's files are, for -i\n"
	"  -h, --help\n"
	"  -V, --version\n";

enum {
	CGROUP = 256,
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
	METHOD,
	CPU_WIDE,
	SYSROOT,
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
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
	{ "method", required_argument, NULL, METHOD },
	{ "cpu-wide", no_argument, NULL, CPU_WIDE },
	{ "sysroot", required_argument, NULL, SYSROOT },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

/* A list ends with a NULL word. */
struct word {
	const char *text;
	uint64_t value;
};

static const struct word formats[] = {
	{ "text", FORMAT_TEXT },       { "folded", FORMAT_FOLDED },
	{ "wakeups", FORMAT_WAKEUPS }, { "json", FORMAT_JSON },
	{ "svg", FORMAT_SVG },	       { "pprof", FORMAT_PPROF },
	{ "trace", FORMAT_TRACE },     { 0 },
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
static const struct word foreign_extensions[] = { { ".html" }, { ".gz" },   { ".png" }, { ".pdf" },
						  { ".csv" },  { ".data" }, { 0 } };
static const struct word states[] = {
	{ "interruptible", STATE(INTERRUPTIBLE) },
	{ "uninterruptible", STATE(UNINTERRUPTIBLE) },
	{ "runnable", STATE(RUNNABLE) },
	{ "all", ~0U },
	{ "S", STATE(INTERRUPTIBLE) },
	{ "D", STATE(UNINTERRUPTIBLE) },
	{ "R", STATE(RUNNABLE) },
	{ 0 },
};
static const struct word wakers[] = {
	{ "targets", PERFRING_WAKERS_TARGETS },
	{ "all", PERFRING_WAKERS_ALL },
	{ "none", PERFRING_WAKERS_NONE },
	{ 0 },
};
static const struct word methods[] = { { "switch", false }, { "schedstat", true }, { 0 } };
static const struct word time_units[] = {
	{ "ns", 1 },
	{ "us", 1000 },
	{ "\u00b5s", 1000 },
	{ "ms", 1000000 },
	{ "s", 1000000000 },
	{ "m", 60000000000 },
	{ "min", 60000000000 },
	{ "h", 3600000000000 },
	{ 0 },
};
static const struct word size_units[] = { { "k", 1024 }, { "kb", 1024 }, { "kib", 1024 }, { 0 } };
static const struct word no_units[] = { { 0 } };

static _Noreturn __attribute__((format(printf, 1, 2))) void mistake(const char *format, ...)
{
	char message[500];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	complain(message);
	fputs("Try sleeptrace --help.\n", stderr);
	exit(2);
}

/* Ignores letter case, and white space around the word. */
static const struct word *find_word(const struct word *words, const char *text)
{
	text += strspn(text, SPACE);
	for (; words->text; words++) {
		const size_t length = strlen(words->text);

		if (strncasecmp(text, words->text, length) == 0 &&
		    text[length + strspn(text + length, SPACE)] == '\0')
			return words;
	}
	return NULL;
}

static uint64_t choose(const char *what, const struct word *words, const char *text)
{
	const struct word *found = find_word(words, text);
	char list[200] = "";

	if (found)
		return found->value;
	for (size_t used = 0; words->text; words++)
		used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%s", used ? ", " : "",
					 words->text);
	mistake("\"%s\" is no %s; choose from %s", text, what, list);
}

/* A number, times its unit or else `bare`; if that is 0, only 0 may come without a unit. */
static uint64_t quantity(const char *option, const char *text, const struct word *units,
			 uint64_t bare, uint64_t least, uint64_t most)
{
	const char *start = text + strspn(text, SPACE);
	char *end;
	const double number = strtod(start, &end);
	const bool has_unit = end[strspn(end, SPACE)] != '\0';

	if (end == start || (!isdigit((unsigned char)*start) && *start != '.') ||
	    (has_unit && !units->text))
		mistake("%s takes a number, not \"%s\"", option, text);
	if (!has_unit && !bare && number != 0)
		mistake("%s %s needs a unit, such as %sus or %sms", option, text, text, text);

	const double value = number * (double)(has_unit ? choose("unit", units, end) : bare);

	if (value < (double)least || value > (double)most ||
	    (!units->text && value != (double)(uint64_t)value))
		mistake("%s %s is out of range", option, text);
	return (uint64_t)(value + 0.5);
}

static uint64_t time_span(const char *option, const char *text, uint64_t bare, uint64_t least)
{
	return quantity(option, text, time_units, bare, least, INT64_MAX / 2);
}

static void check_room(size_t count)
{
	if (count == MOST_LISTED)
		mistake("a list may have at most %d entries", MOST_LISTED);
}

static void add_ids(const char *option, pid_t *ids, size_t *count, char *list)
{
	const size_t before = *count;

	for (const char *id; (id = strtok_r(list, SEPARATORS, &list));) {
		check_room(*count);
		ids[(*count)++] = (pid_t)quantity(option, id, no_units, 1, 1, INT32_MAX);
	}
	if (*count == before)
		mistake("%s needs an id", option);
}

/* A comma may be part of a name, or stand between two. */
static void add_thread_filters(struct options *options, const char *list)
{
	for (size_t length = strlen(list); *list; length = strcspn(list, ",")) {
		check_room(options->thread_filter_count);
		snprintf(options->thread_filters[options->thread_filter_count++],
			 sizeof(options->thread_filters[0]), "%.*s", (int)length, list);
		if (length == strcspn(list, ","))
			list += length + strspn(list + length, SEPARATORS);
	}
}

static void take_live_option(struct options *options, int option, char *value)
{
	struct perfring_tracer_options *tracer = &options->tracer;

	switch (option) {
	case 'p':
		add_ids("-p", options->processes, &tracer->process_count, value);
		break;
	case 't':
		add_ids("-t", options->threads, &tracer->thread_count, value);
		break;
	case CGROUP:
		if (tracer->cgroup)
			mistake("--cgroup can be given once");
		tracer->cgroup = value;
		break;
	case 'a':
		tracer->system = true;
		break;
	case 'd':
		tracer->duration_ns = time_span("-d", value, 1000000000, 1);
		break;
	case SAVE:
		options->save = value;
		break;
	case WAKERS:
		tracer->wakers = (enum perfring_wakers)choose("set of wakers", wakers, value);
		break;
	case BUDGET:
		tracer->budget = (uint32_t)quantity("--budget", value, no_units, 1, 10, INT32_MAX);
		break;
	case EXACT:
		tracer->budget = PERFRING_TRACER_EXACT;
		break;
	case STACK_SIZE:
		tracer->stack_size =
			(uint32_t)quantity("--stack-size", value, size_units, 1, 256, 65536) / 8 *
			8;
		tracer->stack_size -= tracer->stack_size == 65536 ? 8 : 0;
		break;
	case METHOD:
		tracer->schedstat = choose("method", methods, value);
		break;
	case CPU_WIDE:
		tracer->cpu_wide = true;
		break;
	default:
		fputs("Try sleeptrace --help.\n", stderr);
		exit(2);
	}
}

/* Returns false if the option is not about the report. */
static bool take_report_option(struct options *options, int option, char *value)
{
	switch (option) {
	case 'i':
		options->input = value;
		return true;
	case 'o':
		options->output = value;
		return true;
	case 'f':
		options->format = (enum format)choose("format", formats, value);
		return true;
	case SYSROOT:
		options->sysroot = value;
		return true;
	case STATES:
		for (const char *name; (name = strtok_r(value, SEPARATORS, &value));)
			options->states |= (unsigned int)choose("state", states, name);
		return true;
	case THREAD:
		add_thread_filters(options, value);
		return true;
	case SHORTEST:
		options->join.shortest_ns = time_span("--min", value, 0, 0);
		return true;
	case LONGEST:
		options->join.longest_ns = time_span("--max", value, 0, 1);
		return true;
	case INTERVAL:
		options->join.interval_ns = time_span("--interval", value, 1000000000, 1000000);
		return true;
	case TOP:
		options->top = (size_t)quantity("--top", value, no_units, 1, 0, INT32_MAX);
		options->top = options->top ? options->top : SIZE_MAX;
		return true;
	case 'h':
		exit(fputs(help, stdout) < 0);
	case 'V':
		exit(printf("sleeptrace %s\n", perfring_version()) < 0);
	default:
		return false;
	}
}

static enum format format_of(const char *path)
{
	const struct word *found = NULL;

	for (const char *dot = strchr(path, '.'); dot && !found; dot = strchr(dot + 1, '.'))
		found = find_word(extensions, dot);
	if (!found && strrchr(path, '.') && find_word(foreign_extensions, strrchr(path, '.')))
		mistake("there is no format for %s; name one with --format", path);
	return found ? (enum format)found->value : FORMAT_TEXT;
}

void options_parse(struct options *options, int argc, char **argv)
{
	struct perfring_tracer_options *tracer = &options->tracer;
	bool has_format = false, has_live_option = false;

	*options = (struct options){
		.top = DEFAULT_TOP,
		.join.size = sizeof(options->join),
		.tracer = { sizeof(*tracer), .processes = options->processes,
			    .threads = options->threads },
	};
	for (int option;
	     (option = getopt_long(argc, argv, "+p:t:ad:i:o:f:hV", long_options, NULL)) >= 0;) {
		has_format |= option == 'f';
		if (take_report_option(options, option, optarg))
			continue;
		take_live_option(options, option, optarg);
		has_live_option = true;
	}
	options->command = optind < argc ? argv + optind : NULL;
	if (!options->states)
		options->states = ~STATE(RUNNABLE);
	if (!has_format && options->output)
		options->format = format_of(options->output);

	if (options->input && (has_live_option || options->command))
		mistake("-i reads a recording, so it takes no target and no option about tracing");
	if (!options->input && !options->command && !tracer->process_count &&
	    !tracer->thread_count && !tracer->cgroup && !tracer->system)
		mistake("give a command to run, or one of -p, -t, --cgroup, -a and -i");
	if (options->command && tracer->process_count + tracer->thread_count > 0 &&
	    options->command[0][strspn(options->command[0], "0123456789")] == '\0')
		mistake("put commas between several ids, or quotes around them");
	if (options->save && strcmp(options->save, "-") == 0)
		mistake("--save needs a file, since stdout is the command's");
	if (options->join.longest_ns && options->join.longest_ns < options->join.shortest_ns)
		mistake("--max is less than --min");
	if (options->join.interval_ns && options->format >= FORMAT_SVG)
		mistake("the %s format holds one report, so it does not go with --interval",
			formats[options->format].text);
}
