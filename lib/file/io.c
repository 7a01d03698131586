// SPDX-License-Identifier: MIT
#include "file/io.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

ssize_t pfr_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t got = PFR_RETRY(
			pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));

		if (got < 0)
			return pfr_negative_errno();
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

int pfr_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const ssize_t put = PFR_RETRY(pwrite(fd, (const char *)bytes + done, size - done,
						     (off_t)(offset + done)));

		if (put < 0)
			return pfr_negative_errno();
		done += (size_t)put;
	}
	return 0;
}

static int write_all(int fd, const char *bytes, size_t size)
{
	struct pollfd room = { .fd = fd, .events = POLLOUT };

	for (size_t done = 0; done < size;) {
		const ssize_t put = PFR_RETRY(write(fd, bytes + done, size - done));

		if (put >= 0) {
			done += (size_t)put;
			continue;
		}
		/* The caller's descriptor may be one that does not block. */
		if (errno != EAGAIN || PFR_RETRY(poll(&room, 1, -1)) < 0)
			return pfr_negative_errno();
	}
	return 0;
}

int pfr_write(int fd, const void *bytes, size_t size)
{
	sigset_t broken_pipe, before;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);

	const int ret = write_all(fd, bytes, size);

	/* Take back the signal that the write raised, unless the caller waits for it. */
	if (ret == -EPIPE && !sigismember(&before, SIGPIPE))
		sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ret;
}

int pfr_create_unique(char *path)
{
	int fd;

	/* A failed try has filled in the template, so it is put back each time. */
	do {
		memset(path + strlen(path) - 6, 'X', 6);
		fd = mkostemp(path, O_CLOEXEC);
	} while (fd < 0 && errno == EINTR);
	return fd;
}

int pfr_scratch_file(struct perfring_error *error)
{
	const char *chosen = secure_getenv("TMPDIR");
	const char *folder = chosen && *chosen ? chosen : "/tmp";
	char path[PATH_MAX];

	/* Not O_TMPFILE, which the overlays of containers lacked until Linux 6.10. */
	snprintf(path, sizeof(path), "%s/perfring-XXXXXX", folder);
	const int fd = pfr_create_unique(path);

	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot make a file in %s (TMPDIR)", folder);
	unlink(path);
	return fd;
}
