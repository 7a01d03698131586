// SPDX-License-Identifier: MIT
/* perfring-dump: shows a perf.data recording as text, JSON, counts or a profile. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "message.h"
#include "output.h"
#include "progress.h"
#include "selection.h"

#define RECORDS_BETWEEN_CHECKS 1024

static const struct output *const outputs[] = {
	[FORMAT_TEXT] = &text_output,	  [FORMAT_JSON] = &json_output,
	[FORMAT_STATS] = &counts_output,  [FORMAT_FOLDED] = &profile_output,
	[FORMAT_PPROF] = &profile_output, [FORMAT_SVG] = &profile_output,
};

struct run {
	struct dump dump;
	const struct output *output;
	void *state;		     /* the output's */
	struct selection *selection; /* NULL without --event */
};

static int open_recording(struct dump *dump, bool wants_tool_records)
{
	const struct perfring_file_options options = {
		.size = sizeof(options),
		.file_order = dump->options.file_order,
		.tool_records = wants_tool_records,
	};

	if (dump->options.path)
		return perfring_file_new(&dump->file, dump->options.path, &options, &dump->error);
	return perfring_file_new_fd(&dump->file, STDIN_FILENO, &options, &dump->error);
}

static int make_system(struct dump *dump)
{
	const struct perfring_system_options options = {
		.size = sizeof(options),
		.sysroot = dump->options.sysroot,
	};

	return perfring_system_new(&dump->system, &options, &dump->error);
}

static int prepare(struct run *run)
{
	struct dump *dump = &run->dump;
	const bool is_profile = run->output == &profile_output;
	int ret = open_recording(dump, !is_profile);

	if (ret < 0)
		return ret;
	dump->stream = perfring_file_stream(dump->file);
	if (is_profile || run->output == &text_output) {
		ret = make_system(dump);
		if (ret < 0)
			return ret;
	}
	run->state = calloc(1, run->output->state_size);
	if (!run->state)
		return out_of_memory(&dump->error);
	if (!dump->options.event)
		return 0;
	return selection_new(&run->selection, dump->stream, dump->options.event, &dump->error);
}

static bool has_event(const struct perfring_stream *stream, const char *name)
{
	const struct perfring_stream_event *event;

	for (size_t i = 0; (event = perfring_stream_event_at(stream, i)); i++)
		if (strcmp(event->attr->name, name) == 0)
			return true;
	return false;
}

static void list_events(const struct perfring_stream *stream)
{
	const struct perfring_stream_event *event;

	for (size_t i = 0; (event = perfring_stream_event_at(stream, i)); i++) {
		fputs("  ", stderr);
		perfring_text_write(stderr, event->attr->name);
		fputc('\n', stderr);
	}
}

/* Before it waits, whoever watches a live pipe is shown all that has come. */
static int next_record(struct run *run, struct perfring_record *record)
{
	struct dump *dump = &run->dump;
	int ret = perfring_stream_next(dump->stream, record, 0, &dump->error);

	while (ret == -EAGAIN || ret == -EINTR) {
		ret = run->output->flush ? run->output->flush(run->state, dump) : 0;
		if (ret < 0)
			return ret;
		ret = perfring_stream_next(dump->stream, record, -1, &dump->error);
	}
	return ret;
}

static int take_record(struct run *run, struct perfring_record *record)
{
	if (run->selection && record->type == PERF_RECORD_SAMPLE) {
		const int ret = selection_apply(run->selection, record, &run->dump.error);

		if (ret <= 0)
			return ret;
	}
	return run->output->take(run->state, &run->dump, record);
}

static int read_all(struct run *run)
{
	struct progress progress = progress_start(run->output->flush != NULL);
	struct perfring_record record;
	int ret;

	for (unsigned int seen = 1; (ret = next_record(run, &record)) > 0; seen++) {
		ret = take_record(run, &record);
		if (ret < 0)
			break;
		if (seen % RECORDS_BETWEEN_CHECKS != 0)
			continue;
		if (ferror(stdout))
			break;
		progress_update(&progress, run->dump.file);
	}
	progress_clear(&progress);
	return ret;
}

static bool finish_output(struct run *run)
{
	if (run->output->finish(run->state, &run->dump) < 0) {
		complain(NULL, run->dump.error.message);
		return false;
	}
	if (fflush(stdout) != 0 || ferror(stdout)) {
		complain("cannot write the output", strerror(errno));
		return false;
	}
	return true;
}

static int show_recording(struct run *run)
{
	const struct dump *dump = &run->dump;
	const bool was_all_read = read_all(run) >= 0;
	const struct perfring_error read_error = dump->error;
	const uint64_t late = perfring_stream_stats(dump->stream)->late;

	/* What was read is shown even if the rest could not be. */
	if (!finish_output(run))
		return EXIT_FAILURE;
	if (late)
		fprintf(stderr,
			MESSAGE_PREFIX "%" PRIu64 " records came too late to be put in order\n",
			late);
	if (!was_all_read) {
		complain(dump->options.path, read_error.message);
		return EXIT_FAILURE;
	}
	if (run->selection && !selection_has_matched(run->selection)) {
		complain(dump->options.event, "the recording has no samples of this event");
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

static int run_all(struct run *run)
{
	struct dump *dump = &run->dump;

	if (prepare(run) < 0) {
		complain(NULL, dump->error.message);
		return EXIT_FAILURE;
	}
	if (dump->options.event && !has_event(dump->stream, dump->options.event)) {
		complain(dump->options.event, "the recording has no such event; it has these:");
		list_events(dump->stream);
		return EXIT_USAGE;
	}
	if (run->output->start(run->state, dump) < 0) {
		complain(NULL, dump->error.message);
		return EXIT_FAILURE;
	}
	return show_recording(run);
}

int main(int argc, char **argv)
{
	struct run run = { .dump.options = options_parse(argc, argv) };

	run.output = outputs[run.dump.options.format];

	const int status = run_all(&run);

	if (run.state)
		run.output->free(run.state);
	free(run.state);
	selection_free(run.selection);
	perfring_system_free(run.dump.system);
	perfring_file_free(run.dump.file);
	return status;
}
