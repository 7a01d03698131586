// SPDX-License-Identifier: MIT
#include "harness.h"

#include <dlfcn.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_ROUNDS 1001

struct perfring_error bench_error;

void bench_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(1);
}

int bench_ok(int64_t result)
{
	if (result < 0)
		bench_fail("%s: %s", strerror((int)-result), bench_error.message);
	return (int)result;
}

uint64_t bench_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void bench_pin(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only) < 0)
		bench_fail("cannot run on CPU %d", cpu);
}

const char *bench_linkage(void)
{
	return dlopen("libperfring.so.0", RTLD_LAZY | RTLD_NOLOAD) ? "shared" : "static";
}

static const char *join(const char *folder, const char *name)
{
	char *path;

	if (asprintf(&path, "%s/%s", folder, name) < 0)
		bench_fail("out of memory");
	return path;
}

const char *bench_built(const char *path)
{
	return join(BENCH_BUILD_ROOT, path);
}

static char scratch[] = "/var/tmp/perfring-bench-XXXXXX";
static pid_t scratch_owner;

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status, (void)kind, (void)position;
	return remove(path);
}

static void remove_scratch(void)
{
	if (getpid() == scratch_owner)
		nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

const char *bench_scratch(const char *name)
{
	if (!scratch_owner && (!mkdtemp(scratch) || atexit(remove_scratch) != 0))
		bench_fail("cannot make %s", scratch);
	if (!scratch_owner)
		scratch_owner = getpid();
	return join(scratch, name);
}

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

struct bench_usage bench_shell(const char *format, ...)
{
	char command[4 * PATH_MAX];
	char *const argv[] = { "sh", "-c", command, NULL };
	struct rusage usage;
	va_list args;
	int status;
	pid_t pid;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	fflush(stdout);

	const uint64_t start = bench_now();

	if (posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ) != 0 ||
	    wait4(pid, &status, 0, &usage) < 0 || status != 0)
		bench_fail("failed: %s", command);
	return (struct bench_usage){ bench_now() - start,
				     nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
				     (uint64_t)usage.ru_maxrss };
}

static int by_value(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static const char *verdict(bool met)
{
	return met ? "met" : "MISSED";
}

static void print_time(double ns, const char *item)
{
	if (ns >= 1e6)
		printf("%10.2f ms/%s", ns / 1e6, item);
	else
		printf("%10.2f ns/%s", ns, item);
}

static void print_row(const struct bench_race *race, size_t index, const double *times,
		      const double *ours, size_t rounds)
{
	static const char *const roles[] = { "ours", "peer", "limit" };
	const struct bench_contender *contender = &race->contenders[index];
	const bool peer = contender->role == BENCH_PEER;
	double sorted[MOST_ROUNDS];

	memcpy(sorted, times, rounds * sizeof(double));
	qsort(sorted, rounds, sizeof(double), by_value);
	printf("  %-5s %-34s", roles[contender->role], contender->name);
	print_time(sorted[rounds / 2], race->item);
	if (contender->role != BENCH_OURS) {
		for (size_t round = 0; round < rounds; round++)
			sorted[round] =
				peer ? times[round] / ours[round] : ours[round] / times[round];
		qsort(sorted, rounds, sizeof(double), by_value);

		const double ratio = sorted[rounds / 2];

		printf("   %s %.2fx (%.2f to %.2f)", peer ? "peer/ours" : "ours/limit", ratio,
		       sorted[rounds / 4], sorted[rounds - 1 - rounds / 4]);
		if (contender->target > 0)
			printf("   target %s %g: %s", peer ? ">=" : "<=", contender->target,
			       verdict(peer ? ratio >= contender->target
					    : ratio <= contender->target));
	}
	putchar('\n');
}

static double time_once(const struct bench_race *race, const struct bench_contender *contender,
			uint64_t *checksum)
{
	void *context = contender->context ? contender->context : race->context;

	if (race->before_run)
		race->before_run(context);

	const uint64_t start = bench_now();
	const struct bench_result result = contender->run(context);
	const uint64_t ns = result.ns ? result.ns : bench_now() - start;

	if (result.items == 0 || (result.checksum && *checksum && result.checksum != *checksum))
		bench_fail("%s: %s did not read what the others read", race->title,
			   contender->name);
	if (result.checksum)
		*checksum = result.checksum;
	return (double)ns / (double)result.items;
}

void bench_run(const struct bench_race *race)
{
	static double times[BENCH_CONTENDERS][MOST_ROUNDS];
	const char *chosen = getenv("PERFRING_BENCH_ROUNDS");
	const long wanted = chosen ? strtol(chosen, NULL, 10) : race->rounds;
	const size_t rounds = wanted > 0 ? PFR_MIN((size_t)wanted, MOST_ROUNDS) : 15;
	size_t count = 1;

	while (count < BENCH_CONTENDERS && race->contenders[count].name)
		count++;
	for (size_t round = 0; round < rounds; round++) {
		uint64_t checksum = 0;

		if (race->before_round)
			race->before_round(race->context);
		/* Whoever runs first meets the coldest cache, so they take turns. */
		for (size_t turn = 0; turn < count; turn++) {
			const size_t index = (round + turn) % count;

			times[index][round] = time_once(race, &race->contenders[index], &checksum);
		}
	}
	printf("\n%s [%zu rounds]\n", race->title, rounds);
	for (size_t index = 0; index < count; index++)
		print_row(race, index, times[index], times[0], rounds);
	fflush(stdout);
}

void bench_figure(const char *name, double value, const char *unit, double ceiling)
{
	printf("  %-40s%10.2f %s", name, value, unit);
	if (ceiling > 0)
		printf("   target <= %g: %s", ceiling, verdict(value <= ceiling));
	putchar('\n');
	fflush(stdout);
}
