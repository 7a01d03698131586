// SPDX-License-Identifier: MIT
#include "base/host.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/vector.h"

/* A status file lists up to 65,536 groups. */
#define STATUS_LIMIT (1U << 20)

static const char *root(const char *variable, const char *usual)
{
	const char *chosen = secure_getenv(variable);

	return chosen && *chosen ? chosen : usual;
}

const char *pfr_procfs(void)
{
	return root("PERFRING_PROCFS", "/proc");
}

const char *pfr_sysfs(void)
{
	return root("PERFRING_SYSFS", "/sys");
}

static __attribute__((format(printf, 2, 0))) int open_path(int flags, const char *format,
							   va_list args)
{
	char path[PATH_MAX];

	if (vsnprintf(path, sizeof(path), format, args) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	const int fd = (int)PFR_RETRY(open(path, flags | O_CLOEXEC));

	return fd < 0 ? pfr_negative_errno() : fd;
}

int pfr_open(int flags, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const int fd = open_path(flags, format, args);
	va_end(args);
	return fd;
}

void pfr_close(int fd)
{
	const int saved = errno;

	if (fd >= 0)
		close(fd);
	errno = saved;
}

ssize_t pfr_read_all(int fd, size_t limit, char **text)
{
	PFR_VECTOR(char) bytes = { 0 };
	ssize_t got;

	do {
		if (bytes.count > limit) {
			got = -EFBIG;
		} else if (!PFR_VECTOR_RESERVE(&bytes, bytes.count + 4097)) {
			got = -ENOMEM;
		} else {
			got = PFR_RETRY(read(fd, bytes.items + bytes.count,
					     bytes.capacity - bytes.count - 1));
			if (got < 0)
				got = pfr_negative_errno();
		}
		if (got < 0) {
			free(bytes.items);
			return got;
		}
		bytes.count += (size_t)got;
	} while (got > 0);
	bytes.items[bytes.count] = '\0';
	*text = bytes.items;
	return (ssize_t)bytes.count;
}

/* The NSpid line has an id for each namespace, from that of /proc down to the task's own. */
static bool has_several_ids(const char *status)
{
	const char *line = strstr(status, "\nNSpid:\t");

	if (!line)
		return false;

	const char *first = line + strlen("\nNSpid:\t");

	return first[strcspn(first, "\t\n")] == '\t';
}

/* Where the caller has no id at all, "self" is a link to nowhere. */
static bool has_dangling_self(void)
{
	const int link = pfr_open(O_PATH | O_NOFOLLOW, "%s/self", pfr_procfs());
	char target;
	const bool dangles = link >= 0 && readlinkat(link, "", &target, 1) < 0 && errno == ENOENT;

	pfr_close(link);
	return dangles;
}

int pfr_check_procfs(struct perfring_error *error)
{
	const int fd = pfr_open(O_RDONLY, "%s/self/status", pfr_procfs());
	char *status = NULL;
	const ssize_t length = fd < 0 ? fd : pfr_read_all(fd, STATUS_LIMIT, &status);
	const bool is_foreign =
		status ? has_several_ids(status) : length == -ENOENT && has_dangling_self();

	pfr_close(fd);
	free(status);
	if (is_foreign)
		return PFR_FAIL(
			error, EXDEV,
			"%s is of another pid namespace; mount this one's there, as unshare "
			"--mount-proc does, or name it in PERFRING_PROCFS",
			pfr_procfs());
	return length == -ENOMEM ? PFR_NO_MEMORY(error) : 0;
}

static __attribute__((format(printf, 3, 0))) ssize_t read_start(char *text, size_t capacity,
								const char *format, va_list args)
{
	const int fd = open_path(O_RDONLY, format, args);

	text[0] = '\0';
	if (fd < 0)
		return fd;
	ssize_t length = PFR_RETRY(read(fd, text, capacity - 1));

	pfr_close(fd);
	if (length < 0)
		return pfr_negative_errno();
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return length;
}

ssize_t pfr_read_text(char *text, size_t capacity, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const ssize_t length = read_start(text, capacity, format, args);
	va_end(args);
	return length;
}

int pfr_read_number(int64_t *number, const char *format, ...)
{
	char text[32];
	char *end;
	va_list args;

	va_start(args, format);
	const ssize_t length = read_start(text, sizeof(text), format, args);
	va_end(args);
	if (length < 0)
		return (int)length;
	*number = strtoll(text, &end, 10);
	return end == text ? -EINVAL : 0;
}
