// SPDX-License-Identifier: MIT
#include "timeline.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "failure.h"

struct timeline {
	FILE *file;
	const char *folder;
	int failure; /* the errno of the first call that failed, or 0 */
};

/* Call it straight after the call that failed, or any time once one has. */
static int explain_failure(struct timeline *timeline, struct perfring_error *error)
{
	if (!timeline->failure)
		timeline->failure = errno ? errno : EIO;
	return fail(error, timeline->failure,
		    "cannot keep the timeline in %s (TMPDIR can name another folder)",
		    timeline->folder);
}

static int open_file(struct timeline *timeline, struct perfring_error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/sleeptrace-XXXXXX", timeline->folder);

	const int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return explain_failure(timeline, error);
	unlink(path);
	timeline->file = fdopen(fd, "w+");
	if (!timeline->file) {
		close(fd);
		return out_of_memory(error);
	}
	return 0;
}

int timeline_new(struct timeline **timeline, struct perfring_error *error)
{
	const char *folder = secure_getenv("TMPDIR");
	struct timeline *made = calloc(1, sizeof(*made));

	if (!made)
		return out_of_memory(error);
	made->folder = folder && *folder ? folder : "/tmp";

	const int ret = open_file(made, error);

	if (ret < 0) {
		timeline_free(made);
		return ret;
	}
	*timeline = made;
	return 0;
}

void timeline_free(struct timeline *timeline)
{
	if (timeline && timeline->file)
		fclose(timeline->file);
	free(timeline);
}

int timeline_add(struct timeline *timeline, const struct perfring_sleep *sleep,
		 const struct group *group, struct perfring_error *error)
{
	struct slice slice;

	/* The padding goes to the file too. */
	memset(&slice, 0, sizeof(slice));
	slice.group = group;
	slice.start = sleep->start;
	slice.duration = sleep->duration;
	slice.cpu_wait = sleep->waker.cpu_wait;
	slice.pid = sleep->pid;
	slice.tid = sleep->tid;
	slice.waker_pid = sleep->waker.pid;
	slice.waker_tid = sleep->waker.tid;
	slice.is_preemption = sleep->state == PERFRING_STATE_RUNNABLE;
	if (timeline->failure || fwrite_unlocked(&slice, sizeof(slice), 1, timeline->file) != 1)
		return explain_failure(timeline, error);
	return 0;
}

int timeline_rewind(struct timeline *timeline, struct perfring_error *error)
{
	if (timeline->failure || fflush(timeline->file) != 0 ||
	    fseek(timeline->file, 0, SEEK_SET) < 0)
		return explain_failure(timeline, error);
	return 0;
}

int timeline_next(struct timeline *timeline, struct slice *slice, struct perfring_error *error)
{
	if (fread_unlocked(slice, sizeof(*slice), 1, timeline->file) == 1)
		return 1;
	return ferror(timeline->file) ? explain_failure(timeline, error) : 0;
}
