// SPDX-License-Identifier: MIT
#include "replay.h"

#include <string.h>
#include <unistd.h>

#include <perfring/file.h>

#include "failure.h"

static int open_recording(struct perfring_file **file, const char *path,
			  struct perfring_error *error)
{
	if (strcmp(path, "-") != 0)
		return perfring_file_new(file, path, NULL, error);
	if (isatty(STDIN_FILENO))
		return fail(error, 0, "-i - reads a recording from stdin, which is a terminal");
	return perfring_file_new_fd(file, STDIN_FILENO, NULL, error);
}

static int join_records(struct perfring_stream *stream, struct perfring_sleeps *sleeps,
			struct perfring_error *error)
{
	for (;;) {
		struct perfring_record record;
		int ret = perfring_stream_next(stream, &record, -1, error);

		if (ret <= 0)
			return ret;
		ret = perfring_sleeps_update(sleeps, stream, &record, error);
		if (ret < 0)
			return ret;
	}
}

int replay_run(const char *path, struct perfring_sleeps *sleeps, struct perfring_error *error)
{
	struct perfring_file *file = NULL;
	int ret = open_recording(&file, path, error);

	if (ret < 0)
		return ret;
	ret = join_records(perfring_file_stream(file), sleeps, error);

	/* The callbacks write to `error` too, and the first failure is the one to tell. */
	const struct perfring_error first = *error;
	const int finished = perfring_sleeps_finish(sleeps, error);

	perfring_file_free(file);
	if (ret >= 0)
		return finished;
	*error = first;
	return ret;
}
