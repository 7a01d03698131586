// SPDX-License-Identifier: MIT
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_WIDTH 100U

static bool is_same_file(int fd, const char *path)
{
	struct stat first, second;

	return path && fstat(fd, &first) == 0 && stat(path, &second) == 0 &&
	       S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static int open_file(struct output *output, struct perfring_error *error)
{
	const struct options *options = output->options;
	int fd = open(options->output, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	output->was_created = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(options->output, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0 || !(output->file = fdopen(fd, "w")))
		return fail(error, errno, "cannot write %s", options->output);
	if (is_same_file(fd, options->input) || is_same_file(fd, options->save))
		return fail(error, 0, "the report would overwrite the recording %s",
			    options->output);
	return 0;
}

int output_open(struct output *output, const struct options *options, struct perfring_error *error)
{
	const bool is_file = options->output && strcmp(options->output, "-") != 0;

	*output = (struct output){ options, is_file ? NULL : options->output ? stdout : stderr };

	const int ret = is_file ? open_file(output, error) : 0;

	if (ret < 0)
		return ret;
	if (options->format == FORMAT_PPROF && (!options->output || isatty(fileno(output->file))))
		return fail(error, 0, "pprof is binary; name a file for it with -o");
	if (options->format != FORMAT_TRACE)
		return 0;
	output->timeline = tmpfile();
	if (!output->timeline || fcntl(fileno(output->timeline), F_SETFD, FD_CLOEXEC) < 0)
		return fail(error, errno, "cannot make a temporary file for the timeline");
	return 0;
}

/* A file that is also our stdout or stderr, as /dev/stdout may be, keeps what is in it. */
static int make_way(const struct output *output)
{
	const char *path = output->options->output;
	const int fd = fileno(output->file);

	if (output->has_report || fd <= STDERR_FILENO || !is_same_file(fd, path))
		return 0;
	if (is_same_file(STDOUT_FILENO, path) || is_same_file(STDERR_FILENO, path))
		return fseek(output->file, 0, SEEK_END);
	return ftruncate(fd, 0);
}

int output_report(struct output *output, const struct profile *profile,
		  struct perfring_error *error)
{
	static int (*const writers[])(const struct report *report) = {
		write_text, write_folded, write_wakeups, write_json,
		write_svg,  write_pprof,  write_trace,
	};
	const struct options *options = output->options;
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	const int fd = fileno(output->file);
	struct report report = { profile, output->file, output->timeline, .width = USUAL_WIDTH,
				 .error = error };
	struct caveats caveats;
	struct winsize size;

	report.in_colour = isatty(fd) && !(no_colour && *no_colour) && terminal &&
			   strcmp(terminal, "dumb") != 0;
	if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col >= 40)
		report.width = size.ws_col;
	if (make_way(output) < 0)
		return fail(error, errno, "cannot write the report");
	if (!output->has_report)
		output->first_start = profile->window.start;
	else if (options->format != FORMAT_JSON)
		fputc('\n', output->file);
	output->has_report = true;
	report.offset = profile->window.start - output->first_start;

	const int ret = writers[options->format](&report);

	if (ret == 0 && (fflush(output->file) != 0 || ferror(output->file)))
		return fail(error, errno, "cannot write the report");
	/* These formats have no place for them. */
	caveats_find(&caveats, profile);
	if (options->format == FORMAT_FOLDED || options->format == FORMAT_WAKEUPS ||
	    options->format == FORMAT_TRACE)
		for (size_t i = 0; i < caveats.count; i++)
			complain(caveats.lines[i]);
	return ret;
}

void output_close(struct output *output)
{
	if (output->was_created && !output->has_report)
		unlink(output->options->output);
	if (output->file && output->file != stdout && output->file != stderr)
		fclose(output->file);
	if (output->timeline)
		fclose(output->timeline);
}
