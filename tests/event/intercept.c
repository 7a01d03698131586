// SPDX-License-Identifier: MIT
#include "intercept.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

int (*intercept_open)(struct perfring_attr *attr, int *cpu);

long __wrap_syscall(long number, ...)
{
	struct perfring_attr attr = { 0 };
	long words[5];
	va_list args;

	va_start(args, number);
	for (size_t i = 0; i < 5; i++)
		words[i] = va_arg(args, long);
	va_end(args);
	if (number == SYS_perf_event_open && intercept_open) {
		const struct perf_event_attr *raw = (const void *)words[0];
		int cpu = (int)words[2];

		memcpy(&attr, raw, raw->size);
		errno = intercept_open(&attr, &cpu);
		if (errno)
			return -1;
		words[0] = (long)&attr;
		words[2] = cpu;
	}
	return __real_syscall(number, words[0], words[1], words[2], words[3], words[4]);
}
