// SPDX-License-Identifier: MIT
/* Samples a command or a process into a recording that perf and perfring-dump read. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <perfring/perfring.h>

#include "text.h"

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
	long hertz, period, pid;
	bool stacks;
	enum perfring_stacks stack_kind;
	struct perfring_writer_options writer;
} chosen = { .output = "perf.data", .writer.size = sizeof(chosen.writer) };

static struct perfring_error error;
static struct perfring_stream *stream;
static volatile sig_atomic_t stopped;

static _Noreturn void misused(void)
{
	fputs(usage, stderr);
	exit(2);
}

static long positive(const char *text)
{
	char *end;
	const long number = strtol(text, &end, 10);

	if (number <= 0 || number > INT32_MAX || *end) {
		fprintf(stderr, "record: %s is not a number from 1 to %d\n", text, INT32_MAX);
		misused();
	}
	return number;
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = { { "call-graph", required_argument, NULL, 'G' },
						 { "help", no_argument, NULL, 'h' },
						 { 0 } };

	chosen.events = geteuid() == 0 ? "cpu-clock" : "cpu-clock:u";
	chosen.writer.command_line = argv;
	for (int option;
	     (option = getopt_long(argc, argv, "+e:F:c:gzo:p:h", options, NULL)) != -1;) {
		chosen.stacks |= option == 'g' || option == 'G';
		if (option == 'e')
			chosen.events = optarg;
		else if (option == 'F')
			chosen.hertz = positive(optarg);
		else if (option == 'c')
			chosen.period = positive(optarg);
		else if (option == 'p')
			chosen.pid = positive(optarg);
		else if (option == 'o')
			chosen.output = optarg;
		else if (option == 'z')
			chosen.writer.compression = 1;
		else if (option == 'G' && strcasecmp(optarg, "dwarf") == 0)
			chosen.stack_kind = PERFRING_STACKS_DWARF;
		else if (option == 'h')
			exit(fputs(usage, stdout) < 0);
		else if (option != 'g' && (option != 'G' || strcasecmp(optarg, "fp") != 0))
			misused();
	}
	if ((optind < argc) == (chosen.pid > 0))
		misused();
}

static int add_events(struct perfring_capture *capture)
{
	struct perfring_attr *attrs;
	const int count = perfring_attr_parse_list(&attrs, chosen.events, &error);
	int ret = count;

	for (int i = 0; i < count && ret >= 0; i++) {
		if (chosen.period)
			perfring_attr_set_period(&attrs[i], (uint64_t)chosen.period);
		else if (chosen.hertz || !attrs[i].sample_period)
			perfring_attr_set_frequency(&attrs[i],
						    chosen.hertz ? (uint64_t)chosen.hertz : 999);
		if (chosen.stacks)
			perfring_attr_sample_stacks(&attrs[i], chosen.stack_kind);
		ret = perfring_capture_add(capture, &attrs[i], NULL, &error);
	}
	if (count >= 0)
		free(attrs);
	return ret;
}

static int open_writer(struct perfring_writer **writer)
{
	if (strcmp(chosen.output, "-") != 0)
		return perfring_writer_new(writer, chosen.output, &chosen.writer, &error);
	if (isatty(STDOUT_FILENO)) {
		strcpy(error.message, "standard output is a terminal: redirect it, or name a file");
		return -1;
	}
	chosen.writer.pipe = true;

	const int ret = perfring_writer_new_fd(writer, STDOUT_FILENO, &chosen.writer, &error);

	/* What the command prints must not land in the recording. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	return ret;
}

static void stop(int signal_number)
{
	stopped = signal_number;
	perfring_stream_stop(stream);
}

static int save(struct perfring_writer *writer)
{
	struct perfring_record record;
	int ret = perfring_writer_add_stream(writer, stream, &error);

	while (ret >= 0 && (ret = perfring_stream_next(stream, &record, IDLE_MS, &error)) != 0) {
		if (ret > 0)
			ret = perfring_writer_write(writer, &record, &error);
		else if (ret == -EAGAIN || ret == -EINTR)
			ret = perfring_writer_flush(writer, &error);
	}
	return ret < 0 ? ret : perfring_writer_finish(writer, &error);
}

static int run(struct perfring_capture *capture, struct perfring_writer *writer, char **command)
{
	const struct sigaction stopping = { .sa_handler = stop };
	const char *notice;

	stream = perfring_capture_stream(capture);
	if (add_events(capture) < 0 ||
	    (chosen.pid ? perfring_capture_attach_process(capture, (pid_t)chosen.pid, &error)
			: perfring_capture_spawn(capture, command, &error)) < 0)
		return -1;
	sigaction(SIGINT, &stopping, NULL);
	sigaction(SIGTERM, &stopping, NULL);
	signal(SIGXFSZ, SIG_IGN);

	const int ret = save(writer);

	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	if (ret < 0)
		return ret;
	for (size_t i = 0; (notice = perfring_capture_notice(capture, i)); i++) {
		fputs("record: ", stderr);
		text_write(stderr, notice, TEXT_TERMINAL);
		fputc('\n', stderr);
	}
	fprintf(stderr, "record: %" PRIu64 " records written, %" PRIu64 " lost\n",
		perfring_stream_stats(stream)->records, perfring_stream_stats(stream)->lost);
	return chosen.pid || stopped ? 0 : perfring_capture_wait(capture, &error);
}

int main(int argc, char **argv)
{
	struct perfring_capture *capture = NULL;
	struct perfring_writer *writer = NULL;
	int status = -1;

	parse_arguments(argc, argv);
	if (open_writer(&writer) == 0 && perfring_capture_new(&capture, NULL, &error) == 0)
		status = run(capture, writer, argv + optind);
	if (status < 0) {
		fputs("record: ", stderr);
		text_write(stderr, error.message, TEXT_TERMINAL);
		fputc('\n', stderr);
	}
	perfring_writer_free(writer);
	perfring_capture_free(capture);
	return status < 0 ? 1 : status;
}
