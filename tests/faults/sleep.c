// SPDX-License-Identifier: MIT
/* Tracing a command's sleeps, while calls fail. */
#include <errno.h>
#include <sched.h>
#include <sys/mount.h>

#include <perfring/perfring.h>

#include "faults/sweep.h"
#include "tracer/need-bpf.h"

static enum perfring_tracer_source source;

static int count_sleep(const struct perfring_sleep *sleep, void *context)
{
	*(int *)context += sleep->state != PERFRING_STATE_RUNNABLE && sleep->stack;
	return 0;
}

static int trace(struct perfring_sleeps *sleeps, struct perfring_command *command,
		 struct perfring_error *error)
{
	const struct perfring_tracer_options options = {
		.size = sizeof(options),
		.command = command,
		.source = source,
	};
	struct perfring_tracer *tracer;
	struct perfring_record record;
	int ret = perfring_tracer_new(&tracer, sleeps, &options, error);

	if (ret < 0)
		return ret;
	do
		ret = perfring_tracer_next(tracer, &record, -1, error);
	while (ret > 0 || ret == -EINTR);
	perfring_tracer_free(tracer);
	if (perfring_command_wait(command, NULL) != 0)
		sweep_fail("the command did not carry on");
	return ret < 0 ? ret : perfring_sleeps_finish(sleeps, error);
}

static int trace_sleep(struct perfring_error *error)
{
	int with_stacks = 0;
	const struct perfring_sleeps_options options = {
		.size = sizeof(options),
		.on_sleep = count_sleep,
		.context = &with_stacks,
	};
	struct perfring_command *command = NULL;
	struct perfring_sleeps *sleeps = NULL;
	struct perfring_system *system = NULL;
	int ret = perfring_system_new(&system, NULL, error);

	if (ret >= 0)
		ret = perfring_sleeps_new(&sleeps, system, &options, error);
	if (ret >= 0)
		ret = perfring_command_new(&command, (char *[]){ "sleep", "0.002", NULL }, error);
	if (ret >= 0)
		ret = trace(sleeps, command, error);
	perfring_command_free(command);
	perfring_sleeps_free(sleeps);
	perfring_system_free(system);
	if (ret >= 0 && with_stacks == 0 && sweep_expects_everything())
		sweep_fail("no sleep has a stack");
	return ret;
}

/* Reading all of the kernel's symbols would take most of each run. */
static void shorten_kallsyms(void)
{
	const char *path = test_scratch("kallsyms");

	ck_assert_int_eq(test_shell(NULL, "head -n 200 /proc/kallsyms >%s", path), 0);
	if (unshare(CLONE_NEWNS) < 0)
		test_skip("cannot make a mount namespace");
	ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	ck_assert_int_eq(mount(path, "/proc/kallsyms", NULL, MS_BIND, NULL), 0);
}

TEST_EACH(tracing_with_perf, FAULT_KINDS)
{
	static const char *const events[] = { "cs", "sched:sched_switch", "sched:sched_waking" };
	struct perfring_attr attr;

#ifndef PFR_HAVE_TRACEEVENT
	test_skip("built without libtraceevent");
#endif
	test_need_root();
	shorten_kallsyms();
	source = PERFRING_SOURCE_PERF;
	fault_spare("libtraceevent");
	/* Closing the last event of a tracepoint is slow, so hold one of each. */
	for (size_t i = 0; i < PFR_COUNT(events); i++) {
		ASSERT_OK(perfring_attr_parse(&attr, events[i], &test_error));
		ASSERT_OK(perfring_event_open(&attr, 0, -1, -1, 0, &test_error));
	}
	sweep(trace_sleep, (enum fault_kind)_i);
}
END_TEST

/* Each run loads the programs, which is slow, so only allocations fail. */
TEST(tracing_with_bpf)
{
	test_need_bpf();
	shorten_kallsyms();
	source = PERFRING_SOURCE_BPF;
	/* libelf leaks when an allocation fails while libbpf opens the programs. */
	fault_spare("libbpf");
	sweep(trace_sleep, FAULT_ALLOCATION);
}
END_TEST
