// SPDX-License-Identifier: MIT
/* Samples a command or a process into a recording that perf and perfring-dump read. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <perfring/perfring.h>

#define DEFAULT_HERTZ 999
#define IDLE_MS 100

static const char usage[] =
	"usage: record [OPTION...] -- COMMAND...\n"
	"       record [OPTION...] -p PID\n"
	"  -e EVENTS             as perf names them (cpu-clock; cpu-clock:u without privilege)\n"
	"  -F HERTZ, -c PERIOD   how often to sample (999 a second; every hit of a tracepoint)\n"
	"  -g                    with callchains\n"
	"  --call-graph fp|dwarf the same, or with stack dumps to unwind later\n"
	"  -z                    compress\n"
	"  -o FILE               perf.data by default; - is standard output\n";

static struct {
	const char *events, *output;
	char **command;
	long hertz, period, pid;
	bool stacks;
	enum perfring_stacks stack_kind;
	struct perfring_writer_options writer;
} chosen = { .output = "perf.data", .writer.size = sizeof(chosen.writer) };

static struct perfring_error error;
static struct perfring_stream *stream;
static volatile sig_atomic_t stop_signal;

static void complain(const char *message)
{
	fputs("record: ", stderr);
	perfring_text_write(stderr, message);
	fputc('\n', stderr);
}

static _Noreturn void exit_with_usage(void)
{
	fputs(usage, stderr);
	exit(2);
}

static long parse_positive(const char *text)
{
	char *end;
	const long number = strtol(text, &end, 10);

	if (number <= 0 || number > INT32_MAX || *end) {
		fprintf(stderr, "record: %s is not a number from 1 to %d\n", text, INT32_MAX);
		exit_with_usage();
	}
	return number;
}

static void apply_option(int option, const char *value)
{
	switch (option) {
	case 'e':
		chosen.events = value;
		break;
	case 'F':
		chosen.hertz = parse_positive(value);
		break;
	case 'c':
		chosen.period = parse_positive(value);
		break;
	case 'p':
		chosen.pid = parse_positive(value);
		break;
	case 'o':
		chosen.output = value;
		break;
	case 'z':
		chosen.writer.compression = 1;
		break;
	case 'g':
		chosen.stacks = true;
		break;
	case 'G':
		chosen.stacks = true;
		if (strcasecmp(value, "dwarf") == 0)
			chosen.stack_kind = PERFRING_STACKS_DWARF;
		else if (strcasecmp(value, "fp") != 0)
			exit_with_usage();
		break;
	case 'h':
		fputs(usage, stdout);
		exit(0);
	default:
		exit_with_usage();
	}
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "call-graph", required_argument, NULL, 'G' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	chosen.events = geteuid() == 0 ? "cpu-clock" : "cpu-clock:u";
	chosen.writer.command_line = argv;
	while ((option = getopt_long(argc, argv, "+e:F:c:gzo:p:h", long_options, NULL)) != -1)
		apply_option(option, optarg);
	if (optind < argc)
		chosen.command = argv + optind;
	if ((chosen.command && chosen.pid) || (!chosen.command && !chosen.pid))
		exit_with_usage();
}

static void set_sampling(struct perfring_attr *attr)
{
	if (chosen.period)
		perfring_attr_set_period(attr, (uint64_t)chosen.period);
	else if (chosen.hertz)
		perfring_attr_set_frequency(attr, (uint64_t)chosen.hertz);
	else if (!attr->sample_period)
		perfring_attr_set_frequency(attr, DEFAULT_HERTZ);
	if (chosen.stacks)
		perfring_attr_sample_stacks(attr, chosen.stack_kind);
}

static int add_events(struct perfring_capture *capture)
{
	struct perfring_attr *attrs;
	const int count = perfring_attr_parse_list(&attrs, chosen.events, &error);
	bool leader_reads_group = false;
	int ret = 0;

	if (count < 0)
		return count;
	for (int i = 0; i < count && ret >= 0; i++) {
		struct perfring_attr *attr = &attrs[i];

		if (!attr->joins_group)
			leader_reads_group = attr->sample_type & PERF_SAMPLE_READ;
		/* In a group such as {a,b}:S only the leader samples. The others just count. */
		if (!attr->joins_group || !leader_reads_group)
			set_sampling(attr);
		ret = perfring_capture_add(capture, attr, NULL, &error);
	}
	free(attrs);
	return ret;
}

