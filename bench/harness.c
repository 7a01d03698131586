// SPDX-License-Identifier: MIT
#include "harness.h"

#include <dlfcn.h>
#include <ftw.h>
#include <limits.h>
#include <malloc.h>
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

char *bench_text(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		bench_fail("out of memory");
	va_end(args);
	return text;
}

const char *bench_built(const char *path)
{
	return bench_text("%s/%s", BENCH_BUILD_ROOT, path);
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
	if (!scratch_owner) {
		if (!mkdtemp(scratch) || atexit(remove_scratch) != 0)
			bench_fail("cannot make %s", scratch);
		scratch_owner = getpid();
	}
	return bench_text("%s/%s", scratch, name);
}

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

void bench_forget_peak_rss(void)
{
	FILE *control = fopen("/proc/self/clear_refs", "we");

	malloc_trim(0);
	/* 5 sets the peak to what is resident now. */
	if (!control || fputs("5", control) < 0 || fclose(control) != 0)
		bench_fail("cannot reset the peak RSS");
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

double bench_shell_number(const char *format, ...)
{
	char command[4 * PATH_MAX], line[64] = "", *end;
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);

	FILE *output = popen(command, "re");

	if (!output || !fgets(line, sizeof(line), output) || pclose(output) != 0)
		bench_fail("failed: %s", command);

	const double number = strtod(line, &end);

	if (end == line)
		bench_fail("no number came from: %s", command);
	return number;
}

static int by_value(const void *left, const void *right)
{
	const double first = *(const double *)left, second = *(const double *)right;

	return (first > second) - (first < second);
}

double bench_quartile(const struct bench_series *series, size_t which)
{
	struct bench_series sorted = *series;

	qsort(sorted.values, sorted.count, sizeof(*sorted.values), by_value);
	return sorted.values[((sorted.count - 1) * which + 2) / 4];
}

void bench_add(struct bench_series *series, double value)
{
	if (series->count == BENCH_MOST_ROUNDS)
		bench_fail("too many rounds");
	series->values[series->count++] = value;
}

size_t bench_rounds(size_t usual)
{
	const char *chosen = getenv("PERFRING_BENCH_ROUNDS");
	const size_t rounds = chosen ? strtoul(chosen, NULL, 10) : usual;

	if (rounds < 1 || rounds > BENCH_MOST_ROUNDS)
		bench_fail("there can be 1 to %d rounds", BENCH_MOST_ROUNDS);
	return rounds;
}

bool bench_has_time(size_t done, uint64_t start, unsigned int seconds)
{
	if (done >= bench_rounds(BENCH_MOST_ROUNDS))
		return false;
	if (done < 3 || getenv("PERFRING_BENCH_ROUNDS"))
		return true;
	return (bench_now() - start) / done * (done + 1) <= seconds * UINT64_C(1000000000);
}

static void print_ratio(enum bench_role role, const struct bench_series *times,
			const struct bench_series *ours)
{
	struct bench_series ratios = { .count = 0 };

	for (size_t round = 0; round < times->count; round++) {
		const double ratio = times->values[round] / ours->values[round];

		bench_add(&ratios, role == BENCH_PEER ? ratio : 1 / ratio);
	}
	printf("   %s %.2fx (%.2f to %.2f)", role == BENCH_PEER ? "peer/ours" : "ours/limit",
	       bench_quartile(&ratios, 2), bench_quartile(&ratios, 1), bench_quartile(&ratios, 3));
}

static void print_race(const struct bench_race *race, const struct bench_series *times,
		       size_t count)
{
	static const char *const roles[] = { "ours", "peer", "limit" };
	const struct bench_series *ours = times;

	printf("\n%s [%zu rounds]\n", race->title, times->count);
	for (size_t i = 0; i < count; i++) {
		const struct bench_contender *contender = &race->contenders[i];
		const double ns = bench_quartile(&times[i], 2);

		printf("  %-5s %-34s", roles[contender->role], contender->name);
		if (ns >= 1e6)
			printf("%10.2f ms/%s", ns / 1e6, race->item);
		else
			printf("%10.2f ns/%s", ns, race->item);
		if (contender->role == BENCH_OURS)
			ours = &times[i];
		else
			print_ratio(contender->role, &times[i], ours);
		if (contender->differs)
			printf("   [%s]", contender->differs);
		putchar('\n');
	}
	fflush(stdout);
}

/* `*checksum` is that of the round's earlier runs, or 0 for the first. */
static double time_once(const struct bench_race *race, const struct bench_contender *contender,
			uint64_t *checksum)
{
	void *context = contender->context ? contender->context : race->context;

	if (race->before_run)
		race->before_run(context);

	const uint64_t start = bench_now();
	const struct bench_result result = contender->run(context);
	const uint64_t ns = result.ns ? result.ns : bench_now() - start;

	if (result.items == 0 || result.checksum == 0)
		bench_fail("%s: %s did nothing", race->title, contender->name);
	if (*checksum && result.checksum != *checksum)
		bench_fail("%s: %s has the checksum %ju, and the others %ju", race->title,
			   contender->name, (uintmax_t)result.checksum, (uintmax_t)*checksum);
	*checksum = result.checksum;
	return (double)ns / (double)result.items;
}

void bench_run(const struct bench_race *race)
{
	struct bench_series times[BENCH_CONTENDERS] = { { .count = 0 } };
	const size_t rounds = bench_rounds(race->rounds);
	size_t count = 1;

	while (count < BENCH_CONTENDERS && race->contenders[count].name)
		count++;
	for (size_t round = 0; round < rounds; round++) {
		uint64_t checksum = 0;

		if (race->before_round)
			race->before_round(race->context);
		/* Whoever runs first meets the coldest cache, so they take turns. */
		for (size_t turn = 0; turn < count; turn++) {
			const size_t i = (round + turn) % count;

			bench_add(&times[i], time_once(race, &race->contenders[i], &checksum));
		}
	}
	print_race(race, times, count);
}

void bench_figure(const char *name, double value, const char *unit)
{
	printf("  %-50s%10.2f %s\n", name, value, unit);
	fflush(stdout);
}

void bench_print_series(const char *name, const struct bench_series *series, const char *unit)
{
	printf("  %-50s%10.2f %s (%.2f to %.2f in %zu runs)\n", name, bench_quartile(series, 2),
	       unit, bench_quartile(series, 0), bench_quartile(series, 4), series->count);
	fflush(stdout);
}
