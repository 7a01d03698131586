// SPDX-License-Identifier: MIT
#include "intercept.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#define MOST_DESCRIPTORS 256

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

int (*intercept_open)(struct perfring_attr *attr, int *cpu);
const struct perfring_attr *intercept_leader;

static long open_intercepted(const struct perf_event_attr *raw, long pid, int cpu, int group_fd,
			     long flags)
{
	static struct perfring_attr asked[MOST_DESCRIPTORS];
	const bool is_member = group_fd >= 0 && !(flags & (long)PERF_FLAG_FD_NO_GROUP);
	struct perfring_attr original = { 0 };

	memcpy(&original, raw, raw->size);

	struct perfring_attr changed = original;

	intercept_leader = is_member && group_fd < MOST_DESCRIPTORS ? &asked[group_fd] : NULL;
	errno = intercept_open(&changed, &cpu);
	if (errno)
		return -1;

	const long fd = __real_syscall(SYS_perf_event_open, &changed, pid, cpu, group_fd, flags);

	if (fd >= 0 && fd < MOST_DESCRIPTORS)
		asked[fd] = original;
	return fd;
}

long __wrap_syscall(long number, ...)
{
	long words[5];
	va_list args;

	va_start(args, number);
	for (size_t i = 0; i < 5; i++)
		words[i] = va_arg(args, long);
	va_end(args);
	if (number == SYS_perf_event_open && intercept_open)
		return open_intercepted((const void *)words[0], words[1], (int)words[2],
					(int)words[3], words[4]);
	return __real_syscall(number, words[0], words[1], words[2], words[3], words[4]);
}
