// SPDX-License-Identifier: MIT
#include "output.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "caveats.h"
#include "failure.h"
#include "formats.h"
#include "stall.h"
#include "status.h"

#define USUAL_WIDTH 100U
#define LEAST_WIDTH 40U
/* A slow reader takes this much now and then, and so is not mistaken for a stalled one. */
#define LARGEST_WRITE 16384U

struct output {
	const struct options *options;
	int fd;
	bool owns_fd;
	FILE *stream; /* writes to `fd` through write_bytes */
	int failure;  /* the errno of the first write that failed, or 0 */
	struct timeline *timeline;
	uint64_t first_start;
	bool has_report;
};

static const struct {
	int (*write)(const struct report *report, struct perfring_error *error);
	bool holds_caveats;
} writers[] = {
	[FORMAT_TEXT] = { write_text, true },	    [FORMAT_FOLDED] = { write_folded, false },
	[FORMAT_WAKEUPS] = { write_folded, false }, [FORMAT_JSON] = { write_json, true },
	[FORMAT_SVG] = { write_svg, true },	    [FORMAT_PPROF] = { write_pprof, true },
	[FORMAT_TRACE] = { write_trace, false },
};

/* The file that we made, until it has a report. */
static const char *volatile empty_file;

void output_abandon(void)
{
	if (empty_file)
		unlink(empty_file);
	empty_file = NULL;
}

/* The command shares our streams, and may have made them non-blocking. */
static ssize_t write_some(int fd, const char *bytes, size_t size)
{
	for (;;) {
		const ssize_t written =
			write(fd, bytes, size < LARGEST_WRITE ? size : LARGEST_WRITE);

		if (written >= 0 || (errno != EAGAIN && errno != EINTR))
			return written;
		poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
	}
}

/* A failure is kept in the output, since stdio would lose its errno. */
static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;

	for (size_t done = 0; done < size && !output->failure;) {
		stall_enter();

		const ssize_t written = write_some(output->fd, bytes + done, size - done);

		stall_leave();
		if (written > 0)
			done += (size_t)written;
		else
			output->failure = written < 0 ? errno : EIO;
	}
	return (ssize_t)size;
}

static bool is_same_file(int fd, const char *path)
{
	struct stat first, second;

	if (!path || fstat(fd, &first) < 0 || stat(path, &second) < 0)
		return false;
	return S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static bool is_recording(const struct output *output)
{
	const struct options *options = output->options;

	if (options->input && strcmp(options->input, "-") == 0)
		return is_same_file(STDIN_FILENO, options->output);
	return is_same_file(output->fd, options->input) || is_same_file(output->fd, options->save);
}

static int open_file(struct output *output, const char *path, struct perfring_error *error)
{
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;

	output->fd = open(path, flags | O_EXCL, 0666);
	if (output->fd >= 0)
		empty_file = path;
	else if (errno == EEXIST)
		output->fd = open(path, flags, 0666);
	if (output->fd < 0)
		return fail(error, errno, "cannot write %s", path);
	output->owns_fd = true;
	if (is_recording(output))
		return fail(error, 0, "the report would overwrite the recording %s", path);
	return 0;
}

static int open_parts(struct output *output, struct perfring_error *error)
{
	const struct options *options = output->options;

	output->fd = options->output ? STDOUT_FILENO : STDERR_FILENO;
	if (options->output && strcmp(options->output, "-") != 0) {
		const int ret = open_file(output, options->output, error);

		if (ret < 0)
			return ret;
	}
	if (options->format == FORMAT_PPROF && (!options->output || isatty(output->fd)))
		return fail(error, 0, "pprof is binary; name a file for it with -o");
	output->stream = fopencookie(output, "w", (cookie_io_functions_t){ .write = write_bytes });
	if (!output->stream)
		return out_of_memory(error);
	return options->format == FORMAT_TRACE ? timeline_new(&output->timeline, error) : 0;
}

int output_open(struct output **output, const struct options *options, struct perfring_error *error)
{
	struct output *made = calloc(1, sizeof(*made));

	if (!made)
		return out_of_memory(error);
	made->options = options;

	const int ret = open_parts(made, error);

	if (ret < 0) {
		output_close(made);
		return ret;
	}
	*output = made;
	return 0;
}

void output_close(struct output *output)
{
	output_abandon();
	if (output->stream)
		fclose(output->stream);
	if (output->owns_fd)
		close(output->fd);
	timeline_free(output->timeline);
	free(output);
}

int output_add_sleep(struct output *output, const struct perfring_sleep *sleep,
		     const struct group *group, struct perfring_error *error)
{
	/* One that sums up skipped sleeps has no place in time. */
	if (!output->timeline || sleep->start == 0)
		return 0;
	return timeline_add(output->timeline, sleep, group, error);
}

/* A file that is also our stdout or stderr, as /dev/stdout may be, keeps what is in it. */
static bool make_way(const struct output *output)
{
	const char *path = output->options->output;
	struct stat status;

	if (!output->owns_fd || fstat(output->fd, &status) < 0 || !S_ISREG(status.st_mode))
		return true;
	if (is_same_file(STDOUT_FILENO, path) || is_same_file(STDERR_FILENO, path))
		return lseek(output->fd, 0, SEEK_END) >= 0;
	return ftruncate(output->fd, 0) == 0;
}

static int begin_report(struct output *output, const struct findings *findings,
			struct perfring_error *error)
{
	if (output->has_report) {
		if (output->options->format != FORMAT_JSON)
			fputc('\n', output->stream);
		return 0;
	}
	if (output->timeline) {
		const int ret = timeline_rewind(output->timeline, error);

		if (ret < 0)
			return ret;
	}
	if (!make_way(output))
		return fail(error, errno, "cannot write the report");
	output->first_start = findings->window.start;
	output->has_report = true;
	empty_file = NULL;
	return 0;
}

static bool wants_colour(int fd)
{
	const char *no_colour = getenv("NO_COLOR");

	return is_capable_terminal(fd) && !(no_colour && *no_colour);
}

static size_t width_of(int fd)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size) < 0 || size.ws_col < LEAST_WIDTH)
		return USUAL_WIDTH;
	return size.ws_col;
}

static int write_report(struct output *output, const struct findings *findings,
			const char *const *caveats, struct perfring_error *error)
{
	const enum format format = output->options->format;
	const struct report report = {
		.findings = findings,
		.options = output->options,
		.caveats = caveats,
		.timeline = output->timeline,
		.offset = findings->window.start - output->first_start,
		.out = output->stream,
		.in_colour = wants_colour(output->fd),
		.width = width_of(output->fd),
	};
	const int ret = writers[format].write(&report, error);

	if (ret < 0)
		return ret;
	fflush(output->stream);
	if (output->failure)
		return fail(error, output->failure, "cannot write the report");
	if (writers[format].holds_caveats)
		return 0;
	for (; *caveats; caveats++)
		complain(*caveats);
	return 0;
}

int output_report(struct output *output, const struct findings *findings,
		  struct perfring_error *error)
{
	int ret = begin_report(output, findings, error);

	if (ret < 0)
		return ret;

	char **caveats = caveats_find(findings, output->options);

	if (!caveats)
		return out_of_memory(error);
	ret = write_report(output, findings, (const char *const *)caveats, error);
	caveats_free(caveats);
	return ret;
}

bool output_has_report(const struct output *output)
{
	return output->has_report;
}
