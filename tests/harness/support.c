// SPDX-License-Identifier: MIT
/* What many tests need: paths, commands, and reasons to skip. */
#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "harness/harness.h"

#define NOBODY 65534

struct perfring_error test_error;

int test_assert_ok(int64_t result, const char *call, const char *file, int line)
{
	if (result < 0)
		ck_abort_msg("%s:%d: %s gave %s: %s", file, line, call, strerror((int)-result),
			     test_error.message);
	return (int)result;
}

void test_assert_fails(int64_t result, int code, const char *words, const char *call,
		       const char *file, int line)
{
	if (result != -code || test_error.code != code || !strstr(test_error.message, words))
		ck_abort_msg("%s:%d: %s gave %lld, \"%s\"; expected -%d, \"%s\"", file, line, call,
			     (long long)result, test_error.message, code, words);
	test_error = (struct perfring_error){ 0 };
}

static __attribute__((format(printf, 2, 0))) const char *join(const char *folder,
							      const char *format, va_list args)
{
	static char pool[16][PATH_MAX];
	static size_t turn;
	char *path = pool[turn++ % PFR_COUNT(pool)];
	const size_t used = (size_t)snprintf(path, PATH_MAX, "%s/", folder);

	vsnprintf(path + used, PATH_MAX - used, format, args);
	return path;
}

/* Test programs lie in tests/LAYER/ of the build folder, wherever that has been copied to. */
const char *test_built(const char *format, ...)
{
	static char root[PATH_MAX];
	va_list args;

	if (!root[0]) {
		ck_assert_ptr_nonnull(realpath("/proc/self/exe", root));
		for (int level = 0; level < 3; level++)
			*strrchr(root, '/') = '\0';
	}
	va_start(args, format);
	const char *path = join(root, format, args);
	va_end(args);
	return path;
}

const char *test_scratch(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const char *path = join(getenv("TEST_SCRATCH"), format, args);
	va_end(args);
	return path;
}

const char *test_corpus(const char *format, ...)
{
	const char *folder = getenv("PERFRING_CORPUS");
	va_list args;

	if (!folder)
		folder = TEST_SOURCE_ROOT "/../shared/corpus";
	if (access(folder, R_OK) < 0)
		test_skip("no corpus of recordings");
	va_start(args, format);
	const char *path = join(folder, format, args);
	va_end(args);
	return path;
}

void test_write_file(const char *path, const void *bytes, size_t size)
{
	char folder[PATH_MAX];

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
		mkdir(folder, 0755);
	}
	FILE *file = fopen(path, "we");

	ck_assert_msg(file, "cannot write %s: %s", path, strerror(errno));
	ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
	ck_assert_int_eq(fclose(file), 0);
}

int test_shell(char **output, const char *format, ...)
{
	char *command, *text = NULL;
	va_list args;

	va_start(args, format);
	const int length = vasprintf(&command, format, args);
	va_end(args);
	ck_assert_int_ge(length, 0);

	FILE *child = popen(command, "re");

	free(command);
	ck_assert_ptr_nonnull(child);
	ck_assert_int_ge(pfr_read_all(fileno(child), 1U << 30, &text), 0);
	if (output)
		*output = text;
	else
		free(text);

	const int status = pclose(child);

	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void test_need_perf_events(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
	};
	const int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	if (fd < 0)
		test_skip("perf events are forbidden");
	close(fd);
}

void test_need_root(void)
{
	if (geteuid() != 0)
		test_skip("needs root");
	test_need_perf_events();
}

void test_need_program(const char *name)
{
	if (test_shell(NULL, "command -v %s", name) != 0)
		test_skip("%s is not installed", name);
}

/* As at the first call, so that pinning does not narrow it. */
static const cpu_set_t *usable_cpus(void)
{
	static cpu_set_t usable;

	if (CPU_COUNT(&usable) == 0)
		ck_assert_int_eq(sched_getaffinity(0, sizeof(usable), &usable), 0);
	return &usable;
}

void test_need_two_cpus(void)
{
	if (CPU_COUNT(usable_cpus()) < 2)
		test_skip("needs two CPUs");
}

int test_pin(int index)
{
	cpu_set_t only;
	size_t cpu = 0;

	for (index %= CPU_COUNT(usable_cpus()); !CPU_ISSET(cpu, usable_cpus()) || index-- > 0;)
		cpu++;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only) < 0)
		ck_abort_msg("cannot pin to CPU %zu", cpu);
	return (int)cpu;
}

bool test_in_guest(void)
{
	return getenv("PERFRING_TEST_GUEST") != NULL;
}

void test_need_guest(void)
{
	if (!test_in_guest())
		test_skip("runs only in a guest");
}

void test_drop_privileges(void)
{
	if (geteuid() != 0)
		return;
	ck_assert_int_eq(chown(getenv("TEST_SCRATCH"), NOBODY, NOBODY), 0);
	ck_assert_int_eq(setgroups(0, NULL), 0);
	ck_assert_int_eq(setgid(NOBODY), 0);
	ck_assert_int_eq(setuid(NOBODY), 0);
	/* Changing user makes a process, and its children, closed to inspection. */
	ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
}

size_t test_count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	size_t count = 0;

	ck_assert_ptr_nonnull(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

uint64_t test_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15ULL;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}
