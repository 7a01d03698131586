// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "faults/sweep.h"
#include "guest/guest.h"

#define RUN_SECONDS_MAX 30
#define WRONG_RUNS_MAX 8

/* Shared with the process of the run. */
static struct {
	struct fault fault;
	bool started, finished;
	char wrong[1024];
} * run;

struct resources {
	size_t memory, descriptors, mapped_bytes;
};

void sweep_fail(const char *format, ...)
{
	va_list args;

	fault_arm(false);
	va_start(args, format);
	vsnprintf(run->wrong, sizeof(run->wrong), format, args);
	va_end(args);
	if (!run->started)
		ck_abort_msg("with no fault: %s", run->wrong);
	_exit(0);
}

bool sweep_expects_everything(void)
{
	return !run->fault.fired || run->fault.kind == FAULT_INTERRUPT;
}

static struct resources count_resources(void)
{
	struct resources held = { .descriptors = test_count_descriptors() };
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[4352];
	size_t start, end;

	/* ASan's allocator makes anonymous mappings as it goes. */
	while (maps && fgets(line, sizeof(line), maps))
		if (sscanf(line, "%zx-%zx", &start, &end) == 2 && !strstr(line, "[heap]") &&
		    !strstr(line, "[stack]") && (!UNDER_ASAN || strpbrk(line, "/[")))
			held.mapped_bytes += end - start;
	if (!maps || fclose(maps) != 0)
		sweep_fail("cannot read /proc/self/maps");
	held.memory = fault_allocated();
	return held;
}

static _Noreturn void run_once(scenario_fn *scenario)
{
	struct perfring_error error = { 0 };

	run->started = true;
	signal(SIGALRM, SIG_DFL);
	alarm(RUN_SECONDS_MAX);
	fault_install(&run->fault);

	const struct resources before = count_resources();

	fault_arm(true);
	const int result = scenario(&error);
	fault_arm(false);

	const struct resources after = count_resources();
	const char *outcome = result < 0 ? error.message : "success";

	if (result < 0 && (error.code != -result || !error.message[0]))
		sweep_fail("returned %d, but the error is %d, \"%s\"", result, error.code, outcome);
	if (result < 0 && sweep_expects_everything())
		sweep_fail("gave up: %s", outcome);
	if (after.memory != before.memory)
		sweep_fail("leaked memory, after: %s", outcome);
	if (after.descriptors != before.descriptors)
		sweep_fail("leaked a descriptor, after: %s", outcome);
	if (after.mapped_bytes != before.mapped_bytes)
		sweep_fail("leaked a mapping, after: %s", outcome);
	if (waitpid(-1, NULL, WNOHANG | __WALL) >= 0)
		sweep_fail("left a child, after: %s", outcome);
	run->finished = true;
	_exit(0);
}

/* addr2line turns the callers into source lines. */
static void explain(int status)
{
	fprintf(stderr, "call %ld", run->fault.ordinal);
	if (run->fault.kind != FAULT_ALLOCATION)
		fprintf(stderr, " (system call number %d)", run->fault.system_call);
	if (run->wrong[0])
		fprintf(stderr, ": %s\n", run->wrong);
	else if (WIFSIGNALED(status))
		fprintf(stderr, ": %s\n", strsignal(WTERMSIG(status)));
	else
		fprintf(stderr, ": exited with status %d\n", WEXITSTATUS(status));
	for (size_t i = 1; i < PFR_COUNT(run->fault.callers); i++) {
		const char *caller = run->fault.callers[i];
		Dl_info file;

		if (caller && dladdr(caller, &file))
			fprintf(stderr, "  %s %#tx\n", file.dli_fname,
				caller - 1 - (char *)file.dli_fbase);
	}
}

/* Returns how many runs went wrong. */
static int run_all(scenario_fn *scenario, enum fault_kind kind)
{
	/* An odd step, so as not to fall in with the library's loops over two CPUs. */
	const long step = getenv("PERFRING_TEST_QUICK") ? 3 : 1;
	int wrong_runs = 0, status;
	long ordinal = 0;

	test_need_host();
	/* Each system call is a round trip between two threads, which is quickest on one CPU. */
	test_pin(0);
	run = mmap(NULL, sizeof(*run), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ck_assert_ptr_ne(run, MAP_FAILED);
	/* What libc and the dependencies set up once for a process is no leak. */
	ASSERT_OK(scenario(&test_error));
	fault_arm(false);
	do {
		memset(run, 0, sizeof(*run));
		run->fault = (struct fault){ .kind = kind, .ordinal = ordinal };

		const pid_t child = fork();

		if (child == 0)
			run_once(scenario);
		ck_assert_int_eq(waitpid(child, &status, 0), child);
		if (!run->finished) {
			explain(status);
			wrong_runs++;
		}
		ordinal += step;
	} while (run->fault.fired && wrong_runs < WRONG_RUNS_MAX);
	fprintf(stderr, "%ld runs\n", ordinal / step);
	ck_assert_msg(ordinal > step, "no call was failed");
	return wrong_runs;
}

void sweep(scenario_fn *scenario, enum fault_kind kind)
{
	ck_assert_int_eq(run_all(scenario, kind), 0);
}

enum leak {
	MEMORY,
	DESCRIPTOR,
	MAPPING,
	CHILD,
	LEAKS
};

static enum leak leak;

static int leak_on_failure(struct perfring_error *error)
{
	static void *volatile block;

	if ((block = malloc(1))) {
		free(block);
		return 0;
	}
	if (leak == MEMORY)
		block = malloc(1);
	if (leak == MAPPING)
		block = mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if ((leak == DESCRIPTOR && dup(STDERR_FILENO) < 0) || (leak == CHILD && fork() == 0))
		_exit(0);
	return PFR_NO_MEMORY(error);
}

TEST_EACH(notices_a_leak, LEAKS)
{
	leak = (enum leak)_i;
	ck_assert_int_eq(run_all(leak_on_failure, FAULT_ALLOCATION), 1);
}
END_TEST
