// SPDX-License-Identifier: MIT
#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FIRST_MS 200
#define EVERY_MS 100
#define WIDTH 30

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

struct progress progress_start(bool prints_records)
{
	struct stat out;
	/* A pipe may well lead to a pager. */
	const bool shares_terminal =
		isatty(STDOUT_FILENO) || (fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode));

	return (struct progress){
		.enabled = isatty(STDERR_FILENO) && !(prints_records && shares_terminal),
		.next_ms = now_ms() + FIRST_MS,
	};
}

void progress_update(struct progress *progress, const struct perfring_file *file)
{
	if (!progress->enabled || now_ms() < progress->next_ms)
		return;

	const struct perfring_progress read = perfring_file_progress(file);

	if (read.total > 0 && read.done <= read.total) {
		const int percent = (int)(100 * (double)read.done / (double)read.total);

		fprintf(stderr, "\r[%-*.*s] %3d%% of %" PRIu64 " MiB", WIDTH, percent * WIDTH / 100,
			"##############################", percent, read.total >> 20);
	} else {
		fprintf(stderr, "\r%" PRIu64 " MiB read", read.done >> 20);
	}
	progress->drawn = true;
	progress->next_ms = now_ms() + EVERY_MS;
}

void progress_clear(struct progress *progress)
{
	if (progress->drawn)
		fputs("\r\033[K", stderr);
	progress->drawn = false;
}
