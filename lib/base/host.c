// SPDX-License-Identifier: MIT
#include "base/host.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/vector.h"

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