static int open_writer(struct perfring_writer **writer)
{
	if (strcmp(chosen.output, "-") != 0)
		return perfring_writer_new(writer, chosen.output, &chosen.writer, &error);
	if (isatty(STDOUT_FILENO)) {
		strcpy(error.message, "standard output is a terminal: redirect it, or name a file");
		return -EINVAL;
	}
	chosen.writer.pipe = true;

	const int ret = perfring_writer_new_fd(writer, STDOUT_FILENO, &chosen.writer, &error);

	/* What the command prints must not land in the recording. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	return ret;
}

static int open_target(struct perfring_capture *capture)
{
	if (chosen.command)
		return perfring_capture_spawn(capture, chosen.command, &error);
	return perfring_capture_attach_process(capture, (pid_t)chosen.pid, &error);
}

static int copy_records(struct perfring_writer *writer)
{
	for (;;) {
		struct perfring_record record;
		int ret = perfring_stream_next(stream, &record, IDLE_MS, &error);

		if (ret == 0)
			return perfring_writer_finish(writer, &error);
		if (ret > 0)
			ret = perfring_writer_write(writer, &record, &error);
		else if (ret == -EAGAIN || ret == -EINTR)
			ret = perfring_writer_flush(writer, &error);
		if (ret < 0)
			return ret;
	}
}

static void stop(int signal_number)
{
	stop_signal = signal_number;
	perfring_stream_stop(stream);
}

/* The first signal finishes the recording. A second ends the program, even if its output stalls. */
static int copy_records_until_signal(struct perfring_writer *writer)
{
	const struct sigaction stopping = { .sa_handler = stop, .sa_flags = (int)SA_RESETHAND };

	sigaction(SIGINT, &stopping, NULL);
	sigaction(SIGTERM, &stopping, NULL);
	/* A file that outgrows its limit then gives an error. */
	signal(SIGXFSZ, SIG_IGN);

	const int ret = copy_records(writer);

	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	return ret;
}

static void print_summary(const struct perfring_capture *capture)
{
	const struct perfring_stats *stats = perfring_stream_stats(stream);
	const char *notice;

	for (size_t i = 0; (notice = perfring_capture_notice(capture, i)); i++)
		complain(notice);
	fprintf(stderr, "record: %" PRIu64 " records written, %" PRIu64 " lost\n", stats->records,
		stats->lost);
}

/* Returns the exit status, or a negative errno. */
static int record(struct perfring_capture *capture, struct perfring_writer *writer)
{
	int ret = add_events(capture);

	if (ret < 0)
		return ret;
	ret = open_target(capture);
	if (ret < 0)
		return ret;
	stream = perfring_capture_stream(capture);
	ret = perfring_writer_add_stream(writer, stream, &error);
	if (ret < 0)
		return ret;
	ret = copy_records_until_signal(writer);
	if (ret < 0)
		return ret;
	print_summary(capture);
	return chosen.command && !stop_signal ? perfring_capture_wait(capture, &error) : 0;
}

int main(int argc, char **argv)
{
	struct perfring_capture *capture = NULL;
	struct perfring_writer *writer = NULL;

	parse_arguments(argc, argv);

	int ret = open_writer(&writer);

	if (ret < 0)
		goto out;
	ret = perfring_capture_new(&capture, NULL, &error);
	if (ret < 0)
		goto out;
	ret = record(capture, writer);
out:
	if (ret < 0)
		complain(error.message);
	perfring_writer_free(writer);
	perfring_capture_free(capture);
	return ret < 0 ? 1 : ret;
}
