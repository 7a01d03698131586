// SPDX-License-Identifier: MIT
/* Runs the registered tests through Check, and reports them as TAP. */
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/vector.h"
#include "harness/harness.h"

#define TIMEOUT_SECONDS 120
#define REASON_SIZE 256

struct entry {
	const char *file;
	const TTest *test;
	int cases;
};

static PFR_VECTOR(struct entry) entries;
/* Shared with the test's process, since Check has no notion of a skip. */
static char *skip_reason;

void test_register(const char *file, const TTest *test, int cases)
{
	if (!PFR_VECTOR_PUSH(&entries, (struct entry){ file, test, cases }))
		abort();
}

void test_skip(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(skip_reason, REASON_SIZE, format, args);
	va_end(args);
	_exit(0);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status, (void)kind, (void)position;
	remove(path);
	return 0;
}

static bool run(const struct entry *entry, int index, const char *name, int number)
{
	char scratch[] = "/tmp/perfring-test-XXXXXX";
	Suite *suite = suite_create(name);
	TCase *group = tcase_create(name);
	SRunner *runner = srunner_create(suite);

	if (!mkdtemp(scratch) || chmod(scratch, 0755) < 0)
		abort();
	setenv("TEST_SCRATCH", scratch, 1);
	skip_reason[0] = '\0';
	tcase_set_timeout(group, TIMEOUT_SECONDS);
	tcase_add_loop_test(group, entry->test, index, index + 1);
	suite_add_tcase(suite, group);
	fflush(stdout);
	srunner_run_all(runner, CK_SILENT);

	const bool passed = srunner_ntests_failed(runner) == 0;

	printf("%s %d - %s%s%s\n", passed ? "ok" : "not ok", number, name,
	       skip_reason[0] ? " # SKIP " : "", skip_reason);
	if (!passed) {
		TestResult **failures = srunner_failures(runner);

		printf("# %s:%d: ", tr_lfile(failures[0]), tr_lno(failures[0]));
		for (const char *next = tr_msg(failures[0]); *next; next++)
			printf(*next == '\n' ? "%c# " : "%c", *next);
		putchar('\n');
		free(failures);
	}
	srunner_free(runner);
	nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return passed;
}

static bool selected(const char *name, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (strstr(name, argv[i]))
			return true;
	return argc == 1;
}

int main(int argc, char **argv)
{
	int number = 0;
	bool passed = true;

	skip_reason =
		mmap(NULL, REASON_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (skip_reason == MAP_FAILED)
		abort();
	PFR_FOR_EACH(entry, &entries) {
		const char *file = strrchr(entry->file, '/') + 1;

		for (int index = 0; index < entry->cases; index++) {
			char name[256];

			snprintf(name, sizeof(name), entry->cases > 1 ? "%.*s/%s/%d" : "%.*s/%s",
				 (int)strcspn(file, "."), file, entry->test->name, index);
			if (selected(name, argc, argv))
				passed &= run(entry, index, name, ++number);
		}
	}
	printf("1..%d\n", number);
	return passed ? 0 : 1;
}
